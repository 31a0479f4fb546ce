// Package policy decides whether a call is allowed, asked about or denied.
package policy

import (
	"context"
	"encoding/json"

	"github.com/glovebox/glovebox/internal/config"
	"github.com/glovebox/glovebox/internal/run"
)

type Action string

const (
	Allow Action = "allow"
	Ask   Action = "ask"
	Deny  Action = "deny"
)

type Decision struct {
	Action     Action
	By, Reason string
}
type Scope struct {
	Tenant, RunID string
	Level         run.Level
	AllowedTools  []string
}
type Policy struct{}

func New(rules []config.Rule, opa *config.OPA) (*Policy, error) { return &Policy{}, nil }
func (*Policy) Visible(Scope, *run.Tool) bool                   { return false }
func (*Policy) Decide(ctx context.Context, scope Scope, tool *run.Tool, args json.RawMessage) Decision {
	return Decision{Action: Deny}
}
func (*Policy) Unmatched(tools []*run.Tool) []config.Rule { return nil }
