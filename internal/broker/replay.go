package broker

import (
	"cmp"
	"slices"
	"time"

	"github.com/glovebox/glovebox/internal/policy"
	"github.com/glovebox/glovebox/internal/run"
	"github.com/glovebox/glovebox/internal/store"
)

// strayGrace is how long a replay may stand still, beyond what the first
// attempt needed at that point, before it counts as having strayed.
const strayGrace = 2 * time.Second

// replay answers a script that runs again from the journal of its earlier
// attempts. It gives outcomes in their recorded order, and lets no call out
// until the journal has run out, so that a script which takes another path
// cannot repeat an effect under other arguments. It is guarded by Door.mu.
type replay struct {
	// unmatched are the entries that the script has yet to ask for.
	unmatched map[spelling][]*store.Call
	// outcomes are the entries still to be given, in order, and ready the calls that wait for them.
	outcomes []*store.Call
	ready    map[int]*call
	// doubts are the unmatched entries that were sent and have no outcome.
	doubts map[int]*store.Call
	// held are the calls that the journal cannot answer.
	held []*call
	// reached is how far on the first attempt's clock the replay has come.
	reached float64
	// loose is set once a person has let a run that strayed go on, and asking while they decide.
	loose, asking bool
	// stop ends the watch for a standstill, if one is on.
	stop func()
}

type spelling struct {
	parent int
	said   string
}

// newReplay returns nil if there is nothing to replay and calls may be made.
func newReplay(past []store.Call, sealed bool) *replay {
	if len(past) == 0 && !sealed {
		return nil
	}
	r := &replay{unmatched: map[spelling][]*store.Call{}, ready: map[int]*call{}, doubts: map[int]*store.Call{}}
	// A skill that has an outcome is not run again, so its calls are not made.
	over := map[int]bool{}
	for i := range past {
		entry := &past[i]
		over[entry.Seq] = over[entry.Parent] || entry.Order > 0
		if entry.Inherited || over[entry.Parent] {
			continue
		}
		said := spelling{entry.Parent, entry.Said}
		r.unmatched[said] = append(r.unmatched[said], entry)
		if entry.Order > 0 {
			r.outcomes = append(r.outcomes, entry)
		} else if entry.InDoubt() {
			r.doubts[entry.Seq] = entry
		}
	}
	slices.SortFunc(r.outcomes, func(a, b *store.Call) int { return cmp.Compare(a.Order, b.Order) })
	return r
}

// match returns the entry of an earlier attempt that a call repeats, if any.
func (r *replay) match(entry store.Call) *store.Call {
	if r == nil {
		return nil
	}
	said := spelling{entry.Parent, entry.Said}
	queue := r.unmatched[said]
	if len(queue) == 0 {
		return nil
	}
	r.unmatched[said] = queue[1:]
	delete(r.doubts, queue[0].Seq)
	r.reached = max(r.reached, queue[0].AtMs)
	r.stopWatching()
	return queue[0]
}

func (r *replay) stopWatching() {
	if r != nil && r.stop != nil {
		r.stop()
		r.stop = nil
	}
}

// missing returns an entry that the script must ask for before any call may go out.
func (r *replay) missing() *store.Call {
	if r.loose {
		return nil
	}
	if len(r.outcomes) > 0 {
		return r.outcomes[0]
	}
	for _, entry := range r.doubts {
		return entry
	}
	return nil
}

// hold takes a call that the replay answers or keeps back, and reports false for one that is to be made now.
func (d *Door) hold(c *call) bool {
	r, held := d.replay, true
	switch {
	case c.entry.Order > 0:
		r.ready[c.entry.Seq] = c
	case d.Journal != nil && (c.entry.Version != "" || r.missing() == nil):
		held = false
	default:
		r.held = append(r.held, c)
	}
	d.advance()
	return held
}

// advance gives out every outcome whose turn has come, and then lets the held calls go or watches for a standstill.
func (d *Door) advance() {
	r := d.replay
	for len(r.outcomes) > 0 && r.ready[r.outcomes[0].Seq] != nil {
		d.giveAgain(r.ready[r.outcomes[0].Seq])
		r.outcomes = r.outcomes[1:]
	}
	if r.loose {
		for _, c := range r.ready {
			d.giveAgain(c)
		}
	}
	missing := r.missing()
	if missing == nil && d.Journal != nil {
		d.release(d.make)
	} else if missing != nil && len(r.held)+len(r.ready) > 0 && r.stop == nil && !r.asking {
		d.watch(missing)
	}
}

func (d *Door) giveAgain(c *call) {
	delete(d.replay.ready, c.entry.Seq)
	answer, _ := answerOf(&c.entry, c.Raw)
	d.tally.count(c.entry.Tool, true)
	d.tally.outcome(&c.entry, answer.Value)
	if c.entry.Failure == nil || c.entry.Failure.Kind != run.Denied {
		d.tally.note(c.entry.Tool, policy.Allow, "journal")
	} else {
		d.tally.note(c.entry.Tool, policy.Deny, "journal")
	}
	c.reply(answer)
}

// release has each held call take its place among those in flight, and then do something.
func (d *Door) release(do func(*call)) {
	d.replay.stopWatching()
	for _, c := range d.replay.held {
		d.working.Go(func() {
			select {
			case c.caller.inFlight <- struct{}{}:
				do(c)
				<-c.caller.inFlight
			case <-c.ctx.Done():
			}
		})
	}
	d.replay.held = nil
}

// watch gives the script as long to ask for an entry as its first attempt took, and some more.
func (d *Door) watch(missing *store.Call) {
	r := d.replay
	needed := time.Duration(max(missing.AtMs-r.reached, 0) * float64(time.Millisecond))
	resume, stopped := d.Host.Pause(), false
	timer := time.AfterFunc(needed*3/2+strayGrace, func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		if !stopped {
			r.stopWatching()
			d.stray()
		}
	})
	r.stop = func() {
		stopped = true
		timer.Stop()
		resume()
	}
}

// stray asks a person whether a run that no longer follows its journal may go on.
func (d *Door) stray() {
	r := d.replay
	if d.Journal == nil {
		d.Host.Abort(run.Errorf(run.Interrupted, "the script did not repeat its calls"))
		return
	}
	var first *call
	for _, c := range r.ready {
		first = c
	}
	if len(r.held) > 0 {
		first = r.held[0]
	}
	wait := run.Wait{Kind: run.Uncertain, Tool: first.entry.Tool, Arguments: validOrEmpty(first.Arguments),
		Prompt: "This run was started again and has not made the same calls as before, so going on may repeat an effect. Go on?"}
	r.asking = true
	d.working.Go(func() {
		settled, err := d.Host.Wait(first.ctx, 0, wait)
		d.mu.Lock()
		defer d.mu.Unlock()
		if r.asking = false; err != nil || d.closed {
			return
		}
		d.Journal.Spend(settled.ID)
		refusal := Refusal(settled.Decision, "going on with a run that did not repeat its calls")
		switch r.loose = settled.Decision.Approved; {
		case r.loose:
			d.advance()
		case len(r.held) == 0:
			d.Host.Abort(refusal)
		default:
			d.release(func(c *call) { d.fail(c, refusal) })
		}
	})
}

// Strayed reports whether the script ended without asking for all that its earlier attempts did.
func (d *Door) Strayed() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.replay != nil && d.replay.missing() != nil
}

// Readings returns what the script that made the calls under parent read from the clock.
func Readings(past []store.Call, parent int) []run.Reading {
	var readings []run.Reading
	for _, entry := range past {
		if entry.Parent == parent && !entry.Inherited {
			readings = append(readings, entry.Clock...)
		}
	}
	return readings
}
