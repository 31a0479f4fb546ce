package broker

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/glovebox/glovebox/internal/run"
	"github.com/glovebox/glovebox/internal/store"
)

// MaxDepth is how deep skills may call skills. Each level is a process.
const MaxDepth = 4

// Visit is a call of one of Glovebox's own tools, which act for the run that calls them.
type Visit struct{ call *call }

type visitKey struct{}

// VisitOf returns the call that a Refiner's Call was given ctx for.
func VisitOf(ctx context.Context) Visit { return ctx.Value(visitKey{}).(Visit) }

// Terms returns the terms of the calling run.
func (v Visit) Terms() *Terms { return &v.call.caller.door.Terms }

// Broker returns the broker that the call came through.
func (v Visit) Broker() *Broker { return v.call.caller.door.broker }

// Language returns the language of the calling script.
func (v Visit) Language() run.Language { return v.call.caller.language }

// Version returns the version that Refine gave the call.
func (v Visit) Version() string { return v.call.entry.Version }

// Ask puts a wait to a person.
func (v Visit) Ask(ctx context.Context, wait run.Wait) (run.Decision, error) {
	d := v.call.caller.door
	// Nothing is out while it waits, so the run may leave its process.
	d.sending.Add(-1)
	defer d.sending.Add(1)
	d.Journal.Put(v.call.entry)
	settled, err := d.wait(ctx, v.call.entry.Seq, wait)
	return settled.Decision, err
}

// Child is a skill's script, to be run for its caller.
type Child struct {
	Code     string
	Language run.Language
	Context  json.RawMessage
	// Depth is 1 for a skill that the run's own script called.
	Depth  int
	Seed   string
	Clock  []run.Reading
	Caller run.Caller
}

// RunChild runs a script with the call's arguments as its context, and with its calls in the run's journal.
func (v Visit) RunChild(ctx context.Context, code string, language run.Language) (json.RawMessage, error) {
	c, parent, d := v.call, v.call.caller, v.call.caller.door
	if parent.depth >= MaxDepth {
		return nil, run.Errorf(run.Limit, "skills may call skills only %d deep", MaxDepth)
	}
	// A skill that is taken up again keeps its seed, in a recovery and in a run that resumes.
	if c.entry.Seed == "" {
		c.entry.Seed = run.NewSeed()
	}
	// A recovery must know the call for a skill, to start it again at once.
	d.Journal.Put(c.entry)
	return d.Host.RunChild(ctx, Child{
		Code: code, Language: language, Context: c.entry.Arguments, Depth: parent.depth + 1, Seed: c.entry.Seed,
		Clock: childClock(d.Past, c.entry), Caller: d.newCaller(c.entry.Seq, parent.depth+1, language),
	})
}

// childClock returns what a skill's script read from the clock, in the run that its call was inherited from and since.
func childClock(journal []store.Call, skill store.Call) []run.Reading {
	var inherited []run.Reading
	for _, entry := range journal {
		if entry.Seq == skill.From {
			inherited = entry.Clock
		}
	}
	return slices.Concat(inherited, Readings(journal, skill.Seq))
}
