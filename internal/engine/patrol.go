package engine

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/glovebox/glovebox/internal/audit"
	"github.com/glovebox/glovebox/internal/broker"
	"github.com/glovebox/glovebox/internal/run"
	"github.com/glovebox/glovebox/internal/store"
)

// patrolEvery is how soon a process learns what another has settled, cancelled or left behind.
const patrolEvery = 250 * time.Millisecond

// patrol is how processes that share a store hear of each other.
type patrol struct {
	// looking lets one look happen at a time.
	looking sync.Mutex
	overdue atomic.Pointer[map[string]int]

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
	// What the store had before it is read must be in the list, unless this process has lost it.
	held := map[string]*attempt{}
	// Waiting runs hold no slot, so only this bounds their processes. The oldest go first.
	waiting := map[*tenant]int{}
	for _, a := range e.allAttempts() {
		if a.journal.Stored() {
			held[a.audit.RunID] = a
		}
		if a.waiting() {
			waiting[a.tenant]++
		}
	}
	open, err := e.store.OpenRuns(ctx)
	if err != nil {
		return
	}
	if e.options.Placer != nil {
		e.patrol.countOverdue(open)
	}
	for _, o := range open {
		if a := held[o.ID]; a != nil && o.Mine && o.Attempt == a.journal.Attempt() {
			delete(held, o.ID)
			a.hear(ctx, o)
			if a.park(waiting[a.tenant] > a.setup.Limits.Sessions) {
				waiting[a.tenant]--
			}
		} else if !o.Mine && e.attempt(o.ID) == nil {
			if err := e.rescue(ctx, o); err != nil && !errors.Is(err, store.ErrMoved) && ctx.Err() == nil {
				e.log.Warn("cannot take up a run that another process left", "run_id", o.ID, "error", err)
			}
		}
	}
	for _, a := range held {
		a.cancel(store.ErrMoved)
	}
}

// hear tells an attempt what the store says of its run.
func (a *attempt) hear(ctx context.Context, o store.OpenRun) {
	switch open := a.openWaits(); {
	case o.CancelAsked:
		a.cancel(errCancelled)
	case open > 1 || open == 1 && o.Status == run.Running:
		a.readWaits(ctx)
	}
}

// rescue deals with a run that no living process owns.
func (e *Engine) rescue(ctx context.Context, o store.OpenRun) error {
	e.mu.Lock()
	mayAdopt := !e.draining && (e.parked[o.ID] || e.options.Serves && o.Config == e.identity())
	e.mu.Unlock()
	switch {
	case o.CancelAsked:
		return e.bury(ctx, o, run.Cancelled, nil)
	case !o.Revivable:
		return e.bury(ctx, o, run.Failed, interrupted())
	case o.Status == run.Waiting:
		return e.disown(ctx, o)
	case o.Durable && e.options.Placer != nil:
		return e.remind(ctx, o)
	case mayAdopt:
		_, err := e.adopt(ctx, o.ID, o.Attempt)
		return err
	}
	return nil
}

// disown takes a waiting run from its owner. With none on record, it is passed over until it is settled.
func (e *Engine) disown(ctx context.Context, o store.OpenRun) error {
	journal, err := e.store.Claim(ctx, o.ID, o.Attempt)
	if err != nil {
		return err
	}
	journal.Release()
	return journal.Commit(ctx)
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
	journal.End(*record, nil, func(bool) {})
	if err = journal.Commit(ctx); err == nil && o.Durable && e.options.Placer != nil {
		// The Placer learns that the run has ended by trying it.
		e.place(o.ID, true, func() {})
	}
	return err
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
