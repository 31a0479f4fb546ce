package compact

import (
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"
)

const (
	// fewestRows and fewestColumns keep a table recognisable as one.
	fewestRows    = 3
	fewestColumns = 2
	// mostColumns is as many as a reader can keep in step with their heading.
	mostColumns = 40
	// clearGain is a saving that is beyond the error of an estimate.
	clearGain = 0.85
)

// show returns a value for a model: as plain does, or as a table where that counts fewer tokens.
// Text that is far too long for the budget is not worth the comparison.
func show(value gjson.Result, budget int) string {
	// A table can be a small part of its JSON, where keys are long and values short.
	if !value.IsArray() || len(value.Raw) > 4*budget*mostBytesPerToken {
		return plain(value)
	}
	text := table(members(value))
	switch {
	case text == "" || len(text) >= len(value.Raw):
		return value.Raw
	case float64(Estimate([]byte(text))) <= clearGain*float64(Estimate([]byte(value.Raw))):
		return text
	// A narrow gain on a short text does not repay loading the tokenizer.
	case len(value.Raw) > budget && cost(text, budget) < cost(value.Raw, budget):
		return text
	}
	return value.Raw
}

// table writes records as tab-separated lines under a line of their keys, or
// gives nothing if they are not alike. A key that a record lacks is an empty cell.
func table(records []member) string {
	if len(records) < fewestRows {
		return ""
	}
	var heading []string
	columns := map[string]int{}
	rows, filled := make([][]string, len(records)), 0
	for i, record := range records {
		fields := members(record.value)
		if !record.value.IsObject() || len(fields) == 0 {
			return ""
		}
		for _, f := range fields {
			at, known := columns[f.key.Str]
			if !known {
				at = len(heading)
				columns[f.key.Str], heading = at, append(heading, cell(f.key))
			}
			// A row whose keys come in another order, or twice, would lose that in a table.
			if at < len(rows[i]) || at >= mostColumns {
				return ""
			}
			rows[i] = append(append(rows[i], make([]string, at-len(rows[i]))...), cell(f.value))
		}
		filled += len(fields)
	}
	if len(heading) < fewestColumns || 4*filled < 3*len(heading)*len(rows) {
		return ""
	}
	lines := []string{strings.Join(heading, "\t")}
	for _, row := range rows {
		lines = append(lines, strings.Join(row, "\t"))
	}
	return strings.Join(lines, "\n")
}

// cell leaves a string bare unless it could then be misread, as "007" or "true" could.
func cell(value gjson.Result) string {
	text := value.Str
	if value.Type != gjson.String || text == "" || len(value.Raw) != len(text)+2 || strings.TrimSpace(text) != text ||
		text[0] == '[' || text[0] == '{' || strings.Trim(text, "0123456789.") == "" || json.Valid([]byte(text)) {
		return value.Raw
	}
	return text
}
