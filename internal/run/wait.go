package run

import (
	"context"
	"encoding/json"
)

// WaitKind is what a run needs from a person.
type WaitKind string

// The kinds of wait.
const (
	Approval  WaitKind = "approval"
	Question  WaitKind = "question"
	Uncertain WaitKind = "uncertain"
)

// Wait is something that only a person can settle.
type Wait struct {
	ID        string          `json:"id"`
	Kind      WaitKind        `json:"kind"`
	Tool      string          `json:"tool"`
	Arguments json.RawMessage `json:"arguments"`
	Prompt    string          `json:"prompt"`
	// Schema is the form that an upstream wants filled in, for its questions.
	Schema json.RawMessage `json:"schema,omitempty"`
}

// Decision settles a wait.
type Decision struct {
	Approved bool `json:"approved"`
	// ForRun approves the tool for the rest of the run, and not for one call.
	ForRun bool `json:"for_run,omitempty"`
	// Answer is a person's text; for a wait with a Schema, a JSON object that fits it.
	Answer string `json:"answer,omitempty"`
	// By names who decided, for the audit trail.
	By string `json:"by,omitempty"`
}

// Asker puts a wait to a person on behalf of one run.
type Asker interface {
	// Ask blocks until the wait is settled or ctx ends. It sets the wait's id.
	Ask(ctx context.Context, wait Wait) (Decision, error)
}
