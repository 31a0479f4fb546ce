package rank

import (
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/glovebox/glovebox/internal/testenv"
)

func TestMain(m *testing.M) {
	testenv.SeedProperties()
	os.Exit(m.Run())
}

func TestWords(t *testing.T) {
	for name, want := range map[string]string{
		"getHTMLPage2":    "get html page 2",
		"get-html_page.2": "get html page 2",
		"listURLs":        "list urls",
		"URLsToFetch":     "urls to fetch",
		"DELETE_user":     "delete user",
		"DBDrop":          "db drop",
		"größeÄndern":     "größe ändern",
		"查询weather":       "查询 weather",
		"__":              "",
	} {
		if got := strings.Join(Words(name), " "); got != want {
			t.Errorf("Words(%q) = %q, want %q", name, got, want)
		}
	}
}

func texts(all ...string) [][]Field {
	var docs [][]Field
	for _, text := range all {
		name, body, _ := strings.Cut(text, ": ")
		docs = append(docs, []Field{{name, 3}, {body, 1}})
	}
	return docs
}

func order(hits []Hit) []int {
	var docs []int
	for _, hit := range hits {
		docs = append(docs, hit.Doc)
	}
	return docs
}

func TestSearch(t *testing.T) {
	x := New(texts(
		"send_mail: Sends a message to an inbox",
		"listOrders: What a customer bought, to put in the mail",
		"GitHub: Financial reports",
		"查询天气: 获取城市的天气预报",
		"twin: same", "twin: same"))
	for query, want := range map[string][]int{
		"mailing":     {0, 1},
		"list orders": {1},
		"github":      {2},
		"hub":         {2},
		"finance":     {2},
		"北京天气":        {3},
		"twin":        {4, 5},
		"the a to":    nil,
		"":            nil,
	} {
		if got := order(x.Search(query)); !slices.Equal(got, want) {
			t.Errorf("Search(%q) = %v, want %v", query, got, want)
		}
	}
	if hits := New(nil).Search("mail"); hits != nil {
		t.Errorf("an empty index found %v", hits)
	}
}

func TestAWordThatFillsOneGroupStaysRare(t *testing.T) {
	docs := texts("x: find", "x: find", "x: jira", "x: jira", "x: jira", "x: jira")
	if best := New(docs).Search("find jira")[0].Doc; best != 0 {
		t.Errorf("without groups, document %d is first", best)
	}
	if best := NewWith(docs, Options{Groups: []int{0, 1, 2, 2, 2, 2}}).Search("find jira")[0].Doc; best != 2 {
		t.Errorf("with groups, document %d is first", best)
	}
}

func TestNameBonusFollowsHowMuchOfTheNameIsAskedFor(t *testing.T) {
	docs := texts("list_issues: x", "list_issue_review_comments: x")
	plain, raised := New(docs).Scores("list issues"), NewWith(docs, Options{NameBonus: 1}).Scores("list issues")
	for doc, want := range []float64{2, 1.5} {
		if got := raised[doc] / plain[doc]; math.Abs(got-want) > 1e-6 {
			t.Errorf("document %d is raised %v times, want %v", doc, got, want)
		}
	}
}

func TestTopIsTheStartOfSearch(t *testing.T) {
	text := rapid.StringMatching(`((red|green|blue|orders|ordering|the) ){0,5}: ((red|cat|dog) ){0,5}`)
	rapid.Check(t, func(t *rapid.T) {
		x, query := New(texts(rapid.SliceOf(text).Draw(t, "docs")...)), text.Draw(t, "query")
		n := rapid.IntRange(0, 6).Draw(t, "n")
		want := slices.DeleteFunc(x.Search(query), func(hit Hit) bool { return hit.Doc%3 == 0 })
		got := Top(x.Scores(query), n, func(doc int) bool { return doc%3 != 0 })
		if !slices.Equal(got, want[:min(n, len(want))]) {
			t.Fatalf("Top = %v, Search = %v", got, want)
		}
	})
}

func FuzzATextFindsItself(f *testing.F) {
	f.Add("getHTMLPage 查询天气 İß \xff 12")
	f.Fuzz(func(t *testing.T, text string) {
		hits := New([][]Field{{{text, 1}}, {}}).Search(text)
		if found := len(hits) == 1 && !math.IsInf(hits[0].Score, 0); found != (len(Terms(text)) > 0) {
			t.Fatalf("%q has the terms %q, and finds %v", text, Terms(text), hits)
		}
	})
}
