package engine

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/glovebox/glovebox/internal/audit"
	"github.com/glovebox/glovebox/internal/broker"
	"github.com/glovebox/glovebox/internal/compact"
	"github.com/glovebox/glovebox/internal/run"
	"github.com/glovebox/glovebox/internal/sandbox"
	"github.com/glovebox/glovebox/internal/store"
)

func interrupted() *run.Error {
	return run.Errorf(run.Interrupted, "the server stopped before the script ended").
		WithHint("Resume the run to go on without repeating its calls. A run with durable: true goes on by itself.")
}

// finish records the run's end, or leaves the run for another attempt. cause is why the attempt was stopped, if it was.
func (a *attempt) finish(outcome sandbox.Outcome, summary broker.Summary, cause error) {
	defer close(a.over)
	if outcome.Error == nil && (errors.Is(cause, errCancelled) || errors.Is(cause, errStopping)) {
		// The script ended by itself first.
		cause = nil
	}
	a.mu.Lock()
	record, waited := a.record, a.waits.cutShort
	record.Stdout, record.Stderr = a.output[0].String(), a.output[1].String()
	a.mu.Unlock()
	switch {
	case errors.Is(cause, store.ErrMoved):
		a.letGo(false)
		return
	case errors.Is(cause, errParked), errors.Is(cause, errStopping) && (record.Spec.Durable || waited):
		a.journal.Release()
		_ = a.commitLast() // What fails is tried again behind.
		a.letGo(true)
		return
	}

	record.Status, record.Error = verdict(outcome.Error, cause)
	if record.Status == run.OK {
		record.Value, record.Images = outcome.Value, outcome.Images
	}
	record.Began, record.DurationMs = outcome.Began, milliseconds(a.clock.elapsed())
	record.CPUMs, record.MemoryMB = milliseconds(outcome.CPU), math.Round(float64(outcome.MemoryBytes)/(1<<20)*10)/10
	summary.Clock = slices.Concat(summary.Clock, outcome.Clock)
	if record.Error != nil && record.Error.Kind == run.Internal {
		a.engine.log.ErrorContext(a.ctx, "a run failed", "run_id", record.ID, "error", record.Error, "cause", record.Error.Cause)
	}
	conclude(&record, a.journal, a.audit, summary, a.setup.Limits.OutputTokens)
	if record.Status != run.OK && len(record.Effects) == 0 && slices.ContainsFunc(a.past.calls, func(call store.Call) bool { return call.Inherited }) {
		// Nothing else would say that a script sent afresh repeats the earlier run's calls.
		record.Notes = append(record.Notes, fmt.Sprintf("This run has taken over the calls of %s. To go on without repeating them, resume %s.", record.Spec.Resume, record.ID))
	}
	defer a.engine.options.Monitor.RunEnded(a.ctx, record.Tenant, &record.Run, record.Spec.Language, record.TokensSaved)
	a.engine.unpruned.Add(int64(weigh(&record) + summary.Bytes))
	var session *store.Session
	if a.turn != nil {
		session = a.turn.after
	}
	written := func(kept bool) {
		if session != nil {
			a.turn.recorded.Store(kept)
		}
		a.engine.forget(a, &record, kept)
	}
	ended := func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.record = record
		a.announce()
	}
	// A session's next run, in any process, must find the state that the reply speaks of.
	if !record.Spec.Durable && session == nil {
		// The reply does not wait for the store: until that has it, readers find the run here.
		ended()
		a.journal.End(record, session, written)
		return
	}
	a.journal.End(record, session, written)
	if err := a.commitLast(); errors.Is(err, store.ErrMoved) {
		a.letGo(false)
		return
	}
	ended()
}

// commitLast writes the journal of an attempt whose context has ended. What fails is tried again behind.
func (a *attempt) commitLast() error {
	ctx, cancel := context.WithTimeout(context.Background(), storeWithin)
	defer cancel()
	return a.journal.Commit(ctx)
}

// verdict gives a run's status and error, from the script's own error and from why it was stopped.
func verdict(failure *run.Error, cause error) (run.Status, *run.Error) {
	switch {
	case errors.Is(cause, errCancelled):
		return run.Cancelled, nil
	case errors.Is(cause, errStopping):
		return run.Failed, interrupted()
	case cause != nil:
		stopped := *run.AsError(cause)
		if failure != nil {
			stopped.Line, stopped.Trace = failure.Line, failure.Trace
		}
		return run.Failed, &stopped
	case failure != nil:
		return run.Failed, failure
	}
	return run.OK, nil
}

// conclude adds what a run's calls came to, and gives the audit trail its record.
func conclude(record *store.Record, journal *store.Journal, trail audit.Record, summary broker.Summary, outputTokens int) {
	record.Ended = time.Now()
	record.Calls, record.Called, record.Effects = summary.Calls, summary.Called, summary.Effects
	record.Notes = slices.Concat(record.Notes, summary.Notes)
	record.Trace.Sequence, record.Trace.Clock = summary.Sequence, summary.Clock
	if summary.ResultTokens > 0 {
		shown := compact.Estimate(record.Value) + compact.Estimate([]byte(record.Stdout))
		record.TokensSaved = max(0, summary.ResultTokens-min(shown, max(outputTokens, record.Spec.MaxTokens)))
	}
	trail.Event, trail.Tools, trail.Outcome = audit.RunEvent, summary.Uses, string(record.Status)
	if record.Error != nil {
		trail.Outcome += ": " + string(record.Error.Kind)
	}
	journal.Audit(trail.Encode())
}

// letGo sends those who follow the run to the store.
func (a *attempt) letGo(parked bool) {
	e := a.engine
	e.mu.Lock()
	if id := a.audit.RunID; e.attempts[id] == a {
		delete(e.attempts, id)
		if parked && !e.options.Serves {
			e.parked[id] = true
		}
	}
	e.mu.Unlock()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.announce()
}

// forget drops an attempt whose end the store has kept, or has refused.
func (e *Engine) forget(a *attempt, record *store.Record, kept bool) {
	if record.Spec.Task != "" {
		a.tenant.memory.Stale()
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.attempts[record.ID] == a {
		delete(e.attempts, record.ID)
	}
	if kept && !e.Config().History.KeepData {
		e.recent.add(record)
	}
}

// recentBytes bounds the runs that are kept in memory alone.
const recentBytes = 64 << 20

// recent holds the last runs whole where the store drops their data, so that
// get_result still reaches what a reply left out. It is guarded by Engine.mu.
type recent struct {
	byID  map[string]*store.Record
	order []*store.Record
	bytes int
}

func weigh(r *store.Record) int {
	const overhead = 2 << 10
	size := overhead + len(r.Value) + len(r.Stdout) + len(r.Stderr) + len(r.Spec.Code) + len(r.Spec.Context)
	for _, image := range r.Images {
		size += len(image.Data)
	}
	return size
}

func (r *recent) add(record *store.Record) {
	if r.byID == nil {
		r.byID = map[string]*store.Record{}
	}
	r.byID[record.ID], r.order, r.bytes = record, append(r.order, record), r.bytes+weigh(record)
	for len(r.order) > 1 && r.bytes > recentBytes {
		r.bytes -= weigh(r.order[0])
		delete(r.byID, r.order[0].ID)
		r.order[0], r.order = nil, r.order[1:]
	}
}
