package engine

import (
	"context"
	"sync"
	"time"
)

// place is one run's hold on its tenant's gate. A run that waits for a person
// gives up both its ticket and its slot, and queues again afterwards.
type place struct {
	gate *gate
	// taking lets one goroutine queue at a time.
	taking sync.Mutex

	mu                   sync.Mutex
	ticket, slot, closed bool
	since                time.Time
}

// take waits for a slot, unless the run has one.
func (p *place) take(ctx context.Context) error {
	p.taking.Lock()
	defer p.taking.Unlock()
	p.mu.Lock()
	needless := p.slot || p.closed
	if !needless && !p.ticket {
		p.gate.readmit()
		p.ticket = true
	}
	p.mu.Unlock()
	if needless {
		return context.Cause(ctx)
	}
	if err := p.gate.enter(ctx); err != nil {
		return err
	}
	p.mu.Lock()
	p.slot, p.since = true, time.Now()
	// It was given up again while it queued.
	unwanted := !p.ticket
	p.mu.Unlock()
	if unwanted {
		p.giveUp()
	}
	return nil
}

func (p *place) giveUp() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.slot {
		p.gate.leave(time.Since(p.since))
	}
	if p.ticket {
		p.gate.dismiss()
	}
	p.slot, p.ticket = false, false
}

func (p *place) close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.giveUp()
}
