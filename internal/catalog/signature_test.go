package catalog

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/glovebox/glovebox/internal/run"
)

func TestSignatures(t *testing.T) {
	c := awkward(t)
	for id, want := range map[string][2]string{
		"shop.list_orders": {
			"tools.shop.list_orders(\n" +
				` customer: str, state: Literal["open","sent"] = "open", pageSize: int = ...,` + "\n" +
				" since: str = ... # A day, written YYYY-MM-DD\n)",
			"tools.shop.list_orders({\n" +
				` customer: string, state?: "open"|"sent" = "open", pageSize?: number,` + "\n" +
				" since?: string // A day, written YYYY-MM-DD\n})",
		},
		"shop.send_mail": {
			"tools.shop.send_mail(\n to: str, # email format\n" +
				" from_: str|None = ..., reply_to: str = ..., self: bool = False\n" + `) -> {"id": int, "to"?: list[str]}`,
			"tools.shop.send_mail({\n to: string, // email format\n" +
				` from?: string|null, "reply-to"?: string, self?: boolean = false` + "\n}): Promise<{id: number, to?: string[]}>",
		},
		"shop.get-page":    {`tools.shop["get-page"]()`, `tools.shop["get-page"]()`},
		"shop.import":      {"tools.shop.import_(**args)", "tools.shop.import(args?: object)"},
		"shop.app.restart": {"tools.shop.app_restart(**args)", "tools.shop.app_restart(args?: object)"},
		"my-schemas.tree": {
			"tools.my_schemas.tree(root: str|list = ..., again: Any = ...)",
			"tools.my_schemas.tree({root?: string|any[], again?: any})",
		},
		"my-schemas.either": {
			`tools.my_schemas.either(by: Literal["id","name"], id: int = ..., name: str = ...)`,
			`tools.my_schemas.either({by: "id"|"name", id?: number, name?: string})`,
		},
		"my-schemas.joined": {"tools.my_schemas.joined(a: str|None)", "tools.my_schemas.joined({a: string|null})"},
		"my-schemas.keys": {
			`tools.my_schemas.keys({"a-b"?: str, "a_b"?: int, "_id"?: Any, ""?: Any, "名"?: Any})`,
			`tools.my_schemas.keys({"a-b"?: string, a_b?: number, _id?: any, ""?: any, "名"?: any})`,
		},
	} {
		for i, language := range []run.Language{run.Python, run.TypeScript} {
			if got := c.Signature(c.ByID(id), language); got != want[i] {
				t.Errorf("%s in %s:\n%s\nwant:\n%s", id, language, got, want[i])
			}
		}
	}
}

func TestHugeSchemasGiveShortSignatures(t *testing.T) {
	repeat := func(n int, format string) string {
		items := make([]string, n)
		for i := range items {
			items[i] = strings.NewReplacer("THIS", fmt.Sprint(i), "NEXT", fmt.Sprint(i+1)).Replace(format)
		}
		return strings.Join(items, ",")
	}
	const last = `"last":{"type":"boolean"}},"required":["last"]`
	for name, schema := range map[string]string{
		"wide":  `{"properties":{` + repeat(5000, `"pTHIS":{"type":"string","description":"Some words on THIS"}`) + "," + last + "}",
		"enum":  `{"properties":{"e":{"enum":[` + repeat(20000, `"vTHIS"`) + `]},` + last + "}",
		"words": `{"properties":{"` + strings.Repeat("k", 9000) + `":{"const":"` + strings.Repeat("v", 9000) + `"},` + last + "}",
		"deep":  `{"properties":{"d":` + strings.Repeat(`{"items":`, 3000) + "{}" + strings.Repeat("}", 3000) + "," + last + "}",
		"doubling": `{"properties":{"x":{"$ref":"#/$defs/d0"},` + last + `,"$defs":{` +
			repeat(60, `"dTHIS":{"properties":{"a":{"$ref":"#/$defs/dNEXT"},"b":{"$ref":"#/$defs/dNEXT"}}}`) + "}}",
	} {
		tool := &run.Tool{Server: "s", Name: name, InputSchema: json.RawMessage(schema), OutputSchema: json.RawMessage(schema)}
		got := New(nil, nil).Signature(tool, run.Python)
		if len(got) > 2200 || !strings.Contains(got, "last") {
			t.Errorf("%s: %d bytes: %.300s", name, len(got), got)
		}
	}
}
