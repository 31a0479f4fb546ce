package cli

import (
	"context"

	"github.com/glovebox/glovebox/internal/cluster"
	"github.com/glovebox/glovebox/internal/config"
	"github.com/glovebox/glovebox/internal/engine"
)

// newEngine starts the engine and, in a server of a cluster, has it take the cluster's runs until ctx ends.
// A command needs no Temporal: it executes its own runs, and the nodes find in the store what it settles or leaves.
func (a *app) newEngine(ctx context.Context, options engine.Options) (e *engine.Engine, err error) {
	if !a.serves || a.config.Temporal == nil {
		return engine.New(options)
	}
	if a.node, err = cluster.New(a.config.Temporal, a.log); err != nil {
		return nil, err
	}
	options.Placer = a.node
	if e, err = engine.New(options); err == nil {
		a.node.Join(ctx, e)
	}
	return e, err
}

// clusterChecks are what a node of a cluster needs to be ready, beyond what any server does.
func (a *app) clusterChecks() map[string]func(context.Context) error {
	if a.node == nil {
		return nil
	}
	return map[string]func(context.Context) error{"temporal": a.node.Ready}
}

func examineCluster(ctx context.Context, d *doctor, c *config.Config) {
	if c.Temporal != nil {
		d.try("temporal", "", cluster.Check(ctx, c.Temporal), "namespace "+c.Temporal.Namespace+", at "+c.Temporal.Address)
	}
}
