package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// field is one field of an upstream's form. MCP allows only flat ones.
type field struct {
	name     string
	schema   gjson.Result
	required bool
}

func fieldsOf(schema json.RawMessage) (fields []field) {
	form := gjson.ParseBytes(schema)
	form.Get("properties").ForEach(func(name, schema gjson.Result) bool {
		required := slices.ContainsFunc(form.Get("required").Array(), func(other gjson.Result) bool { return other.Str == name.Str })
		fields = append(fields, field{name.Str, schema, required})
		return true
	})
	return fields
}

// choices are the only values that the field, or each of its items, may have.
func (f field) choices() (choices []string) {
	for _, path := range []string{"enum", "oneOf.#.const", "items.enum", "items.anyOf.#.const"} {
		for _, choice := range f.schema.Get(path).Array() {
			choices = append(choices, choice.String())
		}
	}
	return choices
}

func (f field) String() string {
	kind := f.schema.Get("type").Str
	switch choices := strings.Join(f.choices(), ", "); {
	case kind == "array":
		kind = "any of " + choices
	case choices != "":
		kind = "one of " + choices
	}
	if !f.required {
		kind += "; optional"
	}
	return oneLine(fmt.Sprintf("%s (%s) %s", f.name, kind, f.schema.Get("description").Str), 200)
}

// read turns a person's text into the field's value, and reports whether it fits.
func (f field) read(text string) (value any, fits bool) {
	allowed := func(text string) bool { return f.choices() == nil || slices.Contains(f.choices(), text) }
	switch kind := f.schema.Get("type").Str; kind {
	case "boolean":
		value, fits = map[string]bool{"y": true, "yes": true, "true": true, "n": false, "no": false, "false": false}[strings.ToLower(text)]
		return value, fits
	case "integer", "number":
		return json.Number(text), json.Valid([]byte(text)) && gjson.Parse(text).Type == gjson.Number && (kind == "number" || !strings.ContainsAny(text, ".eE"))
	case "array":
		items := strings.Split(text, ",")
		for i := range items {
			if items[i] = strings.TrimSpace(items[i]); !allowed(items[i]) {
				return nil, false
			}
		}
		return items, true
	}
	return text, allowed(text)
}

// fillIn asks for each field until it has a value that fits, and returns the form as JSON.
func fillIn(ctx context.Context, ask asker, fields []field) (string, error) {
	form := map[string]any{}
	for _, f := range fields {
		for form[f.name] == nil {
			aside("%s", f)
			text, err := ask(ctx, "> ")
			if err != nil {
				return "", err
			}
			if text = strings.TrimSpace(text); text == "" && !f.required {
				break
			}
			if value, fits := f.read(text); fits && text != "" {
				form[f.name] = value
			}
		}
	}
	filled, err := json.Marshal(form)
	return string(filled), err
}
