package sandbox

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/glovebox/glovebox/internal/run"
)

const (
	// settleDelay keeps the ending and starting of processes from competing with a reply for the processor.
	settleDelay = 2 * time.Millisecond
	// surplusLife is how long the guests of a burst are kept for the next one.
	surplusLife = 10 * time.Second
	// idleLife is how long a pool that was not warmed keeps any process.
	idleLife = 5 * time.Minute
)

// pool keeps the ready guests of one kind.
type pool struct {
	kind *kind

	mu    sync.Mutex
	ready []*Guest
	// waiters are served in order, each with a guest or an error.
	waiters []chan delivery
	// starting and cleaning count the guests that will soon be ready.
	starting, cleaning int
	// spares is how many guests to keep ready. It stays 0 for a command that runs one script.
	spares        int
	taken, warmed bool
	// failing stops starts that nobody waits for, until one has succeeded.
	failing            bool
	refill, trim, idle *time.Timer
}

type delivery struct {
	guest *Guest
	err   *run.Error
}

func newPool(k *kind) *pool {
	p := &pool{kind: k}
	k.pool = p
	locked := func(do func()) *time.Timer {
		return time.AfterFunc(surplusLife, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			do()
		})
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refill, p.trim, p.idle = locked(p.fill), locked(p.dropSurplus), locked(p.rest)
	p.idle.Reset(idleLife)
	return p
}

func (p *pool) warm() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.spares, p.warmed = p.kind.spares(), true
	p.fill()
}

func (p *pool) take(ctx context.Context) (*Guest, *run.Error) {
	p.mu.Lock()
	if p.taken {
		p.spares = p.kind.spares()
	}
	p.taken = true
	p.trim.Reset(surplusLife)
	p.idle.Reset(idleLife)
	for len(p.ready) > 0 {
		// The one that was used last has the warmest caches.
		guest := p.ready[len(p.ready)-1]
		p.ready = slices.Delete(p.ready, len(p.ready)-1, len(p.ready))
		if guest.Alive() {
			if len(p.ready) == 0 && !p.kind.reuses() {
				p.fill()
			}
			p.refill.Reset(settleDelay)
			p.mu.Unlock()
			return guest.lease(), nil
		}
		p.kind.sandbox.spawn(guest.retire)
	}
	waiter := make(chan delivery, 1)
	p.waiters = append(p.waiters, waiter)
	p.fill()
	p.mu.Unlock()

	var cause *run.Error
	select {
	case d := <-waiter:
		if d.err != nil {
			return nil, d.err
		}
		return d.guest.lease(), nil
	case <-ctx.Done():
		cause = causeOf(ctx)
	case <-p.kind.sandbox.closing.Done():
		cause = closedError()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.Index(p.waiters, waiter); i >= 0 {
		p.waiters = slices.Delete(p.waiters, i, i+1)
	} else if d := <-waiter; d.guest != nil {
		p.offer(d.guest)
	}
	return nil, cause
}

// fill starts the guests that are lacking, no more at once than there are processors.
func (p *pool) fill() {
	wanted := len(p.waiters)
	if !p.failing {
		wanted += p.spares
	}
	for len(p.ready)+p.starting+p.cleaning < wanted && p.starting < max(runtime.NumCPU(), 2) && p.kind.sandbox.spawn(p.start) {
		p.starting++
	}
}

func (p *pool) start() {
	guest, err := p.kind.start()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.starting--
	if err == nil {
		p.offer(guest)
	} else if p.kind.sandbox.closing.Err() == nil {
		if !p.failing {
			p.kind.sandbox.options.Log.Warn("cannot start a guest", "runtime", p.kind.runtime, "error", err, "hint", err.Hint)
		}
		for _, waiter := range p.waiters {
			own := *err
			waiter <- delivery{err: &own}
		}
		p.waiters = nil
	}
	p.failing = err != nil
	p.fill()
}

func (p *pool) offer(guest *Guest) {
	if len(p.waiters) == 0 {
		p.ready = append(p.ready, guest)
		return
	}
	p.waiters[0] <- delivery{guest: guest}
	p.waiters = slices.Delete(p.waiters, 0, 1)
}

// recycle takes back a guest that can serve another script once it is clean.
func (p *pool) recycle(guest *Guest) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cleaning++
	p.kind.sandbox.spawn(func() {
		clean := guest.clean() == nil
		p.mu.Lock()
		if p.cleaning--; clean {
			p.offer(guest)
		}
		p.fill()
		p.mu.Unlock()
		if !clean {
			guest.retire()
		}
	})
}

func (p *pool) dropSurplus() {
	surplus := max(len(p.ready)-p.spares, 0)
	for _, guest := range p.ready[:surplus] {
		p.kind.sandbox.spawn(guest.retire)
	}
	p.ready = slices.Delete(p.ready, 0, surplus)
}

// rest ends the processes of a pool that is out of use: its guests, and in a later round its template.
func (p *pool) rest() {
	if p.warmed || p.kind.sandbox.closing.Err() != nil {
		return
	}
	p.spares, p.taken = 0, false
	if p.dropSurplus(); p.starting > 0 || !p.kind.rest() {
		p.idle.Reset(surplusLife)
	}
}

func closedError() *run.Error { return run.Errorf(run.Interrupted, "Glovebox is shutting down") }
