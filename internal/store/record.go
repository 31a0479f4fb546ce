package store

import (
	"encoding/json"
	"time"

	"github.com/glovebox/glovebox/internal/run"
)

// The JSON names in this file are a stored format: add to them, and never change one.

// Record is a run as it is stored.
type Record struct {
	// Run is what has become of it so far.
	run.Run
	Spec           Spec
	Tenant         string
	Created, Ended time.Time
	Config         string
	ResumedBy      string
	CancelAsked    bool
	Trace          Trace
	// TokensSaved estimates the tokens of tool results that the model did not have to read.
	TokensSaved int
}

// Spec is all that is needed to run a script again.
type Spec struct {
	// Request has its language and level filled in.
	run.Request
	Origin Origin `json:"origin,omitzero"`
	// Guessed says that the language was told from the code.
	Guessed bool `json:"guessed,omitempty"`
	// SessionName is the session's name in the store.
	SessionName string `json:"session_name,omitempty"`
	Seed        string `json:"seed"`
	// Clock is the readings that the run inherited.
	Clock   []run.Reading `json:"clock,omitempty"`
	Dialect Dialect       `json:"dialect,omitzero"`
	// Placed says that the run was handed to the cluster, so that its first attempt executed nothing.
	Placed bool `json:"placed,omitempty"`
	// Writes says that the run could write to granted folders.
	Writes bool `json:"writes,omitempty"`
}

// Origin says who asked for something.
type Origin struct {
	TokenID   string `json:"token_id,omitempty"`
	Address   string `json:"address,omitempty"`
	RequestID string `json:"request_id,omitempty"`
}

// Dialect makes a script's world look like another executor's.
type Dialect struct {
	// Prelude is trusted source that runs before the script.
	Prelude string `json:"prelude,omitempty"`
	// ValueOf names the global that holds the script's value.
	ValueOf string `json:"value_of,omitempty"`
	// Narrow, if set, takes the place of the config's grants, and must lie within them.
	Narrow *Grants `json:"narrow,omitempty"`
}

// Grants are the folders and hosts that a run may reach.
type Grants struct {
	Read  []string `json:"read,omitempty"`
	Write []string `json:"write,omitempty"`
	Hosts []string `json:"hosts,omitempty"`
}

// Trace is what a run leaves for later runs to use.
type Trace struct {
	// Sequence is the tools that it called, in order, without immediate repeats.
	Sequence []string `json:"sequence,omitempty"`
	// Clock is its readings after its last call.
	Clock []run.Reading `json:"clock,omitempty"`
	// Dropped says that its arguments and results were not kept.
	Dropped bool `json:"dropped,omitempty"`
}

// summary is the small part of a run's outcome.
type summary struct {
	Trace
	Error      *run.Error `json:"error,omitempty"`
	Calls      run.Calls  `json:"calls"`
	DurationMs float64    `json:"duration_ms"`
	CPUMs      float64    `json:"cpu_ms"`
	MemoryMB   float64    `json:"memory_mb"`
	Notes      []string   `json:"notes,omitempty"`
	Effects    []string   `json:"effects,omitempty"`
	Called     []string   `json:"called,omitempty"`
	Began      bool       `json:"began,omitempty"`
}

func (r *Record) summary() []byte {
	return encode(summary{r.Trace, r.Error, r.Calls, r.DurationMs, r.CPUMs, r.MemoryMB, r.Notes, r.Effects, r.Called, r.Began})
}

func (r *Record) setSummary(data []byte) error {
	if len(data) == 0 {
		return nil
	}
	var s summary
	err := json.Unmarshal(data, &s)
	r.Trace, r.Error, r.Calls, r.Began = s.Trace, s.Error, s.Calls, s.Began
	r.DurationMs, r.CPUMs, r.MemoryMB = s.DurationMs, s.CPUMs, s.MemoryMB
	r.Notes, r.Effects, r.Called = s.Notes, s.Effects, s.Called
	return err
}

// spec leaves out the code and the context, which have columns of their own.
func (r *Record) spec() []byte {
	small := r.Spec
	small.Code, small.Context = "", nil
	return encode(small)
}

// CallState is how far a call got.
type CallState string

// The states of a call.
const (
	// Asked is a call that the script made and that has not been sent.
	Asked CallState = "asked"
	// Sent is a call that may have left, and has no outcome.
	Sent      CallState = "sent"
	Succeeded CallState = "ok"
	Failed    CallState = "failed"
)

// Call is one entry of a run's journal.
type Call struct {
	// Seq numbers a run's calls from 1, in the order that they were made.
	Seq int `json:"-"`
	// Parent is the Seq of the skill's call that this one was made in, or 0.
	Parent int `json:"parent,omitempty"`
	// Said is a hash of the call as the script spelt it.
	Said string `json:"said,omitempty"`
	// Tool is the resolved id, or the spelling if it named no tool.
	Tool string `json:"tool"`
	// Version is the hash of a skill's code.
	Version string `json:"version,omitempty"`
	// Seed is where a skill's randomness comes from.
	Seed  string    `json:"seed,omitempty"`
	State CallState `json:"state"`
	// Effect says that the tool is not read-only.
	Effect bool `json:"effect,omitempty"`
	// Doubt marks a failed call that may have taken effect all the same.
	Doubt bool `json:"doubt,omitempty"`
	// Order numbers outcomes from 1, as the script was given them.
	Order int `json:"order,omitempty"`
	// Inherited marks an entry that came from the run that this one resumes.
	Inherited bool `json:"inherited,omitempty"`
	// From is the Seq of the inherited entry that this call matched.
	From int `json:"from,omitempty"`
	// Replayed says that the inherited entry answered it.
	Replayed bool `json:"replayed,omitempty"`
	// AtMs is when it was made, on the run's clock, and TookMs how long it took.
	AtMs    float64       `json:"at_ms"`
	TookMs  float64       `json:"took_ms,omitempty"`
	Clock   []run.Reading `json:"clock,omitempty"`
	Failure *run.Failure  `json:"failure,omitempty"`

	Arguments json.RawMessage `json:"-"`
	// Result is the MCP result, redacted.
	Result json.RawMessage `json:"-"`
}

// InDoubt reports whether the call may have taken effect with no success on record.
func (c *Call) InDoubt() bool { return c.State == Sent || c.Doubt }

// encode is for our own types, which always marshal.
func encode(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}
