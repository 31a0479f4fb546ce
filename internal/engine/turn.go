package engine

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"github.com/glovebox/glovebox/internal/run"
	"github.com/glovebox/glovebox/internal/sandbox"
	"github.com/glovebox/glovebox/internal/store"
)

const (
	// turnEvery is how often a run asks for the turn of a session that another process has.
	turnEvery = 50 * time.Millisecond
	// explainAfter is how long a run waits for its turn before it says so.
	explainAfter = time.Second
)

// turn is one run's hold on its session.
type turn struct {
	attempt *attempt
	session *session
	// before is the session as the run found it, and after as it leaves it, or nil for unchanged.
	before store.Session
	after  *store.Session
	// recorded is set once the store has after.
	recorded *atomic.Bool
}

// takeTurn waits until no other run, in any process, has the session.
func (a *attempt) takeTurn() (*turn, error) {
	spec := &a.record.Spec
	t := &turn{attempt: a, session: a.tenant.sessions.join(spec.SessionName + string(spec.Language)), recorded: new(atomic.Bool)}
	a.queuedSince.Store(time.Now().UnixNano())
	defer a.queuedSince.Store(0)
	if err := t.take(); err != nil {
		a.tenant.sessions.part(t.session, a.setup.Limits)
		return nil, err
	}
	return t, nil
}

// take gets the turn here and in the store. It does not keep the one while it waits for the
// other, as the run that has the turn in the store may be taken up again in this process.
func (t *turn) take() error {
	a, s := t.attempt, t.session
	// A run that is taken up again may be the one that the line waits for.
	if !a.past.executed {
		if err := t.hold(s.line); err != nil {
			return err
		}
		defer func() { <-s.line }()
	}
	for {
		if err := t.hold(s.turn); err != nil {
			return err
		}
		err := t.claim()
		if err == nil {
			return nil
		}
		<-s.turn
		if !errors.Is(err, store.ErrTaken) && !a.outwaits(err) {
			return err
		}
		if err := a.sleep(turnEvery); err != nil {
			return err
		}
	}
}

func (t *turn) hold(lock chan<- struct{}) error {
	select {
	case lock <- struct{}{}:
		return nil
	case <-t.attempt.ctx.Done():
		return context.Cause(t.attempt.ctx)
	}
}

// claim asks the store for the turn, which it gives only to a run that it has.
func (t *turn) claim() error {
	a, spec := t.attempt, &t.attempt.record.Spec
	if !a.journal.Stored() {
		if err := a.Commit(a.ctx); err != nil {
			return err
		}
	}
	first := store.Session{Tenant: a.tenant.name, Name: spec.SessionName, Language: spec.Language, Rights: rightsOf(spec)}
	stored, err := a.engine.store.TakeTurn(a.ctx, first, a.audit.RunID)
	if err != nil {
		return err
	}
	if t.before = *stored; !slices.Equal(stored.Rights, first.Rights) {
		return otherRights(spec, stored.Rights)
	}
	return nil
}

// whyQueued explains a run that has waited some time for its session, and is empty for any other.
func (a *attempt) whyQueued(session string) string {
	if since := a.queuedSince.Load(); since == 0 || time.Since(time.Unix(0, since)) < explainAfter {
		return ""
	}
	return fmt.Sprintf("This run starts when an earlier run of session %q has ended, which may need a person or a server: see glovebox runs.", session)
}

func (t *turn) leave() {
	<-t.session.turn
	t.attempt.tenant.sessions.part(t.session, t.attempt.setup.Limits)
}

// execute runs the script in the session's process, which it first brings up to date if need be.
func (t *turn) execute(script sandbox.Script) sandbox.Outcome {
	a, s, state := t.attempt, t.session, t.before
	if err := t.restore(&state); err != nil {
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
		s.id, s.turns, s.recorded = state.ID, state.Turns, t.recorded
	}
	t.after = &state
	return outcome
}

// restore gives the session a process with its state or, where that cannot be done faithfully, with none.
// A process that has an earlier state replays only the turns that other processes have taken since.
func (t *turn) restore(state *store.Session) error {
	a, s := t.attempt, t.session
	if s.guest != nil && s.guest.Alive() && s.recorded.Load() && s.id == state.ID && s.turns <= state.Turns &&
		s.pool == a.setup.guests && reflect.DeepEqual(s.rights, a.rights) {
		s.guest.Thaw()
	} else if err := t.newGuest(); err != nil {
		return err
	}
	if s.turns == state.Turns {
		return nil
	}
	why := "a script of it was interrupted, or could write to granted folders"
	used := s.turns > 0
	if state.Faithful && len(a.rights.Write) == 0 {
		var err error
		if why, err = a.rebuild(s.guest, state, s.turns); err != nil {
			return err
		}
		if why == "" {
			a.note("Session %q was rebuilt from its journal, with no call repeated.", a.record.Spec.Session)
			return nil
		}
		used = true
	}
	if used {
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
	s.pool, s.rights, s.turns = a.setup.guests, a.rights, 0
	s.guest, err = s.pool.Guest(a.ctx, t.before.Language, s.rights)
	return err
}
