package engine

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/glovebox/glovebox/internal/run"
	"github.com/glovebox/glovebox/internal/sandbox"
	"github.com/glovebox/glovebox/internal/store"
)

// turnEvery is how often a run asks for the turn of a session that another process has.
const turnEvery = 50 * time.Millisecond

// turn is one run's hold on its session.
type turn struct {
	attempt *attempt
	session *session
	// before is the session as the run found it, and after as it leaves it, or nil for unchanged.
	before store.Session
	after  *store.Session
}

// takeTurn waits until no other run, in any process, has the session.
func (a *attempt) takeTurn() (*turn, error) {
	spec := &a.record.Spec
	t := &turn{attempt: a, session: a.tenant.sessions.join(spec.SessionName + string(spec.Language))}
	select {
	case t.session.turn <- struct{}{}:
	case <-a.ctx.Done():
		a.tenant.sessions.part(t.session, a.setup.Limits)
		return nil, context.Cause(a.ctx)
	}
	first := store.Session{Tenant: a.tenant.name, Name: spec.SessionName, Language: spec.Language, Rights: rightsOf(spec)}
	// This also writes the end of the run that had the turn here.
	err := a.Commit(a.ctx)
	for err == nil {
		var stored *store.Session
		if stored, err = a.engine.store.TakeTurn(a.ctx, first, a.audit.RunID); err == nil {
			if t.before = *stored; slices.Equal(stored.Rights, first.Rights) {
				return t, nil
			}
			err = otherRights(spec, stored.Rights)
		} else if errors.Is(err, store.ErrTaken) || errors.Is(err, store.ErrUnavailable) && spec.Durable {
			select {
			case <-time.After(turnEvery):
			case <-a.ctx.Done():
			}
			err = context.Cause(a.ctx)
		}
	}
	t.leave()
	return nil, err
}

func (t *turn) leave() {
	<-t.session.turn
	t.attempt.tenant.sessions.part(t.session, t.attempt.setup.Limits)
}

// execute runs the script in the session's process, which it first makes again if need be.
func (t *turn) execute(script sandbox.Script) sandbox.Outcome {
	a, s, state := t.attempt, t.session, t.before
	if s.guest != nil && s.guest.Alive() && s.id == state.ID && s.turns == state.Turns && s.pool == a.setup.guests && reflect.DeepEqual(s.rights, a.rights) {
		s.guest.Thaw()
	} else if err := t.restore(&state); err != nil {
		s.dropGuest()
		return sandbox.Outcome{Error: run.AsError(err)}
	}
	outcome := a.timed(s.guest, script)
	cause := context.Cause(a.ctx)
	switch {
	case errors.Is(cause, errParked), errors.Is(cause, errStopping), errors.Is(cause, store.ErrMoved):
		// The next attempt, or the next run, starts from the state before this one.
		s.dropGuest()
	case !s.guest.Alive():
		s.dropGuest()
		a.note("The session's process ended. Its next run starts from the state before this one, if that can be rebuilt.")
	default:
		s.guest.Freeze()
		if outcome.Began {
			// Nobody can say where a script that was stopped had got to.
			state.Turns, state.Counts, state.Faithful = state.Turns+1, true, state.Faithful && cause == nil && !a.record.Spec.Writes
		}
		s.id, s.turns = state.ID, state.Turns
	}
	t.after = &state
	return outcome
}

// restore gives the session a new process with its state or, where that cannot be done faithfully, with none.
func (t *turn) restore(state *store.Session) error {
	a := t.attempt
	if err := t.newGuest(); err != nil || state.Turns == 0 {
		return err
	}
	why := "a script of it was interrupted, or could write to granted folders"
	if state.Faithful && len(a.rights.Write) == 0 {
		var err error
		if why, err = a.rebuild(t.session.guest, state); err != nil {
			return err
		}
		if why == "" {
			a.note("Session %q was rebuilt from its journal, with no call repeated.", a.record.Spec.Session)
			return nil
		}
		if err := t.newGuest(); err != nil {
			return err
		}
	}
	a.note("Session %q started empty: its process was gone, and it could not be rebuilt because %s.", a.record.Spec.Session, why)
	state.ID, state.Turns, state.Faithful = run.NewID("s"), 0, true
	return nil
}

func (t *turn) newGuest() (err error) {
	a, s := t.attempt, t.session
	s.dropGuest()
	s.pool, s.rights = a.setup.guests, a.rights
	s.guest, err = s.pool.Guest(a.ctx, t.before.Language, s.rights)
	return err
}
