package service_test

import (
	"encoding/json"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/glovebox/glovebox/internal/run"
	"github.com/glovebox/glovebox/internal/testenv/rig"
)

// excused are the failures that do not apply, as globs over "scenario/check", with why.
var excused = map[string]string{
	"tools-call-*":                                         sampleTools,
	"elicitation-sep*":                                     sampleTools,
	"input-required-result-*":                              sampleTools,
	"json-schema-2020-12/*":                                sampleTools,
	"prompts-get-*":                                        "it needs the suite's own sample prompts",
	"completion-complete/*":                                "it completes an argument of a sample prompt",
	"resources-read-*":                                     sampleResources,
	"resources-templates-read/*":                           sampleResources,
	"resources-*subscribe/*":                               sampleResources,
	"http-custom-header-server-*":                          "it needs a tool with x-mcp-header",
	"server-sse-polling/*-priming-event":                   optionalResume,
	"server-sse-polling/*-retry-field":                     optionalResume,
	"server-stateless/*-rejects-undeclared-capability":     sampleTools,
	"server-stateless/*-missing-capability-http-400":       sampleTools,
	"server-stateless/*-no-independent-requests-on-stream": sampleTools,
	"server-stateless/*-no-log-without-loglevel":           sampleTools,
}

const (
	sampleTools     = "it needs the suite's own sample tools"
	sampleResources = "it needs the suite's own sample resources"
	optionalResume  = "a warning: streams cannot be resumed, which MCP leaves optional, and get_result reads a run again"
)

// TestConformance runs the server scenarios of @modelcontextprotocol/conformance 0.2.0-alpha.11, which needs Node.js 22:
//
//	GLOVEBOX_CONFORMANCE=/path/to/node_modules/.bin/conformance go test -v -run Conformance ./e2e/service
func TestConformance(t *testing.T) {
	suite := os.Getenv("GLOVEBOX_CONFORMANCE")
	if suite == "" {
		t.Skip("set GLOVEBOX_CONFORMANCE to the path of the conformance command")
	}
	_, service := start(t)
	target, _ := url.Parse(service.URL)
	// The suite cannot send a token, so a proxy adds one and changes nothing else.
	proxy := httptest.NewServer(&httputil.ReverseProxy{FlushInterval: -1, Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		r.Out.Host = r.In.Host
		r.Out.Header.Set("Authorization", "Bearer "+rig.AdminToken)
	}})
	defer proxy.Close()
	for _, revision := range []string{"2025-06-18", "2025-11-25", "2026-07-28"} {
		t.Run(revision, func(t *testing.T) {
			results := t.TempDir()
			// Its exit status counts the excused failures too.
			out, _ := exec.Command(suite, "server", "--url", proxy.URL+"/mcp", "--suite", "all", "--spec-version", revision, "-o", results).CombinedOutput()
			files, _ := filepath.Glob(filepath.Join(results, "*", "checks.json"))
			if len(files) == 0 {
				t.Fatalf("no results:\n%.2000s", out)
			}
			counts := map[string]int{}
			for _, file := range files {
				judge(t, file, counts)
			}
			t.Logf("%d scenarios; checks: %v", len(files), counts)
		})
	}
}

func judge(t *testing.T, file string, counts map[string]int) {
	var checks []struct{ ID, Status, ErrorMessage string }
	data, _ := os.ReadFile(file)
	if err := json.Unmarshal(data, &checks); err != nil {
		t.Fatal(err)
	}
	folder := filepath.Base(filepath.Dir(file))
	scenario := folder[len("server-") : len(folder)-len("-2030-01-31T09-00-00-000Z")]
	for _, check := range checks {
		name, status := scenario+"/"+check.ID, check.Status
		for glob, why := range excused {
			if (status == "FAILURE" || status == "WARNING") && run.Match(glob, name) {
				status = "excused"
				t.Logf("%s: %s", name, why)
			}
		}
		if counts[status]++; status == "FAILURE" || status == "WARNING" {
			t.Errorf("%s %s: %.200s", status, name, check.ErrorMessage)
		}
	}
}
