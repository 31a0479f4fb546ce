package engine

import (
	"context"
	"errors"
	"time"

	"github.com/glovebox/glovebox/internal/run"
	"github.com/glovebox/glovebox/internal/store"
)

const (
	// placeEvery is how soon the Placer is reminded of a run that no node has taken, by all nodes together.
	// The pause doubles up to maxDoublings times, or a backlog would bury a Placer that is slow already.
	placeEvery, maxDoublings = 3 * time.Second, 4
	// A node has up to maxPlacings requests out, and is patient with each: one that is given up is work lost to a slow Placer.
	maxPlacings, placeWithin = 8, 15 * time.Second
	// cutOffAfter is how long a node that cannot use the store keeps its runs from the others, who perhaps can.
	cutOffAfter = 10 * time.Second
)

var (
	// ErrNoPlacer is in the chain of the error that refuses a durable run while the Placer is away.
	ErrNoPlacer = errors.New("durable runs cannot start, as Temporal does not answer")
	// ErrTended says that another process has the run, and is well.
	ErrTended = errors.New("another process has the run")
)

// placing says why a tenant may not hand the cluster another run now.
func (t *tenant) placing() error {
	e := t.engine
	// Such runs are in no node's queue, so nothing else bounds them.
	if overdue := e.patrol.overdue.Load(); overdue != nil && (*overdue)[t.name] > t.setup.Load().Limits.QueuedRuns && e.options.Placer.Away() == nil {
		return busy(placeEvery, "%d durable runs are queued for a node (limits.queuedRuns)", (*overdue)[t.name])
	}
	if err := e.options.Placer.Away(); err != nil {
		return &run.Error{Kind: run.Busy, Message: ErrNoPlacer.Error(), Hint: "Try again shortly, or leave out durable.",
			Cause: errors.Join(ErrNoPlacer, RetryAfter(placeEvery), err)}
	}
	return nil
}

// place asks for a node for a stored run, in the background, and then calls done. If it fails, a patrol asks again.
func (e *Engine) place(id string, wake bool, done func()) {
	go func() {
		defer done()
		e.placings <- struct{}{}
		defer func() { <-e.placings }()
		if e.options.Placer.Away() != nil {
			return
		}
		ctx, cancel := context.WithTimeout(e.ctx, placeWithin)
		defer cancel()
		if err := e.options.Placer.Place(ctx, id, wake); err != nil && e.ctx.Err() == nil {
			e.log.Warn("cannot place a run yet", "run_id", id, "error", err)
		}
	}()
}

// countOverdue notes, by tenant, the runs that the Placer was reminded of and no node has taken.
func (p *patrol) countOverdue(open []store.OpenRun) {
	overdue := map[string]int{}
	for _, o := range open {
		if o.Owner == "" && o.Reminders > 0 {
			overdue[o.Tenant]++
		}
	}
	p.overdue.Store(&overdue)
}

// remind places a run that can go on and has no living owner, unless some node has just done so.
func (e *Engine) remind(ctx context.Context, o store.OpenRun) error {
	// A time in the future is from a node whose clock is wrong, and must not hold the run up.
	if time.Since(o.Placed).Abs() < placeEvery<<min(o.Reminders, maxDoublings) || len(e.placings) == maxPlacings || e.options.Placer.Away() != nil {
		return nil
	}
	first, err := e.store.MarkPlaced(ctx, o)
	if first {
		// The Placer has put aside no run that was never claimed, unless by a rare race with a command.
		e.place(o.ID, o.Attempt > 1 || o.Reminders >= maxDoublings, func() {})
	}
	return err
}

// Attempt sees to a run that the Placer gave this node. It returns when the run
// has ended, or waits for a person in no process. After an error it is to be
// tried again, on any node. The end of ctx ends only the watch: a run that was
// cut short whenever the Placer is away would have its calls in doubt, and the store fences it anyway.
func (e *Engine) Attempt(ctx context.Context, id string) (ended bool, err error) {
	a := e.attempt(id)
	if a == nil {
		if a, ended, err = e.takeOver(ctx, id); a == nil {
			return ended, err
		}
	}
	if err := e.watch(ctx, a); err != nil {
		return false, err
	}
	record, _ := a.snapshot()
	switch cause := context.Cause(a.ctx); {
	case record.Status.Ended():
		return true, nil
	case errors.Is(cause, errParked):
		return false, nil
	case errors.Is(cause, errStopping):
		return false, ErrDraining
	}
	return false, store.ErrMoved
}

// watch waits for an attempt to let go of its run, or for this node to be cut off from the store.
// If the whole cluster was, the run stays here all the same, as no node takes one from an owner that is heard from again.
func (e *Engine) watch(ctx context.Context, a *attempt) error {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for well := time.Now(); ; {
		select {
		case <-a.over:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-ticker.C:
		}
		if err := e.store.Failing(); err == nil {
			well = time.Now()
		} else if time.Since(well) > cutOffAfter {
			return err
		}
	}
}

// takeOver starts an attempt, unless the run has no use for one here.
func (e *Engine) takeOver(ctx context.Context, id string) (a *attempt, ended bool, err error) {
	if e.Draining() {
		return nil, false, ErrDraining
	}
	o, tended, err := e.store.Standing(ctx, id)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return nil, true, nil
	case err != nil:
		return nil, false, err
	case tended:
		return nil, false, ErrTended
	case o.Status == run.Waiting && !o.CancelAsked:
		if o.Owner != "" {
			err = e.disown(ctx, o)
		}
		return nil, false, err
	case o.Mine:
		// The last words of this node's earlier attempt go first, or the new one would fence them out.
		if err := e.store.Flush(ctx); err != nil {
			return nil, false, err
		}
	}
	a, err = e.adopt(ctx, id, o.Attempt)
	return a, false, err
}
