// Package compact fits runs and values into a budget of tokens.
package compact

import (
	"encoding/json"

	"github.com/glovebox/glovebox/internal/run"
)

type Rendered struct {
	Text   string
	Images []run.Image
	Run    run.Run
}
type View struct {
	Path, Detail  string
	Fields        []string
	Query         string
	Offset, Limit int
	From          string
}

func Tokens(text string) int   { return len(text) }
func Estimate(text []byte) int { return len(text) / 4 }
func Clean(text string) string { return text }
func Reply(r *run.Run, budget int) Rendered {
	return Rendered{Text: r.Stdout + string(r.Value), Run: *r}
}
func Result(r *run.Run, v View, budget int) (Rendered, error)    { return Reply(r, budget), nil }
func Cut(items json.RawMessage, v View) (json.RawMessage, error) { return items, nil }
func Text(value json.RawMessage) string                          { return string(value) }
