package engine

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/glovebox/glovebox/internal/broker"
	"github.com/glovebox/glovebox/internal/run"
	"github.com/glovebox/glovebox/internal/sandbox"
)

// childrenPerDepth bounds the processes that one run's skills hold. Each depth
// has its own share, so that skills never wait for the places of their callers.
const childrenPerDepth = 4

// RunChild implements broker.Host.
func (a *attempt) RunChild(ctx context.Context, child broker.Child) (json.RawMessage, error) {
	a.mu.Lock()
	if a.children[child.Depth-1] == nil {
		a.children[child.Depth-1] = make(chan struct{}, childrenPerDepth)
	}
	places := a.children[child.Depth-1]
	a.mu.Unlock()
	select {
	case places <- struct{}{}:
		defer func() { <-places }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	guest, err := a.setup.guests.Guest(ctx, child.Language, a.rights)
	if err != nil {
		return nil, err
	}
	defer func() { guest.Release(a.reusable()) }()
	// Its calls end with it.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	outcome := a.inGuest(ctx, guest, sandbox.Script{
		Code: child.Code, Context: child.Context, Imports: a.setup.imports, Seed: child.Seed, Clock: child.Clock,
		Caller: child.Caller, Stdout: stream{a, 0}, Stderr: stream{a, 1},
	})
	if failure := outcome.Error; failure != nil {
		where := "the skill failed"
		if failure.Line > 0 {
			where = fmt.Sprintf("the skill failed at its line %d", failure.Line)
		}
		return nil, &run.Error{Kind: failure.Kind, Message: where + ": " + failure.Message, Hint: failure.Hint}
	}
	return outcome.Value, nil
}
