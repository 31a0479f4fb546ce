// Package broker is the one door between a script and the world. Every call
// takes the same path: resolve, validate, policy, journal, call, redact.
package broker

import (
	"context"
	"encoding/json"
	"log/slog"
	"sync"
	"time"

	"github.com/glovebox/glovebox/internal/catalog"
	"github.com/glovebox/glovebox/internal/policy"
	"github.com/glovebox/glovebox/internal/run"
	"github.com/glovebox/glovebox/internal/secret"
	"github.com/glovebox/glovebox/internal/telemetry"
)

// Source is some servers, and the way to call their tools.
type Source interface {
	run.Provider
	// Servers is a snapshot, which is new whenever Version is.
	Servers() []*run.Server
	Version() uint64
	// Await waits until the named server, or all for "", has ended its start.
	Await(ctx context.Context, name string) error
}

// Refiner is a Source whose tools are not the same for all arguments.
type Refiner interface {
	// Refine returns the tool with the hints that fit these arguments and, for a
	// tool that is itself a script, the hash of that script.
	Refine(ctx context.Context, tool *run.Tool, arguments json.RawMessage) (refined *run.Tool, version string, err error)
}

// Options configure a Broker.
type Options struct {
	Sources  []Source
	Policy   *policy.Policy
	Usage    *catalog.Usage
	Redactor *secret.Redactor
	Log      *slog.Logger
	// Monitor may be nil.
	Monitor *telemetry.Monitor
}

// Broker holds one tenant's tools, and opens a Door to them for each run.
type Broker struct {
	Options

	mu   sync.Mutex
	last *view
}

// view is the tools as they stood at one moment.
type view struct {
	*catalog.Catalog
	servers []*run.Server
	sources map[string]Source
	version uint64
	made    time.Time
}

// New returns a Broker.
func New(options Options) *Broker { return &Broker{Options: options} }

func (b *Broker) view() *view {
	var version uint64
	for _, source := range b.Sources {
		version += source.Version()
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.last == nil || b.last.version != version {
		v := &view{sources: map[string]Source{}, version: version, made: time.Now()}
		for _, source := range b.Sources {
			for _, server := range source.Servers() {
				v.servers, v.sources[server.Name] = append(v.servers, server), source
			}
		}
		v.Catalog = catalog.New(v.servers, b.Usage)
		b.last = v
	}
	return b.last
}

// Catalog returns the tools as they stand, without waiting for any server.
func (b *Broker) Catalog() *catalog.Catalog { return b.view().Catalog }

// Servers returns the servers as they stand.
func (b *Broker) Servers() []*run.Server { return b.view().servers }

// Source returns the source of the named server, once that has ended its start.
func (b *Broker) Source(ctx context.Context, spelling string) (Source, *run.Server, error) {
	v := b.view()
	server, failure := v.Server(spelling)
	if failure != nil {
		return nil, nil, failure
	}
	source := v.sources[server.Name]
	return source, server, source.Await(ctx, server.Name)
}

// Await waits until every server has ended its start, well or badly.
func (b *Broker) Await(ctx context.Context) error {
	for _, source := range b.Sources {
		_ = source.Await(ctx, "") // A server that failed says so in its state.
	}
	return ctx.Err()
}

// Visible returns the test for the tools that are not always denied in a scope.
func (b *Broker) Visible(scope policy.Scope) func(*run.Tool) bool {
	return func(tool *run.Tool) bool { return b.Policy.Visible(scope, tool) }
}
