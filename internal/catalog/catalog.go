// Package catalog knows the tools: their names, arguments and signatures, and how to find them.
package catalog

import (
	"encoding/json"

	"github.com/glovebox/glovebox/internal/run"
)

type Catalog struct{ servers []*run.Server }
type Usage struct{}
type Query struct {
	Text, Server, Detail string
	Language             run.Language
	Limit                int
	Visible              func(*run.Tool) bool
}
type Found struct {
	Tools []*run.Tool
	Text  string
}

func New(servers []*run.Server, usage *Usage) *Catalog { return &Catalog{servers} }
func (c *Catalog) Server(spelling string) (*run.Server, *run.Error) {
	for _, s := range c.servers {
		if s.Name == spelling {
			return s, nil
		}
	}
	return nil, run.Errorf(run.ToolFailed, "no server %q", spelling)
}
func (c *Catalog) Resolve(server, tool string, visible func(*run.Tool) bool) (*run.Tool, *run.Error) {
	if t := c.ByID(server + "." + tool); t != nil {
		return t, nil
	}
	return nil, run.Errorf(run.ToolFailed, "no tool %s.%s", server, tool)
}
func (c *Catalog) ByID(id string) *run.Tool {
	for _, s := range c.servers {
		for _, t := range s.Tools {
			if t.ID() == id {
				return t
			}
		}
	}
	return nil
}
func (*Catalog) Arguments(tool *run.Tool, args json.RawMessage, keywords bool, language run.Language) (json.RawMessage, *run.Error) {
	return args, nil
}
func (*Catalog) Signature(tool *run.Tool, language run.Language) string { return tool.ID() }
func (*Catalog) Search(Query) (Found, error)                            { return Found{}, nil }
func (*Catalog) Declarations(language run.Language) string              { return "" }
func NewUsage() *Usage                                                  { return &Usage{} }
func (*Usage) Learn(id string, value json.RawMessage)                   {}
func (*Usage) Changed() map[string][]byte                               { return nil }
func (*Usage) Restore(map[string][]byte)                                {}
