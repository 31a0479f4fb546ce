package engine

import (
	"context"
	"errors"
	"time"

	"github.com/glovebox/glovebox/internal/audit"
	"github.com/glovebox/glovebox/internal/broker"
	"github.com/glovebox/glovebox/internal/run"
	"github.com/glovebox/glovebox/internal/store"
)

// Waits lists the waits that a tenant's people have to settle, oldest first.
func (e *Engine) Waits(ctx context.Context, tenant string) ([]store.Wait, error) {
	return e.store.OpenWaits(ctx, tenant)
}

// Settle records a person's decision, and the run goes on by itself. The id may
// also be a run's, for its oldest open wait. It gives store.ErrNotFound for a
// wait that the tenant does not have, and a *run.Error for one that is not open.
func (e *Engine) Settle(ctx context.Context, tenant, id string, decision run.Decision, origin store.Origin) (*store.Wait, error) {
	wait, err := e.FindWait(ctx, tenant, id)
	if err != nil {
		return nil, err
	}
	// The store may not know yet that the run has ended.
	if a := e.attempt(wait.RunID); a != nil {
		if record, _ := a.snapshot(); record.Status.Ended() {
			return nil, run.Errorf(run.Invalid, "wait %s is no longer open: its run has ended, with the status %s", wait.ID, record.Status)
		}
	}
	if wait.State == store.WaitOpen && !time.Now().Before(wait.Expires) {
		// No process has been there to see it expire. If this fails, the next look does it.
		_ = e.settle(ctx, wait, run.Decision{By: broker.Expiry}, store.Origin{})
		return nil, run.Errorf(run.Invalid, "wait %s has expired, which counts as a refusal (limits.waitExpiryMs)", wait.ID)
	}
	decision.ForRun = decision.ForRun && decision.Approved && wait.Kind == run.Approval
	return wait, e.settle(ctx, wait, decision, origin)
}

// FindWait reads a wait by its own id, or a run's oldest open one by the run's.
func (e *Engine) FindWait(ctx context.Context, tenant, id string) (*store.Wait, error) {
	wait, err := e.store.Wait(ctx, tenant, id)
	if !errors.Is(err, store.ErrNotFound) {
		return wait, err
	}
	record, err := e.store.Run(ctx, tenant, id)
	if err != nil {
		return nil, err
	}
	if record.Wait == nil {
		return nil, run.Errorf(run.Invalid, "run %s waits for nothing: its status is %s", record.ID, record.Status)
	}
	return e.store.Wait(ctx, tenant, record.Wait.ID)
}

func (e *Engine) settle(ctx context.Context, wait *store.Wait, decision run.Decision, origin store.Origin) error {
	outcome := "deny"
	switch {
	case decision.Approved && wait.Kind == run.Question:
		outcome = "answer"
	case decision.ForRun:
		outcome = "approve for the run"
	case decision.Approved:
		outcome = "approve"
	}
	trail := audit.Record{Event: audit.DecisionEvent, Tenant: wait.Tenant, Origin: origin, RunID: wait.RunID, Subject: wait.ID,
		Tools: []audit.Use{{Tool: wait.Tool, Decision: outcome, By: decision.By}}, Outcome: outcome}
	if err := e.store.Settle(ctx, wait, decision, trail.Encode()); err != nil {
		return err
	}
	if a := e.attempt(wait.RunID); a != nil {
		a.readWaits(ctx)
	} else {
		e.patrol.hurry()
	}
	return nil
}

// Cancel stops a run in whichever process has it, and does nothing to one that has ended.
func (e *Engine) Cancel(ctx context.Context, tenant, id string) error {
	if a := e.attempt(id); a != nil && a.tenant.name == tenant {
		a.cancel(errCancelled)
		// A run that is leaving this process, or may have moved unnoticed, is told through the store too.
		cause := context.Cause(a.ctx)
		leaving := errors.Is(cause, errParked) || errors.Is(cause, errStopping) || errors.Is(cause, store.ErrMoved)
		if record, _ := a.snapshot(); !a.journal.Stored() || !leaving && !record.Spec.Placed {
			return nil
		}
	}
	if _, err := e.store.Run(ctx, tenant, id); err != nil {
		return err
	}
	if err := e.store.AskToCancel(ctx, tenant, id); err != nil {
		return err
	}
	e.look(ctx)
	return nil
}
