package engine

import (
	"context"
	"slices"
	"time"

	"github.com/glovebox/glovebox/internal/run"
	"github.com/glovebox/glovebox/internal/store"
)

// parkAfter is how long a waiting run keeps its process. After that it is replayed when it can go on.
var parkAfter = 5 * time.Minute

// waits are an attempt's open waits. They are guarded by attempt.mu.
type waits struct {
	open []*openWait
	// frozen says that the run's guests and clock are stopped.
	frozen bool
	since  time.Time
	// ever says that the attempt has needed a person, and cutShort that it was stopped while it did.
	ever, cutShort bool
}

type openWait struct {
	store.Wait
	// stored is set once the store has the wait, so that it can be settled.
	stored  bool
	settled chan store.Wait
}

// shown returns the oldest open wait.
func (w *waits) shown() *run.Wait {
	for _, open := range w.open {
		if open.stored {
			return &open.Wait.Wait
		}
	}
	return nil
}

func approvedForRun(waits []store.Wait) map[string]string {
	var approved map[string]string
	for _, wait := range waits {
		if wait.Kind == run.Approval && wait.Decision.Approved && wait.Decision.ForRun {
			if approved == nil {
				approved = map[string]string{}
			}
			approved[wait.Tool] = wait.Decision.By
		}
	}
	return approved
}

// Wait implements broker.Host. While any wait is open, the run has no slot, and its guests and clock stand still.
func (a *attempt) Wait(ctx context.Context, seq int, wait run.Wait) (store.Wait, error) {
	open := a.open(seq, wait)
	if open.State == store.WaitSettled {
		return open.Wait, nil
	}
	// The person reads what led up to the question.
	a.mu.Lock()
	guests := slices.Clone(a.guests)
	a.mu.Unlock()
	for _, guest := range guests {
		guest.Flush()
	}
	err := a.Commit(ctx)
	if err == nil {
		a.mu.Lock()
		open.stored = true
		a.announce()
		a.mu.Unlock()
		// It may have been settled as soon as the store had it.
		a.readWaits(ctx)
		select {
		case settled := <-open.settled:
			return settled, nil
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.ctx.Err() != nil {
		a.waits.cutShort = true
	} else {
		a.close(open)
	}
	return store.Wait{}, err
}

// open returns the wait that an earlier attempt made for the same thing, or a new one.
func (a *attempt) open(seq int, wait run.Wait) *openWait {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.waits.ever = true
	open := &openWait{settled: make(chan store.Wait, 1)}
	if i := slices.IndexFunc(a.past.waits, func(old store.Wait) bool {
		return old.CallSeq == seq && old.Kind == wait.Kind && old.Prompt == wait.Prompt && (old.State == store.WaitOpen || old.State == store.WaitSettled)
	}); i >= 0 {
		open.Wait, a.past.waits[i].State = a.past.waits[i], store.WaitSpent
		if open.State == store.WaitSettled {
			if len(a.waits.open) == 0 {
				a.journal.GoOn()
			}
			return open
		}
	} else {
		wait.ID = run.NewID("w")
		now := time.Now()
		open.Wait = store.Wait{Wait: wait, RunID: a.audit.RunID, Tenant: a.tenant.name, CallSeq: seq, State: store.WaitOpen,
			Created: now, Expires: now.Add(time.Duration(a.setup.Limits.WaitExpiryMs) * time.Millisecond)}
		a.journal.Open(open.Wait)
	}
	a.waits.open = append(a.waits.open, open)
	a.place.giveUp()
	if !a.waits.frozen {
		a.waits.frozen, a.waits.since = true, time.Now()
		a.clock.pause()
		for _, guest := range a.guests {
			guest.Freeze()
		}
	}
	return open
}

// close takes a wait off the list, and after the last one queues the run for a slot. The caller holds mu.
func (a *attempt) close(open *openWait) {
	i := slices.Index(a.waits.open, open)
	if i < 0 {
		return
	}
	a.waits.open = slices.Delete(a.waits.open, i, i+1)
	a.announce()
	if len(a.waits.open) > 0 {
		return
	}
	a.journal.GoOn()
	go func() {
		if a.place.take(a.ctx) != nil {
			return
		}
		a.mu.Lock()
		defer a.mu.Unlock()
		if len(a.waits.open) > 0 {
			a.place.giveUp()
		} else if a.waits.frozen {
			a.waits.frozen = false
			a.clock.run()
			for _, guest := range a.guests {
				guest.Thaw()
			}
		}
	}()
}

// readWaits learns from the store which of the open waits have been settled, by whichever process.
func (a *attempt) readWaits(ctx context.Context) {
	stored, err := a.engine.store.WaitsOf(ctx, a.audit.RunID)
	if err != nil {
		return // The patrol looks again.
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, wait := range stored {
		i := slices.IndexFunc(a.waits.open, func(open *openWait) bool { return open.ID == wait.ID })
		if i >= 0 && wait.State == store.WaitSettled && a.ctx.Err() == nil {
			a.waits.open[i].settled <- wait
			a.close(a.waits.open[i])
		}
	}
}

func (a *attempt) waiting() bool { return a.openWaits() > 0 }

func (a *attempt) openWaits() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(a.waits.open)
}

// working reports whether stopping the attempt now would cut work short.
func (a *attempt) working() bool {
	a.mu.Lock()
	ended, waiting, door := a.record.Status.Ended(), a.waits.shown() != nil, a.door
	a.mu.Unlock()
	if waiting && door != nil {
		sending, _ := door.Sending()
		return sending
	}
	return !ended && !waiting
}

// park lets go of the process of a run that has waited long, or of any where
// too many wait, and reports whether it did.
func (a *attempt) park(crowded bool) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.waits.shown() == nil {
		return false
	}
	// These would need a person's leave to be replayed, or would lose their session's state.
	costly := a.door != nil && a.record.Spec.Writes || a.turn != nil && !a.turn.before.Faithful
	if !crowded && (costly || time.Since(a.waits.since) < parkAfter) {
		return false
	}
	if a.door != nil {
		// A call that is out would be left in doubt.
		if sending, asking := a.door.Sending(); sending || asking {
			return false
		}
	}
	a.cancel(errParked)
	return true
}
