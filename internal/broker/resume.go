package broker

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"math/big"
	"strings"

	"github.com/glovebox/glovebox/internal/store"
)

// Bequeath returns what a run that resumes an ended one inherits from its
// journal: the successes, the calls in doubt, and the skills that did not
// finish. A plain failure is left out, so that the call is made again, and so
// that a loop which retried it does not repeat the try that worked.
func Bequeath(journal []store.Call) []store.Call {
	matched, within := map[int]bool{}, map[int]bool{}
	for _, entry := range journal {
		matched[entry.From] = true
		within[entry.Seq] = within[entry.Parent] || entry.State == store.Succeeded
	}
	var heirlooms []store.Call
	// What the run itself did came first, and then what it never got to.
	for _, inherited := range []bool{false, true} {
		for _, entry := range journal {
			unfinished := entry.Version != "" && entry.State != store.Succeeded
			if entry.Inherited != inherited || matched[entry.Seq] || within[entry.Parent] ||
				entry.State != store.Succeeded && !entry.InDoubt() && !unfinished {
				continue
			}
			if !inherited {
				entry.Clock = nil
			}
			if unfinished && !inherited {
				entry.Clock = childClock(journal, entry)
			}
			entry.Seq, entry.Inherited = len(heirlooms)+1, true
			entry.Parent, entry.Order, entry.From, entry.Replayed, entry.Said = 0, 0, 0, false, ""
			heirlooms = append(heirlooms, entry)
		}
	}
	return heirlooms
}

// inheritance indexes the inherited entries that no call has matched yet.
func inheritance(past []store.Call) map[string][]*store.Call {
	if len(past) == 0 {
		return nil
	}
	matched, byKey := map[int]bool{}, map[string][]*store.Call{}
	for _, entry := range past {
		matched[entry.From] = true
	}
	for i, entry := range past {
		if entry.Inherited && !matched[entry.Seq] {
			key := keyOf(&entry)
			byKey[key] = append(byKey[key], &past[i])
		}
	}
	return byKey
}

// inherit matches a call to the next inherited entry with its key, and reports whether that answers it.
func (d *Door) inherit(c *call) bool {
	if d.inherited == nil || c.entry.From != 0 || c.entry.InDoubt() {
		return false
	}
	key := keyOf(&c.entry)
	d.mu.Lock()
	defer d.mu.Unlock()
	queue := d.inherited[key]
	if len(queue) == 0 {
		return false
	}
	old := queue[0]
	d.inherited[key], c.entry.From = queue[1:], old.Seq
	if old.State != store.Succeeded {
		c.entry.Seed = old.Seed
		if c.entry.Doubt = old.InDoubt(); c.entry.Doubt {
			d.Journal.Put(c.entry)
		}
		return false
	}
	c.entry.State, c.entry.Result, c.entry.Replayed = store.Succeeded, old.Result, true
	d.tally.count(c.entry.Tool, true)
	return true
}

// keyOf is the same for calls of one tool whose arguments mean the same.
func keyOf(entry *store.Call) string {
	sum := sha256.Sum256(canonical(entry.Arguments))
	return entry.Tool + "\x00" + entry.Version + "\x00" + string(sum[:])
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
