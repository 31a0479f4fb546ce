package engine

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/glovebox/glovebox/internal/audit"
	"github.com/glovebox/glovebox/internal/broker"
	"github.com/glovebox/glovebox/internal/run"
	"github.com/glovebox/glovebox/internal/store"
)

const (
	// patrolEvery is how soon a process learns what another has settled, cancelled or left behind.
	patrolEvery = 250 * time.Millisecond
	// placeEvery is how often the Placer is reminded of a run that no node has taken.
	placeEvery = 3 * time.Second
)

// patrol is how processes that share a store hear of each other.
type patrol struct {
	// looking lets one look happen at a time, and guards placed.
	looking sync.Mutex
	placed  map[string]time.Time

	once   sync.Once
	urgent chan struct{}
}

func (p *patrol) signal() chan struct{} {
	p.once.Do(func() { p.urgent = make(chan struct{}, 1) })
	return p.urgent
}

func (p *patrol) hurry() {
	select {
	case p.signal() <- struct{}{}:
	default:
	}
}

func (e *Engine) keepPatrolling() {
	ticker := time.NewTicker(patrolEvery)
	defer ticker.Stop()
	for {
		select {
		case <-e.ctx.Done():
			return
		case <-ticker.C:
		case <-e.patrol.signal():
		}
		e.look(e.ctx)
	}
}

// look acts on what has happened to the runs that have not ended. Whatever fails is met again by the next look.
func (e *Engine) look(ctx context.Context) {
	e.patrol.looking.Lock()
	defer e.patrol.looking.Unlock()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeWithin)
	defer cancel()
	defer context.AfterFunc(e.ctx, cancel)()

	expired, _ := e.store.ExpiredWaits(ctx)
	for _, wait := range expired {
		_ = e.settle(ctx, &wait, run.Decision{By: broker.Expiry}, store.Origin{})
	}
	open, err := e.store.OpenRuns(ctx)
	if err != nil {
		return
	}
	placed := e.patrol.placed
	e.patrol.placed = map[string]time.Time{}
	// Waiting runs hold no slot, so only this bounds their processes. The oldest go first.
	waiting := map[*tenant]int{}
	for _, a := range e.allAttempts() {
		if a.waiting() {
			waiting[a.tenant]++
		}
	}
	for _, o := range open {
		if a := e.attempt(o.ID); a != nil {
			a.hear(ctx, o)
			if a.park(waiting[a.tenant] > a.setup.Limits.Sessions) {
				waiting[a.tenant]--
			}
		} else if o.Orphan {
			if err := e.rescue(ctx, o, placed[o.ID]); err != nil && !errors.Is(err, store.ErrMoved) && ctx.Err() == nil {
				e.log.Warn("cannot take up a run that another process left", "run_id", o.ID, "error", err)
			}
		}
	}
}

// hear tells an attempt what the store says of its run.
func (a *attempt) hear(ctx context.Context, o store.OpenRun) {
	switch open := a.openWaits(); {
	case o.Attempt > a.journal.Attempt():
		a.cancel(store.ErrMoved)
	case o.CancelAsked:
		a.cancel(errCancelled)
	case open > 1 || open == 1 && o.Status == run.Running:
		a.readWaits(ctx)
	}
}

// rescue deals with a run that no living process owns.
func (e *Engine) rescue(ctx context.Context, o store.OpenRun, placed time.Time) error {
	e.mu.Lock()
	mayAdopt := !e.draining && (e.parked[o.ID] || e.options.Serves && o.Config == e.identity())
	e.mu.Unlock()
	switch {
	case o.CancelAsked:
		return e.bury(ctx, o, run.Cancelled, nil)
	case !o.Revivable:
		return e.bury(ctx, o, run.Failed, interrupted())
	case o.Status == run.Waiting:
		// With no owner on record, it is passed over until it is settled.
		journal, err := e.store.Claim(ctx, o.ID, o.Attempt)
		if err == nil {
			journal.Release()
			err = journal.Commit(ctx)
		}
		return err
	case o.Durable && e.options.Placer != nil:
		if time.Since(placed) > placeEvery {
			placed = time.Now()
			e.background.Go(func() { e.place(e.ctx, o.ID) })
		}
		e.patrol.placed[o.ID] = placed
	case mayAdopt:
		_, err := e.adopt(ctx, o.ID, o.Attempt)
		return err
	}
	return nil
}

// place asks for a node for a stored run. If that fails, the patrol asks again.
func (e *Engine) place(ctx context.Context, id string) {
	ctx, cancel := context.WithTimeout(ctx, placeEvery)
	defer cancel()
	if err := e.options.Placer.Place(ctx, id); err != nil && e.ctx.Err() == nil {
		e.log.WarnContext(ctx, "cannot place a run yet", "run_id", id, "error", err)
	}
}

// claim takes a run over, and reads what its earlier attempts left.
func (e *Engine) claim(ctx context.Context, id string, attempt int) (*store.Record, *store.Journal, past, error) {
	var left past
	journal, err := e.store.Claim(ctx, id, attempt)
	if err != nil {
		return nil, nil, left, err
	}
	record, err := e.store.Run(ctx, journal.Tenant(), id)
	if err == nil {
		left.calls, err = e.store.Calls(ctx, id)
	}
	if err == nil {
		left.waits, err = e.store.WaitsOf(ctx, id)
	}
	if err != nil {
		journal.Release()
		return nil, nil, left, err
	}
	left.executed = !record.Spec.Placed || journal.Attempt() > 2
	return record, journal, left, nil
}

// bury ends a run that nobody will go on with.
func (e *Engine) bury(ctx context.Context, o store.OpenRun, status run.Status, failure *run.Error) error {
	record, journal, left, err := e.claim(ctx, o.ID, o.Attempt)
	if err != nil {
		return err
	}
	record.Status, record.Error, record.Wait, record.Began = status, failure, nil, left.executed
	conclude(record, journal, audit.OfRun(record), broker.Summarize(left.calls), 0)
	e.options.Monitor.RunEnded(ctx, record.Tenant, &record.Run, record.Spec.Language, 0)
	journal.End(*record, nil, func() {})
	return journal.Commit(ctx)
}

// adopt starts a new attempt at a stored run.
func (e *Engine) adopt(ctx context.Context, id string, attempt int) (*attempt, error) {
	record, journal, left, err := e.claim(ctx, id, attempt)
	if err != nil {
		return nil, err
	}
	record.Status, record.Wait, record.Stdout, record.Stderr = run.Running, nil, "", ""
	t := e.tenant(record.Tenant)
	t.gate.readmit()
	a := e.launch(context.Background(), t, *record, journal, left)
	if record.CancelAsked {
		a.cancel(errCancelled)
	}
	return a, nil
}

// Attempt executes a run that the Placer gave this node, whoever had it before.
// It returns when the run has ended, or when it has not and this node has let go
// of it: because it waits for a person, or because ctx ended or the node drains.
func (e *Engine) Attempt(ctx context.Context, id string) (ended bool, err error) {
	if e.Draining() {
		return false, ErrDraining
	}
	a := e.attempt(id)
	if a == nil || a.ctx.Err() != nil {
		if a, err = e.adopt(ctx, id, store.AnyAttempt); errors.Is(err, store.ErrMoved) {
			return true, nil
		} else if err != nil {
			return false, err
		}
	}
	defer context.AfterFunc(ctx, func() { a.cancel(errStopping) })()
	<-a.over
	record, _ := a.snapshot()
	if cause := context.Cause(a.ctx); !record.Status.Ended() && !errors.Is(cause, errParked) {
		return false, cause
	}
	return record.Status.Ended(), nil
}
