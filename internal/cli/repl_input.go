package cli

import (
	"errors"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/glovebox/glovebox/internal/run"
)

// entries joins lines into whole statements.
type entries struct {
	language run.Language
	readLine func(prompt string) (string, error)
	// piped input has blank lines inside blocks, so the next line says whether an entry goes on.
	piped bool
	// ahead is a line that was read and belongs to the next entry.
	ahead *string
}

// next returns an entry that is not blank, or io.EOF.
func (e *entries) next() (string, error) {
	var lines []string
	for {
		line, err := e.line(len(lines) > 0)
		entry := strings.Join(lines, "\n")
		if errors.Is(err, io.EOF) && len(lines) > 0 {
			return entry, nil
		}
		if err != nil {
			return "", err
		}
		blank := strings.TrimSpace(line) == ""
		if blank && len(lines) == 0 {
			continue
		}
		if open, block := shapeOf(entry, e.language); len(lines) > 0 && !open {
			if blank && !e.piped {
				return entry, nil
			}
			if !blank && !e.continues(lines, line, block) {
				e.ahead = &line
				return entry, nil
			}
		}
		lines = append(lines, line)
		entry = strings.Join(lines, "\n")
		if open, block := shapeOf(entry, e.language); !open && !block && (!e.piped || e.language == run.Python) {
			return entry, nil
		}
	}
}

func (e *entries) line(more bool) (string, error) {
	if line := e.ahead; line != nil {
		e.ahead = nil
		return *line, nil
	}
	if more {
		return e.readLine("... ")
	}
	return e.readLine(">>> ")
}

// continues reports whether a line belongs to the entry before it, whose brackets are all closed.
func (e *entries) continues(lines []string, line string, block bool) bool {
	word := firstWord(line)
	if e.language != run.Python {
		return strings.ContainsAny(strings.TrimSpace(line)[:1], ".?:") || slices.Contains([]string{"else", "catch", "finally"}, word)
	}
	return block && (unicode.IsSpace(rune(line[0])) || line[0] == '#' || strings.HasPrefix(lines[len(lines)-1], "@") ||
		slices.Contains([]string{"else", "elif", "except", "finally"}, word))
}

func inName(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }

func inDottedName(r rune) bool { return r == '.' || inName(r) }

func firstWord(code string) string {
	code = strings.TrimSpace(code)
	return strings.TrimSuffix(code, strings.TrimLeftFunc(code, inName))
}

// lastWord returns the name that code ends in, with any names and dots before it.
func lastWord(code string) string {
	code = strings.TrimSpace(code)
	return code[len(strings.TrimRightFunc(code, inDottedName)):]
}

// shapeOf reports whether code ends inside a bracket, string or expression, and whether it starts a Python block.
func shapeOf(code string, language run.Language) (open, block bool) {
	python := language == run.Python
	comment, depth, last := "//", 0, byte(0)
	// end is where the code ends but for comments, and opener the word before the last outermost bracket.
	end, opener := 0, ""
	if python {
		comment, block = "#", strings.HasPrefix(code, "@") || slices.Contains([]string{"if", "for", "while", "try"}, firstWord(code))
	}
	for i := 0; i < len(code); i++ {
		switch c, rest := code[i], code[i:]; {
		case strings.HasPrefix(rest, comment):
			line, _, _ := strings.Cut(rest, "\n")
			i += len(line) - 1
		case !python && strings.HasPrefix(rest, "/*"):
			length := strings.Index(rest, "*/")
			if length < 0 {
				return true, false
			}
			i += length + 1
		case c == '"' || c == '\'' || c == '`' && !python, c == '/' && !python && strings.IndexByte("\x00(,=:[!&|?", last) >= 0:
			quote := rest[:1]
			if triple := strings.Repeat(quote, 3); python && strings.HasPrefix(rest, triple) {
				quote = triple
			}
			length, closed := quoted(rest, quote)
			if !closed && (len(quote) == 3 || quote == "`") {
				return true, block
			}
			i, end, last = i+length-1, i+length, '"'
		case c == '\n':
			block = block || python && depth == 0 && last == ':'
		case c != ' ' && c != '\t':
			if end, last = i+1, c; strings.IndexByte("([{", c) >= 0 {
				if depth++; depth == 1 {
					opener = lastWord(code[:i])
				}
			} else if strings.IndexByte(")]}", c) >= 0 {
				depth--
			}
		}
	}
	if python {
		return depth > 0 || last == '\\', block || depth == 0 && last == ':'
	}
	code = code[:end]
	// The statement that a condition guards must not run by itself.
	bodiless := lastWord(code) == "else" || last == ')' && (opener == "if" || opener == "for" || opener == "while" && firstWord(code) != "do")
	operator := strings.IndexByte(",=&|+-*/%<:", last) >= 0 && !strings.HasSuffix(code, "++") && !strings.HasSuffix(code, "--")
	return depth > 0 || bodiless || operator || strings.HasSuffix(code, "=>") || strings.HasSuffix(code, " ?"), false
}

// quoted measures the string that text starts with. One that may not span lines ends with its line.
func quoted(text, quote string) (length int, closed bool) {
	for i := len(quote); i < len(text); i++ {
		switch {
		case text[i] == '\\':
			i++
		case strings.HasPrefix(text[i:], quote):
			return i + len(quote), true
		case text[i] == '\n' && len(quote) == 1 && quote != "`":
			return i, false
		}
	}
	return len(text), false
}

// complete returns what may stand in place of the dotted name at the end of line, and the text before that name.
func complete(line string, servers []*run.Server) (head string, words []string) {
	head = strings.TrimRightFunc(line, inDottedName)
	typed := line[len(head):]
	if strings.TrimSpace(line) == "" {
		return line, []string{"    "}
	}
	spell := func(name string) string {
		return strings.Map(func(r rune) rune {
			if inName(r) {
				return r
			}
			return '_'
		}, name)
	}
	all := []string{"tools.", "glovebox.", "context", "fetch("}
	for _, server := range servers {
		prefix := "tools." + spell(server.Name) + "."
		all = append(all, prefix)
		for _, tool := range server.Tools {
			all = append(all, prefix+spell(tool.Name)+"(")
			if server.Name == run.BuiltinServer {
				all = append(all, "glovebox."+tool.Name+"(")
			}
		}
	}
	for _, word := range all {
		// One part of the name is completed at a time.
		if rest, fits := strings.CutPrefix(word, typed); fits && rest != "" && !strings.Contains(strings.TrimSuffix(rest, "."), ".") {
			words = append(words, word)
		}
	}
	return head, words
}
