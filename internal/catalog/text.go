package catalog

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/glovebox/glovebox/internal/run"
)

// Bounds on text are in bytes, which follow tokens in every script better than characters do.
const (
	// longestName is more than MCP allows a tool's name.
	longestName = 200
	// longestList bounds a list of names in a message.
	longestList = 1500
	// longestSummary is a sentence or two.
	longestSummary = 200
)

// clip cuts text to at most limit bytes and a mark, between words if it can.
func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	for limit > 0 && !utf8.RuneStart(text[limit]) {
		limit--
	}
	if space := strings.LastIndexByte(text[:limit], ' '); space > limit*3/4 {
		limit = space
	}
	return strings.TrimRight(text[:limit], " ,;:") + "…"
}

// oneLine makes an upstream's text safe to put on a line of ours.
func oneLine(text string, limit int) string {
	return clip(strings.Join(strings.Fields(run.Clean(text)), " "), limit)
}

// opening returns as many whole sentences of text's first paragraph as fit, or the start of the first.
func opening(text string, limit int) string {
	text = strings.TrimSpace(run.Clean(clip(strings.TrimSpace(text), 8*limit)))
	var paragraph []string
	for line := range strings.Lines(text) {
		words := strings.Fields(strings.TrimLeft(line, "#"))
		// A heading alone says too little.
		if len(words) == 0 && len(paragraph) > 2 || strings.TrimSpace(line) == "Args:" {
			break
		}
		paragraph = append(paragraph, words...)
	}
	text = strings.Join(paragraph, " ")
	if len(text) <= limit {
		return text
	}
	for end := limit; end > limit/6; end-- {
		head := text[:end]
		if text[end] == ' ' && endsSentence(head) || strings.HasSuffix(head, "。") {
			return head
		}
	}
	return clip(text, limit)
}

// endsSentence tells a full stop from the dot of an abbreviation, or of a number in a list.
func endsSentence(text string) bool {
	word, dotted := strings.CutSuffix(text[strings.LastIndexAny(text, " (")+1:], ".")
	return dotted && len(word) > 1 && word != "e.g" && word != "i.e" && word != "vs"
}

// quote writes a string literal that Python, TypeScript and JSON all read alike.
func quote(text string) string {
	var out strings.Builder
	out.WriteByte('"')
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			out.WriteByte('\\')
			out.WriteRune(r)
		case r < ' ' || run.IsControl(r) || r == '\u2028' || r == '\u2029' || r == '\ufeff':
			fmt.Fprintf(&out, `\u%04x`, r)
		default:
			out.WriteRune(r)
		}
	}
	out.WriteByte('"')
	return out.String()
}

// mention quotes a name of any length for a message.
func mention(name string) string { return quote(clip(name, longestName)) }

// listed joins as many names as fit in a message, and counts the rest.
func listed(names []string, separator string) string {
	var out strings.Builder
	for i, name := range names {
		if i > 0 {
			if out.Len() > longestList {
				fmt.Fprintf(&out, " and %d more", len(names)-i)
				break
			}
			out.WriteString(separator)
		}
		out.WriteString(oneLine(name, 2*longestName))
	}
	return out.String()
}
