package broker

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"math/big"
	"slices"
	"strings"

	"github.com/glovebox/glovebox/internal/store"
)

// Bequeath returns what a run that resumes an ended one inherits from its
// journal: the successes, the calls in doubt, and the skills, each with the calls
// made in it. A plain failure is left out, so that the call is made again, and so
// that a loop which retried it does not repeat the try that worked.
func Bequeath(journal []store.Call) []store.Call {
	matched, parents := map[int]bool{}, map[int]int{}
	for _, entry := range journal {
		matched[entry.From], parents[entry.Seq] = true, entry.Parent
	}
	// A skill that has lost a call to another caller must run again, or that call would stand for two.
	incomplete := map[int]bool{}
	for seq := range matched {
		for skill := parents[seq]; skill != 0 && !incomplete[skill]; skill = parents[skill] {
			incomplete[skill] = true
		}
	}
	var heirlooms []store.Call
	renumbered := map[int]int{}
	// What the run itself did came first, and then what it never got to.
	for _, inherited := range []bool{false, true} {
		for _, entry := range journal {
			skill := entry.Version != ""
			if entry.Inherited != inherited || matched[entry.Seq] || entry.State != store.Succeeded && !entry.InDoubt() && !skill {
				continue
			}
			if !inherited {
				entry.Clock = nil
			}
			if skill && !inherited {
				entry.Clock = childClock(journal, entry)
			}
			if incomplete[entry.Seq] && entry.State == store.Succeeded {
				entry.State, entry.Result = store.Asked, nil
			}
			seq := len(heirlooms) + 1
			if renumbered[entry.Seq] = seq; entry.Replayed {
				// The calls made in a skill go with the entry that stands for it now.
				renumbered[entry.From] = seq
			}
			entry.Seq, entry.Parent, entry.Inherited = seq, renumbered[entry.Parent], true
			entry.Order, entry.From, entry.Replayed, entry.Said = 0, 0, false, ""
			heirlooms = append(heirlooms, entry)
		}
	}
	return heirlooms
}

// inheritance indexes the entries that a run inherited. Its byKey and used are guarded by Door.mu.
type inheritance struct {
	byKey    map[string][]*store.Call
	byParent map[int][]*store.Call
	// used are the entries that a call has matched, and those made in a skill that the journal answered.
	used map[int]bool
}

// newInheritance returns nil if the run has no past.
func newInheritance(past []store.Call) *inheritance {
	if len(past) == 0 {
		return nil
	}
	h := &inheritance{byKey: map[string][]*store.Call{}, byParent: map[int][]*store.Call{}, used: map[int]bool{}}
	for i := range past {
		if entry := &past[i]; entry.Inherited {
			key := keyOf(entry)
			h.byKey[key], h.byParent[entry.Parent] = append(h.byKey[key], entry), append(h.byParent[entry.Parent], entry)
		}
	}
	for _, entry := range past {
		if h.used[entry.From] = true; entry.Replayed {
			for _, inner := range h.within(entry.From) {
				h.used[inner.Seq] = true
			}
		}
	}
	return h
}

// within returns the calls that were made in a skill, at any depth.
func (h *inheritance) within(seq int) (calls []*store.Call) {
	for _, entry := range h.byParent[seq] {
		calls = append(append(calls, entry), h.within(entry.Seq)...)
	}
	return calls
}

// take uses up the next entry with a key. A skill's call goes first to one made in a skill, and a script's to a script's.
func (h *inheritance) take(key string, inSkill bool) *store.Call {
	queue := h.byKey[key]
	for len(queue) > 0 && h.used[queue[0].Seq] {
		queue = queue[1:]
	}
	if h.byKey[key] = queue; len(queue) == 0 {
		return nil
	}
	alike := slices.IndexFunc(queue, func(entry *store.Call) bool { return (entry.Parent != 0) == inSkill && !h.used[entry.Seq] })
	old := queue[max(alike, 0)]
	h.used[old.Seq] = true
	return old
}

func (h *inheritance) unused() (entries []*store.Call) {
	if h == nil {
		return nil
	}
	return slices.DeleteFunc(h.within(0), func(entry *store.Call) bool { return h.used[entry.Seq] })
}

// inherit matches a call to the next inherited entry with its key, and reports whether that answers it.
// A skill that it does not answer runs again with the same seed and clock, and its calls are matched one by one.
func (d *Door) inherit(c *call) bool {
	h := d.inherited
	if h == nil || c.entry.From != 0 || c.entry.InDoubt() {
		return false
	}
	key := keyOf(&c.entry)
	d.mu.Lock()
	old := h.take(key, c.entry.Parent != 0)
	d.mu.Unlock()
	if old == nil {
		return false
	}
	c.entry.From, c.entry.Seed = old.Seq, old.Seed
	if old.State != store.Succeeded {
		if c.entry.Doubt = old.InDoubt(); c.entry.Doubt {
			d.Journal.Put(c.entry)
		}
		return false
	}
	inner := h.within(old.Seq)
	if old.Version != c.entry.Version || slices.ContainsFunc(inner, func(entry *store.Call) bool { return d.deniesNow(c.ctx, entry) }) {
		return false
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if slices.ContainsFunc(inner, func(entry *store.Call) bool { return h.used[entry.Seq] }) {
		return false
	}
	for _, entry := range inner {
		h.used[entry.Seq] = true
		d.tally.effect(entry)
	}
	c.entry.State, c.entry.Result, c.entry.Replayed = store.Succeeded, old.Result, true
	d.tally.count(c.entry.Tool, true)
	return true
}

// deniesNow reports whether today's policy refuses a call that a skill once made.
func (d *Door) deniesNow(ctx context.Context, entry *store.Call) bool {
	known := d.broker.view()
	if known.ByID(entry.Tool) == nil {
		// Its server may be starting.
		resume := d.Host.Pause()
		_ = d.broker.Await(ctx)
		resume()
		known = d.broker.view()
	}
	tool := known.ByID(entry.Tool)
	return tool != nil && d.broker.Policy.Decide(ctx, d.Scope, tool, entry.Arguments).Refuses()
}

// keyOf is the same for calls of one tool whose arguments mean the same.
func keyOf(entry *store.Call) string {
	sum := sha256.Sum256(canonical(entry.Arguments))
	return entry.Tool + "\x00" + string(sum[:])
}

// canonical writes JSON with sorted keys, one spelling of each string and of
// each number, and every digit kept.
func canonical(data json.RawMessage) []byte {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var value any
	if decoder.Decode(&value) != nil {
		return data
	}
	written, err := json.Marshal(respell(value))
	if err != nil {
		return data
	}
	return written
}

func respell(value any) any {
	switch value := value.(type) {
	case map[string]any:
		for key, member := range value {
			value[key] = respell(member)
		}
	case []any:
		for i, member := range value {
			value[i] = respell(member)
		}
	case json.Number:
		// Python writes 1.0 and 1e-07 where JavaScript writes 1 and 1e-7.
		if number, err := value.Float64(); err == nil && strings.ContainsAny(string(value), ".eE") {
			return json.Number(big.NewFloat(number).Text('f', -1))
		}
	}
	return value
}

func validOrEmpty(arguments json.RawMessage) json.RawMessage {
	if json.Valid(arguments) {
		return arguments
	}
	return json.RawMessage(`{}`)
}
