package engine

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/glovebox/glovebox/internal/config"
	"github.com/glovebox/glovebox/internal/run"
)

// RetryAfter is in the chain of a busy error, and says when to try again.
type RetryAfter time.Duration

func (r RetryAfter) Error() string { return fmt.Sprintf("try again in %d s", r.Seconds()) }

// Seconds is the time in whole seconds, and at least one.
func (r RetryAfter) Seconds() int { return max(1, int(math.Ceil(time.Duration(r).Seconds()))) }

func busy(after time.Duration, format string, args ...any) *run.Error {
	failure := run.Errorf(run.Busy, format, args...).WithHint("Try again in %d s.", RetryAfter(after).Seconds())
	failure.Cause = RetryAfter(after)
	return failure
}

// gate admits one tenant's runs: a ticket to be running or queued, and then a slot, in order of arrival.
type gate struct {
	mu               sync.Mutex
	slots, places    int
	tickets, running int
	queue            []chan struct{}
	// typical is a moving average of how long a run holds its slot.
	typical time.Duration
}

func (g *gate) resize(limits config.Limits) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.slots, g.places = limits.ConcurrentRuns, limits.QueuedRuns
	g.wake()
}

func (g *gate) wake() {
	for ; g.running < g.slots && len(g.queue) > 0; g.running++ {
		close(g.queue[0])
		g.queue = g.queue[1:]
	}
}

// admit takes a ticket for a new run.
func (g *gate) admit() *run.Error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.tickets >= g.slots+g.places {
		return busy(g.typical, "%d scripts are running and %d are queued (limits.concurrentRuns, limits.queuedRuns)", g.slots, g.places)
	}
	g.tickets++
	return nil
}

// readmit takes a ticket for a run that was accepted before, and so cannot be refused.
func (g *gate) readmit() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.tickets++
}

// dismiss gives a ticket back.
func (g *gate) dismiss() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.tickets--
}

// enter waits for a slot.
func (g *gate) enter(ctx context.Context) error {
	g.mu.Lock()
	if g.running < g.slots && len(g.queue) == 0 {
		g.running++
		g.mu.Unlock()
		return nil
	}
	turn := make(chan struct{})
	g.queue = append(g.queue, turn)
	g.mu.Unlock()
	select {
	case <-turn:
		return nil
	case <-ctx.Done():
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if i := slices.Index(g.queue, turn); i >= 0 {
		g.queue = slices.Delete(g.queue, i, i+1)
	} else {
		g.running--
		g.wake()
	}
	return context.Cause(ctx)
}

// leave gives back a slot that was held for some time.
func (g *gate) leave(held time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.running--
	g.typical += (held - g.typical) / 8
	g.wake()
}

// Load counts the runs that this process holds.
type Load struct{ Running, Queued, Waiting int }

// Load counts the runs of all tenants that this process holds.
func (e *Engine) Load() Load {
	var load Load
	for _, t := range e.allTenants() {
		t.gate.mu.Lock()
		load.Running, load.Queued = load.Running+t.gate.running, load.Queued+max(t.gate.tickets-t.gate.running, 0)
		t.gate.mu.Unlock()
	}
	for _, a := range e.allAttempts() {
		if a.waiting() {
			load.Waiting++
		}
	}
	return load
}
