package testenv

import (
	"context"
	"io"
	"net"
	"sync"
	"testing"
)

// Relay carries connections to an address, and holds their bytes back while it is locked.
type Relay struct {
	sync.RWMutex
	// Address is where it listens.
	Address string
	// Cut closes it and its connections.
	Cut func()
}

// StartRelay listens at from, whose port may be 0, until the test ends.
func StartRelay(t testing.TB, from, to string) *Relay {
	t.Helper()
	listener, err := net.Listen("tcp", from)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cut := context.WithCancel(context.Background())
	t.Cleanup(cut)
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	relay := &Relay{Address: listener.Addr().String(), Cut: cut}
	carry := func(to, from net.Conn) {
		context.AfterFunc(ctx, func() { _ = to.Close() })
		_, _ = io.Copy(heldWriter{to, relay}, from)
		_ = to.Close()
	}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			if far, err := net.Dial("tcp", to); err == nil {
				go carry(near, far)
				go carry(far, near)
			}
		}
	}()
	return relay
}

type heldWriter struct {
	io.Writer
	relay *Relay
}

func (w heldWriter) Write(data []byte) (int, error) {
	w.relay.RLock()
	defer w.relay.RUnlock()
	return w.Writer.Write(data)
}
