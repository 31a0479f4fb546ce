package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/glovebox/glovebox/internal/broker"
	"github.com/glovebox/glovebox/internal/run"
	"github.com/glovebox/glovebox/internal/store"
)

const (
	// maxLabelBytes bounds a task, a session's name and the like, which every listing reads.
	maxLabelBytes = 2000
	// maxGlobs bounds allowed_tools, which every call is matched against.
	maxGlobs = 10000
	// storeWithin bounds a visit to the store that a request or a shutdown waits for.
	storeWithin = 10 * time.Second
)

// Order is a request, and whose it is.
type Order struct {
	run.Request
	Tenant string
	Origin store.Origin
	// Folder, if set, keeps sessions apart from those of the same name in other folders.
	Folder  string
	Dialect store.Dialect
}

// Start checks and admits a run, and returns its id without waiting for it.
// The run outlives ctx. A refusal is a *run.Error: invalid, busy or internal.
func (e *Engine) Start(ctx context.Context, order Order) (string, error) {
	if err := e.accepting(); err != nil {
		return "", err
	}
	t := e.tenant(order.Tenant)
	record := store.Record{
		Run: run.Run{ID: run.NewID("r"), Status: run.Running}, Tenant: t.name, Created: time.Now(), Config: e.identity(),
		Spec: store.Spec{Request: order.Request, Origin: order.Origin, Dialect: order.Dialect, Seed: run.NewSeed()},
	}
	inherited, err := t.complete(ctx, &record.Spec, order.Folder)
	if err != nil {
		return "", err
	}
	if record.Spec.Placed {
		if err := t.placing(); err != nil {
			return "", err
		}
	}
	if refusal := t.gate.admit(); refusal != nil {
		return "", refusal
	}
	journal, err := t.begin(ctx, &record, inherited)
	if err != nil {
		t.gate.dismiss()
		return record.ID, err
	}
	if record.Spec.Placed {
		// The run is safe in the store, so its client need not wait for the Placer. The ticket bounds those on their way.
		e.place(record.ID, false, t.gate.dismiss)
		return record.ID, nil
	}
	e.launch(context.WithoutCancel(ctx), t, record, journal, past{calls: inherited})
	return record.ID, nil
}

func (e *Engine) accepting() error {
	if e.Draining() {
		return &run.Error{Kind: run.Busy, Message: ErrDraining.Error(), Hint: "Try again shortly.", Cause: ErrDraining}
	}
	return e.store.Failing()
}

// identity is the same for the processes that may go on with each other's runs.
func (e *Engine) identity() string {
	if c := e.Config(); c.Store == "" {
		return c.Paths.Config
	}
	return ""
}

// complete checks a spec and fills in what it leaves out. It returns the journal that the run inherits.
func (t *tenant) complete(ctx context.Context, spec *store.Spec, folder string) (inherited []store.Call, err error) {
	s := t.setup.Load()
	if spec.Language, err = run.ParseLanguage(string(spec.Language)); err != nil {
		return nil, err
	}
	if spec.Session != "" {
		spec.SessionName = sessionName(spec.Session, folder)
	}
	if spec.Resume != "" {
		if inherited, err = t.inherit(ctx, spec); err != nil {
			return nil, err
		}
	}
	if err := s.check(spec); err != nil {
		return nil, err
	}
	named := spec.Language != ""
	if !named && spec.Session != "" {
		if spec.Language, err = t.engine.store.LastLanguage(ctx, t.name, spec.SessionName); err != nil {
			return nil, err
		}
	}
	spec.Code, spec.Language, spec.Guessed = readScript(spec.Code, spec.Language)
	if spec.Session != "" {
		if err := t.takeSessionRights(ctx, spec); err != nil {
			return nil, err
		}
	}
	spec.Level, spec.TimeoutMs = cmp.Or(spec.Level, s.Level), cmp.Or(spec.TimeoutMs, s.Limits.TimeoutMs)
	spec.Writes = len(s.rights(spec.Level, spec.Dialect.Narrow).Write) > 0
	spec.Placed = spec.Durable && t.engine.options.Placer != nil
	return inherited, nil
}

func (s *setup) check(spec *store.Spec) error {
	invalid := func(format string, args ...any) error { return run.Errorf(run.Invalid, format, args...) }
	switch limits := s.Limits; {
	case strings.TrimSpace(spec.Code) == "":
		return invalid("code is missing: send a script in Python or TypeScript")
	case len(spec.Code) > limits.CodeBytes:
		return invalid("the script is %d bytes, and the limit is %d (limits.codeBytes): pass data as context", len(spec.Code), limits.CodeBytes)
	case len(spec.Context) > limits.MessageBytes:
		return invalid("the context is %d bytes, and the limit is %d (limits.messageBytes)", len(spec.Context), limits.MessageBytes)
	case len(spec.Context) > 0 && !json.Valid(spec.Context):
		return invalid("the context is not JSON, or is nested too deeply")
	case spec.TimeoutMs < 0 || spec.TimeoutMs > limits.MaxTimeoutMs:
		return invalid("timeout_ms must be from 1 to %d (limits.maxTimeoutMs)", limits.MaxTimeoutMs)
	case spec.MaxTokens < 0:
		return invalid("max_tokens must be more than 0")
	case max(len(spec.Session), len(spec.Domain), len(spec.TaskType)) > maxLabelBytes:
		return invalid("session, domain and task_type may each be up to %d bytes", maxLabelBytes)
	case len(spec.AllowedTools) > maxGlobs || slices.ContainsFunc(spec.AllowedTools, func(glob string) bool { return len(glob) > maxLabelBytes }):
		return invalid("allowed_tools may hold up to %d globs of up to %d bytes", maxGlobs, maxLabelBytes)
	}
	if len(spec.Task) > maxLabelBytes {
		spec.Task = strings.ToValidUTF8(spec.Task[:maxLabelBytes], "")
	}
	if spec.Level != "" {
		if _, err := run.ParseLevel(string(spec.Level)); err != nil {
			return err
		}
		if !s.Level.AtLeast(spec.Level) {
			return invalid("level %s is above this server's, %s: a request may only lower it", spec.Level, s.Level)
		}
	}
	return s.checkGrants(spec.Dialect.Narrow)
}

// inherit fills in a spec from the run that it resumes, and returns what it takes of that run's journal.
func (t *tenant) inherit(ctx context.Context, spec *store.Spec) ([]store.Call, error) {
	e := t.engine
	if err := e.store.Flush(ctx); err != nil {
		return nil, err
	}
	old, err := e.Run(ctx, t.name, spec.Resume)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return nil, run.Errorf(run.Invalid, "there is no run %q to resume", spec.Resume)
	case err != nil:
		return nil, err
	case !old.Status.Ended():
		return nil, run.Errorf(run.Invalid, "run %s is still %s, so it cannot be resumed", old.ID, old.Status).
			WithHint("It goes on by itself: follow it with get_result.")
	}
	// It may have ended since the first flush.
	if err := e.store.Flush(ctx); err != nil {
		return nil, err
	}
	journal, err := e.store.Calls(ctx, old.ID)
	if err != nil {
		return nil, err
	}
	inherited := broker.Bequeath(journal)
	if slices.ContainsFunc(inherited, func(entry store.Call) bool { return entry.Arguments == nil }) {
		return nil, run.Errorf(run.Invalid, "run %s cannot be resumed: its arguments and results were dropped (history.keepData)", old.ID)
	}
	was := old.Spec
	if spec.Code == "" {
		spec.Code, spec.Language, spec.Dialect = was.Code, was.Language, was.Dialect
	}
	if spec.Context == nil {
		spec.Context = was.Context
	}
	if spec.Session == "" {
		spec.Session, spec.SessionName = was.Session, was.SessionName
	}
	if spec.AllowedTools == nil {
		spec.AllowedTools = was.AllowedTools
	}
	s := t.setup.Load()
	if spec.Level == "" && s.Level.AtLeast(was.Level) {
		spec.Level = was.Level
	}
	if spec.TimeoutMs == 0 && was.TimeoutMs > s.Limits.TimeoutMs {
		spec.TimeoutMs = min(was.TimeoutMs, s.Limits.MaxTimeoutMs)
	}
	spec.Task, spec.Domain, spec.TaskType = cmp.Or(spec.Task, was.Task), cmp.Or(spec.Domain, was.Domain), cmp.Or(spec.TaskType, was.TaskType)
	// Arguments that came from the clock or from chance must come out the same, to
	// match. After the last call the clock is live, or a mended script would live in the past.
	spec.Seed = was.Seed
	if len(inherited) > 0 {
		spec.Clock = slices.Concat(was.Clock, broker.Readings(journal, 0))
	}
	return inherited, nil
}

// begin puts a run that holds a ticket on record.
func (t *tenant) begin(ctx context.Context, record *store.Record, inherited []store.Call) (*store.Journal, error) {
	e := t.engine
	if perMinute := t.setup.Load().Limits.RunsPerMinute; perMinute > 0 {
		wait, err := e.store.Admit(ctx, t.name, perMinute)
		if err != nil {
			return nil, err
		}
		if wait > 0 {
			return nil, busy(wait, "more than %d runs in a minute (limits.runsPerMinute)", perMinute)
		}
	}
	if record.Spec.Resume != "" {
		if err := e.store.Resume(ctx, record.Spec.Resume, record.ID); err != nil {
			return nil, err
		}
	}
	journal := e.store.Begin(*record, inherited)
	if record.Spec.Placed {
		journal.Release()
	}
	if !record.Spec.Durable && record.Spec.Resume == "" {
		return journal, nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeWithin)
	defer cancel()
	if err := journal.Commit(ctx); err != nil {
		// The store will take it when it can, and must not then run what was refused.
		record.Status, record.Error, record.Ended = run.Failed, run.AsError(err), time.Now()
		journal.End(*record, nil, func(bool) {})
		return nil, err
	}
	return journal, nil
}
