package console

import (
	"html/template"
	"strings"

	"github.com/tidwall/gjson"
)

const (
	// deepestIndent keeps JSON that nests without end from growing by its square.
	deepestIndent = 16
	// flatBytes is the longest list or object of plain values that stays on one line.
	flatBytes = 88
)

// shownJSON is JSON for a person to read.
type shownJSON struct {
	HTML template.HTML
	// Left is how many bytes were left out.
	Left int
}

// writeJSON lays out the first limit bytes of valid JSON, and returns how many it left out. It reads
// no number and no object into Go's own types, so every digit and every key stays as it was sent.
func (m *markup) writeJSON(text string, limit int) (left int) {
	text, left = cut(text, limit)
	depth, flat := 0, false
	gap := func(whenFlat string) {
		if !flat {
			whenFlat = "\n" + strings.Repeat("  ", min(max(depth, 0), deepestIndent))
		}
		m.write("", whenFlat)
	}
	for text != "" {
		token := nextToken(text)
		text = strings.TrimLeft(text[len(token):], " \t\r\n")
		switch token[0] {
		case ' ', '\t', '\r', '\n':
		case '{', '[':
			depth, flat = depth+1, closesSoon(text)
			m.write("", token)
			gap("")
		case '}', ']':
			depth--
			gap("")
			m.write("", token)
			flat = false
		case ',':
			m.write("", token)
			gap(" ")
		case ':':
			m.write("", ": ")
		case '"':
			class := "string"
			if strings.HasPrefix(text, ":") {
				class = "key"
			}
			m.write(class, respell(token))
		case 't', 'f', 'n':
			m.write("keyword", token)
		default:
			m.write("number", token)
		}
	}
	return left
}

// nextToken returns the token that text starts with, which may be cut short.
func nextToken(text string) string {
	if text[0] != '"' {
		if end := strings.IndexAny(text, "{}[],:\" \t\r\n"); end >= 0 {
			return text[:max(end, 1)]
		}
		return text
	}
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return text[:i+1]
		}
	}
	return text
}

// closesSoon reports whether the rest of a list or an object is short and holds no other.
func closesSoon(text string) bool {
	for text = text[:min(len(text), flatBytes)]; text != ""; text = text[len(nextToken(text)):] {
		if c := text[0]; strings.IndexByte("{[]}", c) >= 0 {
			return c == ']' || c == '}'
		}
	}
	return false
}

// respell writes a string's \u escapes as their characters, so that é reads as é and what is hidden gets its mark.
func respell(token string) string {
	if !strings.Contains(token, `\u`) || !gjson.Valid(token) {
		return token
	}
	text := gjson.Parse(token).Str
	if strings.ContainsRune(text, '\ufffd') {
		// Half of a surrogate pair has no other spelling.
		return token
	}
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\t", `\t`).Replace(text) + `"`
}

func showJSON(text string, limit int) shownJSON {
	var m markup
	left := m.writeJSON(text, limit)
	return shownJSON{m.take(), left}
}
