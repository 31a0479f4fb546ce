package broker

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/glovebox/glovebox/internal/audit"
	"github.com/glovebox/glovebox/internal/compact"
	"github.com/glovebox/glovebox/internal/policy"
	"github.com/glovebox/glovebox/internal/run"
	"github.com/glovebox/glovebox/internal/store"
)

const (
	builtinPrefix = run.BuiltinServer + "."
	// maxSequence is how many steps of a run memory keeps.
	maxSequence = 32
)

// Summary is what a run's calls came to.
type Summary struct {
	Calls run.Calls
	// Called are the tools that were called, each once, and Effects the calls that took effect or may have.
	Called, Effects []string
	// Sequence is the tools in the order of their calls, without immediate repeats and Glovebox's own.
	Sequence []string
	Uses     []audit.Use
	// Clock is the script's readings that no entry of the journal holds.
	Clock []run.Reading
	// ResultTokens estimates the tokens of all results.
	ResultTokens int
	// Bytes is the size of their arguments and results.
	Bytes int
	Notes []string
}

// tally keeps a Summary up to date. It is guarded by Door.mu.
type tally struct{ Summary }

func (t *tally) count(tool string, replayed bool) {
	if replayed {
		t.Calls.Replayed++
	} else {
		t.Calls.Made++
	}
	if !slices.Contains(t.Called, tool) {
		t.Called = append(t.Called, tool)
	}
	last := len(t.Sequence) - 1
	if last+1 < maxSequence && (last < 0 || t.Sequence[last] != tool) && !strings.HasPrefix(tool, builtinPrefix) {
		t.Sequence = append(t.Sequence, tool)
	}
}

func (t *tally) outcome(entry *store.Call, value json.RawMessage) {
	t.ResultTokens += compact.Estimate(value)
	t.effect(entry)
}

func (t *tally) effect(entry *store.Call) {
	if entry.Effect && (entry.State == store.Succeeded || entry.InDoubt()) {
		t.Effects = append(t.Effects, entry.Tool)
	}
}

func (t *tally) note(tool string, action policy.Action, by string) {
	for i, use := range t.Uses {
		if use.Tool == tool && use.Decision == string(action) && use.By == by {
			t.Uses[i].Count++
			return
		}
	}
	t.Uses = append(t.Uses, audit.Use{Tool: tool, Decision: string(action), By: by, Count: 1})
}

func (d *Door) note(tool *run.Tool, action policy.Action, by string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.tally.note(tool.ID(), action, by)
}

// Calls counts the calls so far.
func (d *Door) Calls() run.Calls {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.tally.Calls
}

func (d *Door) summary() Summary {
	d.mu.Lock()
	defer d.mu.Unlock()
	summary := d.tally.Summary
	summary.Clock, summary.Bytes = d.root.clock, d.bytes
	if writes := listWrites(d.inherited.unused()); writes != "" {
		summary.Notes = append(summary.Notes, "Earlier writes that this script did not match, and that still stand: "+writes+".")
	}
	if d.replay != nil {
		var unmatched []*store.Call
		for _, queue := range d.replay.unmatched {
			unmatched = append(unmatched, queue...)
		}
		if writes := listWrites(unmatched); writes != "" {
			summary.Notes = append(summary.Notes, "Writes that this run made before it was started again, and did not reach again: "+writes+".")
		}
	}
	return summary
}

// listWrites names the entries that took effect or may have, with the start of their arguments.
func listWrites(entries []*store.Call) string {
	const named, argumentBytes = 5, 80
	entries = slices.DeleteFunc(entries, func(entry *store.Call) bool {
		return !entry.Effect || entry.State != store.Succeeded && !entry.InDoubt()
	})
	slices.SortFunc(entries, func(a, b *store.Call) int { return a.Seq - b.Seq })
	var names []string
	for _, entry := range entries[:min(named, len(entries))] {
		names = append(names, fmt.Sprintf("%s(%s)", entry.Tool, clip(string(entry.Arguments), argumentBytes)))
	}
	if len(entries) > named {
		names = append(names, fmt.Sprintf("and %d more", len(entries)-named))
	}
	return strings.Join(names, ", ")
}

// Summarize sums up a journal whose run no process will finish.
func Summarize(journal []store.Call) Summary {
	var t tally
	for _, entry := range journal {
		if !entry.Inherited && entry.State != store.Asked {
			t.count(entry.Tool, entry.Replayed)
			t.effect(&entry)
		}
	}
	return t.Summary
}
