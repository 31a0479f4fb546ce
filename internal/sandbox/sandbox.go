// Package sandbox keeps pools of confined guests and runs scripts in them.
package sandbox

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"time"

	"github.com/glovebox/glovebox/internal/config"
	"github.com/glovebox/glovebox/internal/run"
)

func GuestMain() {}

type Options struct {
	Python, Node, Isolation string
	Limits                  config.Limits
	Paths                   config.Paths
	Log                     *slog.Logger
}

type Rights struct {
	Read, Write []string
	Children    bool
}

type Wall struct {
	Name               string
	Required, Standing bool
	Detail             string
}

type Script struct {
	Code             string
	Context          json.RawMessage
	Session          bool
	Imports          []string
	Seed             string
	Clock            []run.Reading
	Prelude, ValueOf string
	Caller           run.Caller
	Stdout, Stderr   io.Writer
}

type Outcome struct {
	Value       json.RawMessage
	Error       *run.Error
	Began       bool
	Images      []run.Image
	Clock       []run.Reading
	CPU         time.Duration
	MemoryBytes int64
}

type Sandbox struct{}
type Guest struct{}

func New(Options) *Sandbox                 { return &Sandbox{} }
func (*Sandbox) Warm(run.Language, Rights) {}
func (*Sandbox) Guest(context.Context, run.Language, Rights) (*Guest, error) {
	return nil, run.Errorf(run.Internal, "this build has no walls, so it runs no scripts")
}
func (*Sandbox) Walls(context.Context) []Wall          { return nil }
func (*Sandbox) Close()                                {}
func (*Guest) Execute(context.Context, Script) Outcome { return Outcome{} }
func (*Guest) Freeze()                                 {}
func (*Guest) Thaw()                                   {}
func (*Guest) Alive() bool                             { return false }
func (*Guest) Release(bool)                            {}
