package compact

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/glovebox/glovebox/internal/rank"
	"github.com/glovebox/glovebox/internal/run"
)

// View picks a part of a run. It is the arguments of get_result.
type View struct {
	// Path is a JSON Pointer. A last step of @N that names no key gives the text
	// of what is there from byte N on, which is the way into one huge line.
	Path string
	// Detail is "ids", "summary", "preview" or "full". Empty is "full".
	Detail string
	// Fields picks keys, dotted for nested ones. Each keeps its dotted name.
	Fields []string
	// Query keeps the records, keys or lines that match, best first.
	Query string
	// Offset and Limit count items, keys or lines. A Limit of 0 is all.
	Offset, Limit int
	// From is "value", "stdout", "stderr" or "error". Empty is "value".
	From string
}

func (v View) check() error {
	switch {
	case !slices.Contains([]string{"", "ids", "summary", "preview", "full"}, v.Detail):
		return run.Errorf(run.Invalid, "unknown detail %s: use ids, summary, preview or full", mention(v.Detail))
	case !slices.Contains([]string{"", "value", "stdout", "stderr", "error"}, v.From):
		return run.Errorf(run.Invalid, "unknown from %s: use value, stdout or stderr", mention(v.From))
	case v.Offset < 0 || v.Limit < 0:
		return run.Errorf(run.Invalid, "offset and limit must not be negative")
	}
	return nil
}

func (v View) reshapes() bool { return len(v.Fields) > 0 || v.Detail != "" && v.Detail != "full" }

func (v View) pages() bool { return v.Query != "" || v.Offset > 0 || v.Limit > 0 }

// call writes the get_result call for this view of a run.
func (v View) call(id string) string {
	text := "get_result(id=" + quote(id)
	for _, argument := range [][2]string{{"from", v.From}, {"path", v.Path}, {"detail", v.Detail}, {"query", v.Query}} {
		if argument[1] != "" {
			text += ", " + argument[0] + "=" + quote(argument[1])
		}
	}
	if len(v.Fields) > 0 {
		quoted := make([]string, len(v.Fields))
		for i, name := range v.Fields {
			quoted[i] = quote(name)
		}
		text += ", fields=[" + strings.Join(quoted, ",") + "]"
	}
	if v.Offset > 0 {
		text += ", offset=" + strconv.Itoa(v.Offset)
	}
	if v.Limit > 0 {
		text += ", limit=" + strconv.Itoa(v.Limit)
	}
	return text + ")"
}

// after returns the view of what is left once n items have been shown.
func (v View) after(n int) View {
	v.Offset += n
	if v.Limit > 0 {
		v.Limit = max(v.Limit-n, 1)
	}
	return v
}

// longestMention bounds a caller's or a script's word in a message of ours.
const longestMention = 100

func mention(text string) string {
	if len(text) > longestMention {
		text = prefix(text, longestMention) + "…"
	}
	return quote(text)
}

// Cut returns the part of items that v picks, as glovebox.compact does. Its
// errors are *run.Error, of kind invalid.
func Cut(items json.RawMessage, v View) (json.RawMessage, error) {
	if err := v.check(); err != nil {
		return nil, err
	}
	p, err := pick(parse(items), v)
	if err != nil {
		return nil, err
	}
	return json.RawMessage(p.value.Raw), nil
}

// part is what a view picked, and what is needed to say how to reach the rest.
type part struct {
	view  View
	value gjson.Result
	// path leads to the value that the part was cut from. It has no @N.
	path string
	// total counts the items, keys or lines that the view had to page through.
	total int
	// origins holds where each item of a list, or each line that a query found, came from:
	// its index, or its first byte.
	origins []int
	// start is the byte at which a text begins within its whole.
	start int
	// fragment is set on text that was reached by @N.
	fragment bool
}

func pick(root gjson.Result, v View) (part, error) {
	p := part{view: v}
	if err := p.follow(root); err != nil {
		return p, err
	}
	switch {
	case p.value.Type == gjson.String:
		p.pickLines()
	case p.value.IsArray():
		p.pickItems()
	case p.value.IsObject() && v.reshapes():
		return p, p.pickRecord()
	case p.value.IsObject():
		all := members(p.value)
		if p.total = len(all); v.pages() {
			p.value = assemble(false, p.page(all))
		}
	}
	return p, nil
}

// follow sets the part to what the view's path leads to.
func (p *part) follow(value gjson.Result) error {
	path := p.view.Path
	if path != "" && path[0] != '/' {
		return run.Errorf(run.Invalid, "path %s is not a JSON Pointer: write it as \"/items/0/name\"", mention(path))
	}
	steps := strings.Split(path, "/")[1:]
	for i, step := range steps {
		name := strings.ReplaceAll(strings.ReplaceAll(step, "~1", "/"), "~0", "~")
		next, found := child(value, name)
		last := i == len(steps)-1
		switch at, err := strconv.Atoi(strings.TrimPrefix(name, "@")); {
		case found:
			value, p.path = next, p.path+"/"+step
		// People write "/" for the whole, and end paths with it.
		case last && name == "":
		case last && name[0] == '@' && err == nil && at >= 0:
			text := value.Raw
			if value.Type == gjson.String {
				text = value.Str
			}
			p.start, p.fragment = len(prefix(text, at)), true
			value = stringValue(text[p.start:])
		default:
			return run.Errorf(run.Invalid, "there is no %s in %s, which is %s", mention(name), place(p.path), described(value))
		}
	}
	p.value = value
	return nil
}

func place(path string) string {
	if path == "" {
		return "the value"
	}
	return mention(path)
}

// namedKeys is how many of an object's keys a message lists.
const namedKeys = 30

func described(value gjson.Result) string {
	all := members(value)
	switch {
	case value.IsArray():
		return "a list of " + counted(len(all), "item")
	case len(all) == 0:
		return mention(plain(value))
	}
	var keys []string
	for _, m := range all[:min(len(all), namedKeys)] {
		keys = append(keys, mention(m.key.Str))
	}
	if len(all) > namedKeys {
		keys = append(keys, fmt.Sprintf("and %d more", len(all)-namedKeys))
	}
	return "an object with the keys " + strings.Join(keys, ", ")
}

// child returns a key's value, or a list's item by its index.
func child(value gjson.Result, name string) (found gjson.Result, ok bool) {
	if value.Type != gjson.JSON {
		return found, false
	}
	index, err := strconv.Atoi(name)
	list := value.IsArray()
	if list && (err != nil || index < 0) {
		return found, false
	}
	value.ForEach(func(key, member gjson.Result) bool {
		if ok = list && index == 0 || !list && key.Str == name; ok {
			found = member
		}
		index--
		return !ok
	})
	return found, ok
}

func step(name string) string {
	return "/" + strings.ReplaceAll(strings.ReplaceAll(name, "~", "~0"), "/", "~1")
}

// order returns the positions of the page's members, among n in all.
func (p *part) order(n int, document func(at int) []rank.Field) []int {
	var order []int
	if p.view.Query == "" {
		order = make([]int, n)
		for at := range order {
			order[at] = at
		}
	} else {
		docs := make([][]rank.Field, n)
		for at := range docs {
			docs[at] = document(at)
		}
		for _, hit := range rank.New(docs).Search(p.view.Query) {
			order = append(order, hit.Doc)
		}
	}
	p.total = len(order)
	order = order[min(p.view.Offset, len(order)):]
	if p.view.Limit > 0 {
		order = order[:min(p.view.Limit, len(order))]
	}
	return order
}

func (p *part) page(all []member) []member {
	p.origins = p.order(len(all), func(at int) []rank.Field { return document(all[at]) })
	page := make([]member, len(p.origins))
	for i, at := range p.origins {
		page[i] = all[at]
	}
	return page
}

func (p *part) pickItems() {
	page := p.page(members(p.value))
	if p.view.reshapes() {
		for i := range page {
			page[i].value = reshape(page[i].value, p.origins[i], p.view)
		}
	}
	if p.view.reshapes() || p.view.pages() {
		p.value = assemble(true, page)
	}
}

// pickRecord takes an object for one record, unless the view was plainly meant for a list.
func (p *part) pickRecord() error {
	all := members(p.value)
	cut := reshape(p.value, 0, p.view)
	missed := len(p.view.Fields) > 0 && cut.Raw == "{}" || p.view.Detail == "ids" && idOf(all) < 0
	if inner := largestList(all); missed || p.view.Query != "" || len(p.view.Fields) == 0 && idOf(all) < 0 && inner >= 0 {
		if inner >= 0 {
			return run.Errorf(run.Invalid, "%s is an object, not a list of records: add path=%s",
				place(p.path), mention(p.path+step(all[inner].key.Str)))
		}
		if missed {
			return run.Errorf(run.Invalid, "nothing to pick: %s is %s", place(p.path), described(p.value))
		}
	}
	if p.value = cut; cut.IsObject() {
		p.value = assemble(false, p.page(members(cut)))
	}
	return nil
}

// largestList returns the position of the longest list of records among an object's members, or -1.
func largestList(all []member) int {
	best := -1
	for i, m := range all {
		if strings.HasPrefix(m.value.Raw, "[{") && (best < 0 || len(m.value.Raw) > len(all[best].value.Raw)) {
			best = i
		}
	}
	return best
}

func (p *part) pickLines() {
	text := p.value.Str
	if p.view.Query != "" {
		p.findLines(text)
		return
	}
	if p.total = lineCount(text); p.view.pages() {
		skipped := lineStart(text, p.view.Offset)
		if text, p.start = text[skipped:], p.start+skipped; p.view.Limit > 0 {
			text = text[:lineStart(text, p.view.Limit)]
		}
		p.value = stringValue(text)
	}
}

// findLines gives each line that matches after its offset, with which its neighbours can be read.
func (p *part) findLines(text string) {
	lines := slices.Collect(strings.Lines(text))
	starts := make([]int, len(lines))
	for at := 1; at < len(lines); at++ {
		starts[at] = starts[at-1] + len(lines[at-1])
	}
	var out strings.Builder
	for _, at := range p.order(len(lines), func(at int) []rank.Field { return []rank.Field{{Text: lines[at], Weight: 1}} }) {
		fmt.Fprintf(&out, "%d: %s\n", at, strings.TrimSuffix(lines[at], "\n"))
		p.origins = append(p.origins, p.start+starts[at])
	}
	p.value = stringValue(out.String())
}

func lineCount(text string) int {
	if text == "" {
		return 0
	}
	return 1 + strings.Count(text[:len(text)-1], "\n")
}

// lineStart returns the byte at which line n begins, counting from 0, or the end of text.
func lineStart(text string, n int) int {
	at := 0
	for ; n > 0; n-- {
		end := strings.IndexByte(text[at:], '\n')
		if end < 0 {
			return len(text)
		}
		at += end + 1
	}
	return at
}
