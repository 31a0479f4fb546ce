package engine

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/glovebox/glovebox/internal/config"
	"github.com/glovebox/glovebox/internal/run"
	"github.com/glovebox/glovebox/internal/sandbox"
	"github.com/glovebox/glovebox/internal/store"
)

// sessionName is a session's name in the store, where any text is a safe key.
func sessionName(name, folder string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %s%s", len(folder), folder, name))
	return hex.EncodeToString(sum[:16])
}

// sessionRights are those of a session's first run, in a stored format.
type sessionRights struct {
	Level        run.Level `json:"level"`
	AllowedTools []string  `json:"allowed_tools,omitzero"`
}

func rightsOf(spec *store.Spec) []byte {
	tools := slices.Clone(spec.AllowedTools)
	slices.Sort(tools)
	data, _ := json.Marshal(sessionRights{spec.Level, slices.Compact(tools)}) // It holds only strings.
	return data
}

func otherRights(spec *store.Spec, stored []byte) error {
	return run.Errorf(run.Invalid, "session %q keeps the rights of its first run, %s", spec.Session, stored).
		WithHint("Leave out level and allowed_tools, or use another session.")
}

// takeSessionRights gives a run the rights of its session where it names none, and refuses others.
func (t *tenant) takeSessionRights(ctx context.Context, spec *store.Spec) error {
	stored, err := t.engine.store.SessionRights(ctx, t.name, spec.SessionName, spec.Language)
	if err != nil || stored == nil {
		return err
	}
	var first sessionRights
	if err := json.Unmarshal(stored, &first); err != nil {
		return err
	}
	if spec.Level == "" {
		spec.Level = first.Level
	}
	if spec.AllowedTools == nil {
		spec.AllowedTools = first.AllowedTools
	}
	if !slices.Equal(rightsOf(spec), stored) {
		return otherRights(spec, stored)
	}
	return nil
}

// sessions are the processes that hold a tenant's sessions.
type sessions struct {
	mu    sync.Mutex
	byKey map[string]*session
}

// session is a session's process, if it has one here. Whoever has its turn owns the fields below that.
type session struct {
	key string
	// users counts the runs that have or want the turn. It is guarded by sessions.mu, as are used and expiry.
	users  int
	used   time.Time
	expiry *time.Timer
	// line is held by the run that is next for the turn, so that runs keep their order.
	line, turn chan struct{}

	guest *sandbox.Guest
	// pool and rights are what the guest was made with, and id and turns the version of its state.
	pool   *guests
	rights sandbox.Rights
	id     string
	turns  int
	// recorded is set once the store has that version from this process. If the
	// run had moved meanwhile, the store's version of the same number is another state.
	recorded *atomic.Bool
}

func (s *session) dropGuest() {
	if s.guest != nil {
		s.guest.Release(false)
		s.guest = nil
	}
}

// join returns the session with a key, which the caller must part with.
func (all *sessions) join(key string) *session {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byKey == nil {
		all.byKey = map[string]*session{}
	}
	s := all.byKey[key]
	if s == nil {
		s = &session{key: key, line: make(chan struct{}, 1), turn: make(chan struct{}, 1)}
		all.byKey[key] = s
	}
	if s.users++; s.expiry != nil {
		s.expiry.Stop()
	}
	return s
}

// part starts the idle time of a session that nobody else wants, and ends the
// processes that have been idle longest while there are too many.
func (all *sessions) part(s *session, limits config.Limits) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if s.users--; s.users > 0 {
		return
	}
	if s.guest == nil {
		all.end(s)
		return
	}
	s.used = time.Now()
	s.expiry = time.AfterFunc(time.Duration(limits.SessionIdleMs)*time.Millisecond, func() {
		all.mu.Lock()
		defer all.mu.Unlock()
		if s.users == 0 && all.byKey[s.key] == s {
			all.end(s)
		}
	})
	for len(all.byKey) > limits.Sessions {
		var oldest *session
		for _, other := range all.byKey {
			if other.users == 0 && (oldest == nil || other.used.Before(oldest.used)) {
				oldest = other
			}
		}
		if oldest == nil {
			return
		}
		all.end(oldest)
	}
}

// end stops a session's process. The caller holds mu, and the session has no users.
func (all *sessions) end(s *session) {
	if s.expiry != nil {
		s.expiry.Stop()
	}
	s.dropGuest()
	delete(all.byKey, s.key)
}

func (all *sessions) close() {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, s := range all.byKey {
		all.end(s)
	}
}
