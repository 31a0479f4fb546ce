package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"time"

	"github.com/glovebox/glovebox/internal/run"
)

// WaitState is where a wait stands.
type WaitState string

// The states of a wait.
const (
	WaitOpen    WaitState = "open"
	WaitSettled WaitState = "settled"
	// WaitSpent is an approval whose call has been sent.
	WaitSpent WaitState = "spent"
	// WaitClosed was still open when its run stopped needing it.
	WaitClosed WaitState = "closed"
)

// Wait is a wait as it is stored.
type Wait struct {
	run.Wait
	RunID, Tenant    string
	CallSeq          int
	State            WaitState
	Created, Expires time.Time
	Decision         run.Decision
}

const selectWaits = `SELECT run_id, tenant, call_seq, state, created_at, expires_at, decision, detail FROM waits WHERE `

func scanWait(rows *sql.Rows) (w Wait, err error) {
	var created, expires int64
	var decision, detail []byte
	if err := rows.Scan(&w.RunID, &w.Tenant, &w.CallSeq, &w.State, &created, &expires, &decision, &detail); err != nil {
		return w, err
	}
	w.Created, w.Expires = fromMicros(created), fromMicros(expires)
	if len(decision) > 0 {
		if err := json.Unmarshal(decision, &w.Decision); err != nil {
			return w, err
		}
	}
	err = json.Unmarshal(detail, &w.Wait)
	return w, err
}

func (s *Store) waits(ctx context.Context, where string, args ...any) ([]Wait, error) {
	found, err := collect(ctx, s.readers(), scanWait, selectWaits+where, args...)
	return found, s.public(err)
}

// Wait reads one wait.
func (s *Store) Wait(ctx context.Context, tenant, id string) (*Wait, error) {
	found, err := s.waits(ctx, `id = $1 AND tenant = $2`, key(id), tenant)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, ErrNotFound
	}
	return &found[0], nil
}

// WaitsOf lists all of a run's waits, oldest first.
func (s *Store) WaitsOf(ctx context.Context, runID string) ([]Wait, error) {
	return s.waits(ctx, `run_id = $1 ORDER BY created_at, call_seq`, runID)
}

// OpenWaits lists the waits that a tenant's people have to settle, oldest first.
func (s *Store) OpenWaits(ctx context.Context, tenant string) ([]Wait, error) {
	return s.waits(ctx, `state = 'open' AND tenant = $1 ORDER BY created_at, call_seq`, tenant)
}

// ExpiredWaits lists the open waits of every tenant whose time is up.
func (s *Store) ExpiredWaits(ctx context.Context) ([]Wait, error) {
	return s.waits(ctx, `state = 'open' AND expires_at <= $1`, now())
}

// Settle records a decision, with its record for the audit trail. An approval
// for the run also settles the run's other open approvals of the same tool. A
// wait that is no longer open gives a run.Error.
func (s *Store) Settle(ctx context.Context, wait *Wait, decision run.Decision, trail []byte) error {
	return s.transact(ctx, true, func(t *transaction) error {
		var status string
		t.lock(`SELECT status FROM runs WHERE id = $1`, []any{wait.RunID}, &status)
		const settle = `UPDATE waits SET state = 'settled', decision = $2 WHERE id = $1 AND state = 'open'`
		if t.exec(settle, wait.ID, encode(decision)) == 0 {
			return run.Errorf(run.Invalid, "wait %s is no longer open: it was settled or expired, or its run has ended", wait.ID)
		}
		others, err := collect(ctx, t, scanWait, selectWaits+`run_id = $1 AND state = 'open'`, wait.RunID)
		if err != nil {
			return err
		}
		left := len(others)
		for _, other := range others {
			if decision.ForRun && other.Kind == run.Approval && other.Tool == wait.Tool {
				t.exec(settle, other.ID, encode(decision))
				left--
			}
		}
		if left == 0 {
			t.exec(`UPDATE runs SET status = 'running', placed_at = 0, reminders = 0 WHERE id = $1 AND ended_at = 0`, wait.RunID)
		}
		t.audit(trail)
		return nil
	})
}
