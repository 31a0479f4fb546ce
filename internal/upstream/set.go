// Package upstream is Glovebox's MCP client: it starts, watches and calls the user's servers.
package upstream

import (
	"context"
	"encoding/json"
	"log/slog"

	"github.com/glovebox/glovebox/internal/config"
	"github.com/glovebox/glovebox/internal/run"
	"github.com/glovebox/glovebox/internal/secret"
)

// Cache keeps catalogs between processes.
type Cache interface {
	// Load returns nil, nil if the key is absent.
	Load(ctx context.Context, key string) ([]byte, error)
	Save(ctx context.Context, key string, value []byte) error
}

// Options configure a Set.
type Options struct {
	Servers      []config.Server
	Tenant       string
	Paths        config.Paths
	MessageBytes int
	Cache        Cache
	Redactor     *secret.Redactor
	Log          *slog.Logger
	Version      string
	Lazy         bool
}

// Set is one tenant's upstreams.
type Set struct{}

func Main()                                                                {}
func Start(Options) *Set                                                   { return &Set{} }
func WithMeta(ctx context.Context, meta map[string]string) context.Context { return ctx }
func (*Set) Servers() []*run.Server                                        { return nil }
func (*Set) Version() uint64                                               { return 0 }
func (*Set) Await(ctx context.Context, name string) error                  { return nil }
func (*Set) Update(servers []config.Server)                                {}
func (*Set) Close()                                                        {}
func (*Set) Call(ctx context.Context, tool *run.Tool, arguments json.RawMessage, asker run.Asker) (json.RawMessage, error) {
	return nil, nil
}
func (*Set) ListResources(ctx context.Context, server string) (json.RawMessage, error) {
	return nil, nil
}
func (*Set) ReadResource(ctx context.Context, server, uri string) (json.RawMessage, error) {
	return nil, nil
}
