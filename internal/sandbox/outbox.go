package sandbox

import (
	"net"
	"sync"

	"github.com/glovebox/glovebox/internal/sandbox/jail"
	"github.com/glovebox/glovebox/internal/sandbox/wire"
)

// smallBodyBytes is the most that is copied to save a write.
const smallBodyBytes = 32 << 10

// outbox sends frames to a guest in order, and never waits for it to read them.
type outbox struct {
	link *jail.Link

	mu    sync.Mutex
	queue net.Buffers
	// unsent counts the bytes in the queue and those being written.
	unsent int64
}

// send returns how many bytes are waiting for the guest. The frame's body must not change afterwards.
func (o *outbox) send(frame wire.Frame) (unsent int64) {
	first, second := frame.AppendHeader(nil), frame.Body
	if len(second) <= smallBodyBytes {
		first, second = append(first, second...), nil
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.unsent == 0 {
		if first = first[o.link.WriteNow(first):]; len(first)+len(second) == 0 {
			return 0
		}
		go o.flush()
	}
	o.queue = append(o.queue, first, second)
	o.unsent += int64(len(first) + len(second))
	return o.unsent
}

func (o *outbox) flush() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.unsent > 0 {
		batch := o.queue
		o.queue = nil
		o.mu.Unlock()
		var size int64
		for _, part := range batch {
			size += int64(len(part))
		}
		_, _ = batch.WriteTo(o.link) // A guest that is gone is noticed by the reader.
		o.mu.Lock()
		o.unsent -= size
	}
}
