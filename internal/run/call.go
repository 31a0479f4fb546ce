package run

import (
	"context"
	"encoding/json"
	"errors"
)

// Name is a tool as a script spells it, which may not be how its server does.
type Name struct {
	Server string `json:"server"`
	// Tool is empty where the script spells out only the server.
	Tool string `json:"tool"`
	Line int    `json:"line,omitempty"`
}

// Call is one tool call as a guest sent it. Nothing in it is trusted.
type Call struct {
	Server string `json:"server"`
	Tool   string `json:"tool"`
	// Raw asks for the MCP result untouched.
	Raw bool `json:"raw,omitempty"`
	// Keywords says that the arguments were Python keywords, where from_ may stand for from.
	Keywords bool `json:"keywords,omitempty"`
	// Clock holds the script's live readings of the wall clock since it last reported any.
	Clock []Reading `json:"clock,omitempty"`

	Arguments json.RawMessage `json:"-"`
}

// Reading is a time in microseconds since 1970, and how often in a row a
// script was given it.
type Reading [2]int64

// Result answers a Call: a JSON value, or a failure.
type Result struct {
	Value   json.RawMessage
	Failure *Failure
}

// Failure is what a script sees as a ToolError.
type Failure struct {
	// Kind is the run's kind of error if the script does not catch it.
	Kind    Kind   `json:"kind"`
	Tool    string `json:"tool"`
	Message string `json:"message"`
	Hint    string `json:"hint,omitempty"`
}

// Caller is a guest's one door to the world, for one run.
type Caller interface {
	// Check vets the tool names that a script spells out, before it starts.
	Check(ctx context.Context, names []Name) *Error
	// Call starts a call, and must be given calls in the order that the guest
	// sent them. It blocks only while too many are in flight. It calls reply at
	// most once, from any goroutine, and the guest must get replies in the order
	// that reply was called, so reply must not block.
	Call(ctx context.Context, call Call, reply func(Result))
}

// Provider makes the calls of some servers' tools.
type Provider interface {
	// Call returns an MCP CallToolResult. An error means that there is no
	// result; it wraps ErrInDoubt if the call may still have taken effect. A
	// question that the tool has for a person goes to asker, which may be nil.
	Call(ctx context.Context, tool *Tool, arguments json.RawMessage, asker Asker) (json.RawMessage, error)
}

// ErrInDoubt marks a call that was sent and never answered.
var ErrInDoubt = errors.New("the call may have taken effect")
