package console

import (
	"html/template"
	"regexp"
	"strings"
	"sync"

	"github.com/glovebox/glovebox/internal/run"
)

// The groups of a grammar are named after their classes in the style sheet. Colour is only
// a reading aid: what a grammar gets wrong is still shown, every character of it.
const (
	quoted    = `"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'`
	bothKinds = `(?P<tool>\b(?:tools\.\w+|glovebox)\.\w+)|(?P<number>\b\d[\w.]*)|(?P<keyword>\b(?:async|await|break|class|continue|else|` +
		`finally|for|from|if|import|in|return|try|while|yield|as|`
)

var (
	pythonGrammar = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?P<comment>#[^\r\n]*)|(?P<string>(?:\b[fFrRbB]{1,2})?(?:(?s:""".*?"""|'''.*?''')|` + quoted + `))|` + bothKinds +
			`and|assert|def|del|elif|except|global|is|lambda|nonlocal|not|or|pass|raise|with|None|True|False)\b)`)
	})
	typeScriptGrammar = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?P<comment>//[^\r\n\x{2028}\x{2029}]*|(?s:/\*.*?\*/))|(?P<string>` + "`(?s:[^`\\\\]|\\\\.)*`|" + quoted + `)|` + bothKinds +
			`case|catch|const|default|do|export|function|instanceof|interface|let|new|of|switch|throw|typeof|var|null|undefined|true|false)\b)`)
	})
)

// highlight returns the lines of some code, coloured.
func highlight(code string, language run.Language) []template.HTML {
	grammar := pythonGrammar()
	if language == run.TypeScript {
		grammar = typeScriptGrammar()
	}
	var m markup
	var lines []template.HTML
	write := func(class, text string) {
		for line := range strings.Lines(text) {
			line, ends := strings.CutSuffix(line, "\n")
			if m.write(class, line); ends {
				lines = append(lines, m.take())
			}
		}
	}
	code = strings.TrimRight(strings.ReplaceAll(code, "\r\n", "\n"), "\n")
	done := 0
	for _, match := range grammar.FindAllStringSubmatchIndex(code, -1) {
		group := 1
		for match[2*group] < 0 {
			group++
		}
		write("", code[done:match[0]])
		write(grammar.SubexpNames()[group], code[match[0]:match[1]])
		done = match[1]
	}
	write("", code[done:])
	return append(lines, m.take())
}
