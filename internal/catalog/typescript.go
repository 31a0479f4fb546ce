package catalog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/glovebox/glovebox/internal/run"
)

const typescriptPreamble = `// The globals of a Glovebox script. Written by "glovebox types".

type GloveboxArguments<A> = {} extends A ? [args?: A] : [args: A];

interface GloveboxTool<A, R> {
  (...args: GloveboxArguments<A>): Promise<R>;
  /** Gives the MCP result untouched. */
  raw(...args: GloveboxArguments<A>): Promise<{ content: any[]; structuredContent?: any; isError?: boolean }>;
}

declare class ToolError extends Error {
  readonly tool: string;
}

declare const context: any;
declare const tools: GloveboxTools;
`

func (c *Catalog) typescriptDeclarations() string {
	var out, members strings.Builder
	out.WriteString(typescriptPreamble)
	n := c.names()
	for i, server := range c.servers {
		if !n.servers.first(i) {
			continue
		}
		name := fmt.Sprintf("GloveboxServer%d", i+1)
		if server.Name == run.BuiltinServer {
			fmt.Fprintf(&out, "\ndeclare const glovebox: %s;\n", name)
		}
		declareMember(&members, "GloveboxTools", &n.servers, server.Name, opening(server.Description, longestDoc), name)
		fmt.Fprintf(&out, "\ninterface %s {\n", name)
		for j, tool := range server.Tools {
			if !n.tools[i].first(j) {
				continue
			}
			result, learned := c.result(tool)
			arguments := typescriptType{integer: "number | bigint"}.write(c.define(tool).input(), "  ")
			returned := typescriptType{integer: "number", learned: learned}.write(result, "  ")
			declareMember(&out, name, &n.tools[i], tool.Name, tool.Description, "GloveboxTool<"+arguments+", "+returned+">")
		}
		out.WriteString("}\n")
	}
	return out.String() + "\ninterface GloveboxTools {\n" + members.String() + "}\n"
}

// declareMember writes a member of an interface under each of its spellings.
func declareMember(out *strings.Builder, owner string, names *spellings, name, about, definition string) {
	fmt.Fprintf(out, "%s  %s: %s;\n", docComment(about, "  "), quote(name), definition)
	for _, alias := range names.dotted(name, run.TypeScript) {
		if alias != name {
			fmt.Fprintf(out, "%s  %s: %s[%s];\n", docComment(opening(about, longestSummary), "  "), quote(alias), owner, quote(name))
		}
	}
}

func docComment(text, indent string) string {
	if text = oneLine(text, longestDoc); text == "" {
		return ""
	}
	// An upstream's words must neither end the comment nor act as a tag or directive.
	return indent + "/** " + strings.NewReplacer("*/", `*\/`, "@", `\@`).Replace(text) + " */\n"
}

// typescriptType writes shapes whole, for the compiler.
type typescriptType struct {
	integer string
	// learned shapes come from samples, so other keys and types may turn up.
	learned bool
}

func (t typescriptType) write(s *shape, indent string) string {
	if s == nil || s.Kind == kindNull && t.learned {
		return "any"
	}
	switch s.Kind {
	case kindInteger, kindNumber:
		return t.integer
	case kindLiteral:
		return s.literal
	case kindList:
		return "Array<" + t.write(s.Item, indent) + ">"
	case kindMap:
		return "Record<string, " + t.write(s.Item, indent) + ">"
	case kindRecord:
		return t.record(s, indent)
	case kindUnion:
		var options []string
		for _, option := range s.Options {
			text := "null"
			if option.Kind != kindNull {
				text = t.write(option, indent)
			}
			options = append(options, text)
		}
		return strings.Join(slices.Compact(options), " | ")
	}
	return string(s.Kind)
}

func (t typescriptType) record(s *shape, indent string) string {
	var out strings.Builder
	inner := indent + "  "
	for _, f := range s.Fields {
		mark := ":"
		if f.Optional {
			mark = "?:"
		}
		fmt.Fprintf(&out, "%s%s%s%s %s;\n", docComment(f.about, inner), inner, quote(f.Name), mark, t.write(f.Shape, inner))
	}
	if s.open || t.learned {
		out.WriteString(inner + "[key: string]: any;\n")
	}
	if out.Len() == 0 {
		return "Record<string, never>"
	}
	return "{\n" + out.String() + indent + "}"
}
