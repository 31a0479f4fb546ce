package catalog

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tiktoken-go/tokenizer/codec"

	"github.com/glovebox/glovebox/internal/run"
)

// outsideCatalog reads the file that GLOVEBOX_CATALOG names:
// {"servers": {NAME: {"description": "", "tools": [MCP tool objects]}}}.
func outsideCatalog(t testing.TB) *Catalog {
	path := os.Getenv("GLOVEBOX_CATALOG")
	if path == "" {
		t.Skip("set GLOVEBOX_CATALOG to the path of a catalog")
	}
	return readCatalog(t, path)
}

func readCatalog(t testing.TB, path string) *Catalog {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var file struct{ Servers map[string]*run.Server }
	if err := json.Unmarshal(data, &file); err != nil {
		t.Fatal(err)
	}
	var servers []*run.Server
	for _, name := range slices.Sorted(maps.Keys(file.Servers)) {
		server := file.Servers[name]
		server.Name, server.State = name, run.ServerReady
		for _, tool := range server.Tools {
			tool.Server = name
		}
		servers = append(servers, server)
	}
	return New(servers, nil)
}

// hitRates returns the share of a file's queries that find a right tool first,
// and among the first five. Each line is {"query": "", "relevant": ["server/tool"]}.
func hitRates(t testing.TB, c *Catalog, path string) (first, five float64) {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	lines := slices.Collect(strings.Lines(strings.TrimSpace(string(data))))
	for _, line := range lines {
		var labelled struct {
			Query    string
			Relevant []string
		}
		if err := json.Unmarshal([]byte(line), &labelled); err != nil {
			t.Fatal(err)
		}
		found := search(t, c, Query{Text: labelled.Query, Detail: "ids"})
		at := slices.IndexFunc(found.Tools, func(tool *run.Tool) bool {
			return slices.Contains(labelled.Relevant, tool.Server+"/"+tool.Name)
		})
		if at == 0 {
			first++
		}
		if at >= 0 {
			five++
		}
	}
	return first / float64(len(lines)), five / float64(len(lines))
}

func search(t testing.TB, c *Catalog, q Query) Found {
	t.Helper()
	found, err := c.Search(q)
	if err != nil {
		t.Fatal(err)
	}
	return found
}

// BenchmarkSearchQuality takes a catalog, and a glob of query files:
//
//	GLOVEBOX_CATALOG=tools.json GLOVEBOX_QUERIES='queries/*.jsonl' go test -run '^$' -bench SearchQuality ./internal/catalog
func BenchmarkSearchQuality(b *testing.B) {
	c := outsideCatalog(b)
	files, err := filepath.Glob(os.Getenv("GLOVEBOX_QUERIES"))
	if err != nil || len(files) == 0 {
		b.Skip("set GLOVEBOX_QUERIES to a glob of query files")
	}
	for _, file := range files {
		b.Run(filepath.Base(file), func(b *testing.B) {
			var first, five float64
			for b.Loop() {
				first, five = hitRates(b, c, file)
			}
			b.ReportMetric(first, "hit@1")
			b.ReportMetric(five, "hit@5")
		})
	}
}

func TestSignaturesOfAnOutsideCatalog(t *testing.T) {
	c, tokenizer := outsideCatalog(t), codec.NewO200kBase()
	for _, language := range []run.Language{run.Python, run.TypeScript} {
		var sizes []int
		for _, tool := range c.Tools() {
			found := search(t, c, Query{Text: tool.ID(), Limit: 1, Language: language})
			if len(found.Tools) != 1 || found.Tools[0] != tool {
				t.Errorf("%s is not found by its id", tool.ID())
			}
			size, _ := tokenizer.Count(found.Text)
			sizes = append(sizes, size)
		}
		slices.Sort(sizes)
		median, worst := sizes[len(sizes)/2], sizes[len(sizes)-1]
		t.Logf("%s, %d tools: median %d tokens, 95th percentile %d, worst %d", language, len(sizes), median, sizes[len(sizes)*95/100], worst)
		if worst > 1000 {
			t.Errorf("the longest signature in %s takes %d tokens", language, worst)
		}
	}
}
