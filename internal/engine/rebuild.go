package engine

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/glovebox/glovebox/internal/broker"
	"github.com/glovebox/glovebox/internal/run"
	"github.com/glovebox/glovebox/internal/sandbox"
	"github.com/glovebox/glovebox/internal/store"
)

// rebuild runs a session's scripts again, but for the first few that the guest has had,
// answering their calls from their journals. It says why, if that does not give the same state.
func (a *attempt) rebuild(guest *sandbox.Guest, session *store.Session, had int) (why string, err error) {
	from := a.engine.store
	ids, err := patiently(a, func() ([]string, error) { return from.Turns(a.ctx, session.ID) })
	if err != nil {
		return "", err
	}
	if len(ids) != session.Turns {
		return "some of its runs are no longer on record", nil
	}
	for _, id := range ids[had:] {
		record, err := patiently(a, func() (*store.Record, error) { return from.Run(a.ctx, a.tenant.name, id) })
		if err != nil {
			return "", err
		}
		if record.Trace.Dropped {
			return "the data of its runs was dropped (history.keepData)", nil
		}
		journal, err := patiently(a, func() ([]store.Call, error) { return from.Calls(a.ctx, id) })
		if err != nil {
			return "", err
		}
		same := a.replay(guest, record, journal)
		if err := context.Cause(a.ctx); err != nil {
			return "", err
		}
		if !same {
			return "run " + id + " came out differently when it was run again", nil
		}
	}
	return "", nil
}

// patiently reads from the store. A durable run waits for one that is away.
func patiently[T any](a *attempt, read func() (T, error)) (T, error) {
	for {
		found, err := read()
		if !a.outwaits(err) {
			return found, err
		}
		if err := a.sleep(askStoreEvery); err != nil {
			return found, err
		}
	}
}

// replay runs an ended run's script again, and reports whether it came out the same.
func (a *attempt) replay(guest *sandbox.Guest, record *store.Record, journal []store.Call) bool {
	ctx, cancel := context.WithCancelCause(a.ctx)
	defer time.AfterFunc(2*time.Duration(record.Spec.TimeoutMs)*time.Millisecond, func() { cancel(errOver) }).Stop()
	door := a.setup.broker.Open(broker.Terms{Host: sealed(cancel), Limits: a.setup.Limits, Past: journal})
	script := a.setup.script(&record.Spec, journal, door)
	script.Clock, script.Stdout, script.Stderr = slices.Concat(script.Clock, record.Trace.Clock), io.Discard, io.Discard
	outcome := guest.Execute(ctx, script)
	stopped := ctx.Err() != nil
	door.Close(ctx, 0, func() { cancel(errOver) })
	if stopped || !guest.Alive() || (outcome.Error == nil) != (record.Error == nil) || door.Strayed() {
		return false
	}
	if outcome.Error != nil {
		return outcome.Error.Kind == record.Error.Kind && outcome.Error.Line == record.Error.Line
	}
	return bytes.Equal(address().ReplaceAll(outcome.Value, nil), address().ReplaceAll(record.Value, nil))
}

// address finds where Python's printed form of an object says that it lies, which differs between processes.
var address = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(` at 0x[0-9a-fA-F]+`) })

// sealed is the broker's Host for a replay, which has no clock, journal or person.
type sealed context.CancelCauseFunc

func (s sealed) Abort(cause error)          { s(cause) }
func (sealed) Pause() func()                { return func() {} }
func (sealed) Elapsed() time.Duration       { return 0 }
func (sealed) Commit(context.Context) error { return errors.ErrUnsupported }
func (sealed) Wait(context.Context, int, run.Wait) (store.Wait, error) {
	return store.Wait{}, errors.ErrUnsupported
}

func (sealed) RunChild(context.Context, broker.Child) (json.RawMessage, error) {
	return nil, errors.ErrUnsupported
}
