package catalog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/glovebox/glovebox/internal/run"
)

// Tools are named list, str and overload too, and would hide those names inside
// a class. So classes refer only to names with a leading underscore, which no attribute has.
const pythonPreamble = `"""The globals of a Glovebox script. Written by "glovebox types".

A call gives a value, or an awaitable in a script that awaits, so its result is
Any to a type checker. Where its shape is known, the docstring has it.
"""

from typing import Any, Literal, TypedDict
from typing import Any as _Any, Literal as _Literal, overload as _overload
from builtins import str as _str
from typing_extensions import NotRequired

class ToolError(Exception):
    tool: str
    message: str

context: Any
tools: _Tools

def fetch(url: str, method: str = ..., headers: dict[str, str] | None = ..., body: str | bytes | None = ..., json: Any = ...) -> Any: ...
`

// pythonStub collects the definitions of tools.pyi.
type pythonStub struct {
	strings.Builder
	// records names each TypedDict by its fields, so that one is written once.
	records map[string]string
}

// pythonMember is an attribute of a class: a server or a tool.
type pythonMember struct{ name, class string }

func (c *Catalog) pythonDeclarations() string {
	out := &pythonStub{records: map[string]string{}}
	out.WriteString(pythonPreamble)
	n := c.names()
	var servers []pythonMember
	for i, server := range c.servers {
		if !n.servers.first(i) {
			continue
		}
		var tools []pythonMember
		for j, tool := range server.Tools {
			if n.tools[i].first(j) {
				class := fmt.Sprintf("_Tool%d_%d", i+1, j+1)
				about := oneLine(tool.Description, longestDoc)
				if returned := (typeWriter{}).result(c.result(tool)); returned != "" {
					about += " Gives " + returned
				}
				out.tool(class, about, c.define(tool).input())
				tools = append(tools, pythonMember{tool.Name, class})
			}
		}
		class := fmt.Sprintf("_Server%d", i+1)
		out.namespace(class, &n.tools[i], tools)
		servers = append(servers, pythonMember{server.Name, class})
		if server.Name == run.BuiltinServer {
			fmt.Fprintf(out, "\nglovebox: %s\n", class)
		}
	}
	out.namespace("_Tools", &n.servers, servers)
	return out.String()
}

func (p *pythonStub) namespace(class string, names *spellings, members []pythonMember) {
	fmt.Fprintf(p, "\nclass %s:\n", class)
	for _, m := range members {
		for _, spelling := range names.dotted(m.name, run.Python) {
			fmt.Fprintf(p, "    %s: %s\n", spelling, m.class)
		}
	}
	for _, m := range members {
		fmt.Fprintf(p, "    @_overload\n    def __getitem__(self, name: _Literal[%s], /) -> %s: ...\n", quote(m.name), m.class)
	}
	if len(members) > 0 {
		p.WriteString("    @_overload\n")
	}
	p.WriteString("    def __getitem__(self, name: _str, /) -> _Any: ...\n")
}

// tool writes a callable class that takes keywords, or one dict.
func (p *pythonStub) tool(class, about string, input *shape) {
	keywords, open := []string{"*"}, input.open
	for _, f := range input.Fields {
		name := keywordFor(f.Name, input)
		if name == "" {
			open = true
			continue
		}
		parameter := name + ": " + p.annotation(f.Shape)
		if f.Optional {
			parameter += " = ..."
		}
		keywords = append(keywords, parameter)
	}
	if len(keywords) == 1 {
		keywords = nil
	}
	if open {
		keywords = append(keywords, "**__others: Any")
	}
	forms := []string{strings.Join(append([]string{"__self", "/"}, keywords...), ", "), "__self, arguments: " + p.annotation(input) + ", /"}
	fmt.Fprintf(p, "\nclass %s:\n", class)
	if about = strings.TrimSpace(about); about != "" {
		fmt.Fprintf(p, "    %s\n", quote(about))
	}
	for _, form := range forms {
		fmt.Fprintf(p, "    @_overload\n    def __call__(%s) -> Any: ...\n", form)
	}
	p.WriteString("    raw = __call__\n")
}

// annotation returns a type expression, having written the TypedDicts that it names.
func (p *pythonStub) annotation(s *shape) string {
	if s == nil {
		return "Any"
	}
	switch s.Kind {
	case kindList:
		return "list[" + p.annotation(s.Item) + "]"
	case kindMap:
		return "dict[str, " + p.annotation(s.Item) + "]"
	case kindRecord:
		return p.record(s)
	case kindUnion, kindLiteral:
		var literals, options []string
		for _, option := range s.options() {
			if option.Kind == kindLiteral {
				literals = append(literals, typeWriter{}.literal(option.literal))
			} else if text := p.annotation(option); !slices.Contains(options, text) {
				options = append(options, text)
			}
		}
		if len(literals) > 0 {
			options = slices.Insert(options, 0, "Literal["+strings.Join(literals, ", ")+"]")
		}
		return strings.Join(options, " | ")
	}
	return typeWriter{}.scalar(s.Kind)
}

func (p *pythonStub) record(s *shape) string {
	// A TypedDict cannot take other keys in the checkers that people have.
	if s.open {
		return "dict[str, Any]"
	}
	var fields []string
	for _, f := range s.Fields {
		text := p.annotation(f.Shape)
		if f.Optional {
			text = "NotRequired[" + text + "]"
		}
		fields = append(fields, quote(f.Name)+": "+text)
	}
	body := strings.Join(fields, ", ")
	name, written := p.records[body]
	if !written {
		name = fmt.Sprintf("_Record%d", len(p.records)+1)
		p.records[body] = name
		fmt.Fprintf(p, "\n%s = TypedDict(%s, {%s})\n", name, quote(name), body)
	}
	return name
}
