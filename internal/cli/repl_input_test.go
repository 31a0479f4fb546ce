package cli

import (
	"slices"
	"strings"
	"testing"

	"github.com/glovebox/glovebox/internal/run"
)

func split(text string, language run.Language, piped bool) (all []string) {
	in := entries{language: language, readLine: pipedLines(strings.NewReader(text)), piped: piped}
	for {
		entry, err := in.next()
		if err != nil {
			return all
		}
		all = append(all, strings.TrimRight(entry, "\n"))
	}
}

func TestLinesAreJoinedIntoEntries(t *testing.T) {
	for language, cases := range map[run.Language][][]string{
		run.Python: {
			{"a = ':('  # [", "b = {\n  1: 2,\n}", "c = 1 + \\\n  2"},
			{"@cache\ndef f():  # note\n    return 1", "try:\n    f()\nexcept E:\n    pass", "f()"},
			{`s = """a` + "\n\n" + `b"""`, "'it\\'s'"},
			{"if a: b()\nelse: c()", "iffy = 1"},
		},
		run.TypeScript: {
			{"const f = () =>\n  1", "f(/[(]/, '{') // (", "`a\n(`", "/* (\n*/ 4 / 2"},
			{"if (a) {\n\n} else {\n}", "1"},
			{"if (f(a)) // note\n  b()", "for (const a of b)\n  c(a)", "if (a) b()", "do {} while (a)", "a.if(b)", "1"},
			{"const a = b +\n  c", "a++", "a ?\n  b :\n  c", "tools.a.b?", "1"},
		},
	} {
		for _, want := range cases {
			for _, piped := range []bool{true, false} {
				if got := split(strings.Join(want, "\n"), language, piped); !slices.Equal(got, want) {
					t.Errorf("piped %t: got %q, want %q", piped, got, want)
				}
			}
		}
	}
}

func FuzzNoLineIsLost(f *testing.F) {
	for _, seed := range []string{"if a:\n  b\n\nc", "'''\n", "/*/\n`\\", "@\n#\n"} {
		f.Add(seed, true)
		f.Add(seed, false)
	}
	f.Fuzz(func(t *testing.T, text string, piped bool) {
		for _, language := range []run.Language{run.Python, run.TypeScript} {
			got := strings.Fields(strings.Join(split(text, language, piped), "\n"))
			if !strings.Contains(text, "\ufeff") && !slices.Equal(got, strings.Fields(text)) {
				t.Errorf("%q became %q", text, got)
			}
		}
	})
}

func TestCompletion(t *testing.T) {
	servers := []*run.Server{{Name: "my-mail", Tools: []*run.Tool{{Name: "send"}, {Name: "list.all"}}}, {Name: "other"}}
	for line, want := range map[string][]string{
		"x = to": {"tools."}, "tools.": {"tools.my_mail.", "tools.other."}, "f(tools.my_mail.l": {"tools.my_mail.list_all("}, "tools.z": nil,
	} {
		if head, got := complete(line, servers); !slices.Equal(got, want) || !strings.HasPrefix(line, head) {
			t.Errorf("%q completes to %q %q, want %q", line, head, got, want)
		}
	}
}
