package bench

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/glovebox/glovebox/internal/compact"
	"github.com/glovebox/glovebox/internal/store"
	"github.com/glovebox/glovebox/internal/testenv/rig"
)

var payloads = flag.String("payloads", "", "a folder with usgs-earthquakes.json and mcp-spec-documents.json, for two more tasks on real data")

func definition(name, description string, required ...string) object {
	properties := object{}
	for _, parameter := range required {
		properties[parameter] = object{"type": "string"}
	}
	return object{"name": name, "description": description, "inputSchema": object{"type": "object", "properties": properties, "required": append([]string{}, required...)}}
}

// workServer returns the file of the mock server that all tasks use, and the tasks.
func workServer(t testing.TB) (object, []task) {
	var rows [][]string
	text, err := os.ReadFile("testdata/tools.json")
	if err == nil {
		err = json.Unmarshal(text, &rows)
	}
	if err != nil {
		t.Fatal(err)
	}
	var tools []object
	for _, row := range rows {
		tools = append(tools, definition(row[0], row[1], row[2:]...))
	}
	all, replies := slices.Clone(tasks), newWorld().replies()
	for _, file := range slices.Sorted(maps.Keys(publicTasks)) {
		if *payloads == "" {
			break
		}
		text, err := os.ReadFile(filepath.Join(*payloads, file))
		if err != nil {
			t.Fatal(err)
		}
		name := strings.ReplaceAll(strings.TrimSuffix(file, ".json"), "-", "_")
		tools, all, replies[name] = append(tools, definition(name, "Gets the "+publicTasks[file].query+".")), append(all, publicTasks[file]), json.RawMessage(text)
	}
	return object{"tools": tools, "replies": replies}, all
}

// cost does a task through a new Glovebox, which has learned nothing. It counts all that the
// model reads and writes, and what it would for the same calls made directly.
func cost(t testing.TB, server object, job task) (direct, scripted int) {
	h := rig.New(t)
	h.Configure(object{"mcpServers": object{"work": mockServer(h, "work", server)}})
	box := h.Serve()
	scripted = compact.Tokens(gjson.GetBytes(box.Request("tools/list", object{}), "tools").Raw + gjson.GetBytes(box.Hello, "instructions").Str)
	call := func(tool string, arguments object) *rig.Reply {
		reply := box.Call(tool, arguments)
		scripted += compact.Tokens(tool+rig.JSON(arguments)) + compact.Tokens(reply.Text)
		return reply
	}
	search := call("search_tools", object{"query": job.query})
	if job.look != "" {
		call("execute_code", object{"code": job.look}).OK()
	}
	answer := call("execute_code", object{"code": strings.TrimSpace(job.script), "task": job.name}).OK()
	if answer.Run.Truncated || len(answer.Text) < 2 || answer.Text == "[]" {
		t.Fatalf("%s has no whole answer: %s", job.name, answer.Text)
	}
	box.HangUp()

	// The journal has exactly the calls that the job needs.
	kept, err := store.Open(t.Context(), store.Options{Dir: h.Path("home")})
	if err != nil {
		t.Fatal(err)
	}
	defer kept.Close()
	journal, err := kept.Calls(t.Context(), answer.Run.ID)
	if err != nil || len(journal) == 0 {
		t.Fatalf("%s made %d calls: %v", job.name, len(journal), err)
	}
	direct = compact.Tokens(rig.JSON(server["tools"]))
	for _, entry := range journal {
		if name, upstream := strings.CutPrefix(entry.Tool, "work."); upstream {
			search.Says(entry.Tool)
			direct += compact.Tokens(name+string(entry.Arguments)) + compact.Tokens(gjson.GetBytes(entry.Result, "content.0.text").Str)
		}
	}
	return direct, scripted
}

func BenchmarkTokens(b *testing.B) {
	server, all := workServer(b)
	var savings []float64
	fmt.Println("\n| Task | Direct calls | Glovebox | Saved |\n|---|--:|--:|--:|")
	for _, job := range all {
		direct, scripted := cost(b, server, job)
		saved := 100 - 100*float64(scripted)/float64(direct)
		if !job.small {
			savings = append(savings, saved)
		}
		fmt.Printf("| %s | %d | %d | %.1f%% |\n", job.name, direct, scripted, saved)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(savings), "median-%-saved")
}
