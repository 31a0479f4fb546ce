package engine

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/glovebox/glovebox/internal/config"
)

func TestSlotsGoInOrderOfArrival(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var g gate
		g.resize(config.Limits{ConcurrentRuns: 1, QueuedRuns: 3})
		impatient, giveUp := context.WithCancel(t.Context())
		var order []int
		for n, ctx := range []context.Context{t.Context(), t.Context(), impatient, t.Context()} {
			if refusal := g.admit(); refusal != nil {
				t.Fatal(refusal)
			}
			go func() {
				p := place{gate: &g, ticket: true}
				defer p.close()
				if p.take(ctx) == nil {
					order = append(order, n)
					time.Sleep(time.Second)
				}
			}()
			synctest.Wait()
		}
		if g.admit() == nil {
			t.Error("a fifth run was admitted")
		}
		giveUp()
		time.Sleep(time.Minute)
		synctest.Wait()
		if !slices.Equal(order, []int{0, 1, 3}) || g.tickets != 0 || g.running != 0 {
			t.Errorf("they ran as %v, and left %d tickets and %d slots taken", order, g.tickets, g.running)
		}
	})
}

func TestTheClockCountsOnlyWhileNothingPausesIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, expired := time.Now(), make(chan time.Time, 1)
		c := clock{limit: 3 * time.Second, expire: func() { expired <- time.Now() }}
		for _, step := range []func(){c.run, c.pause, c.pause, c.run, c.run} {
			time.Sleep(time.Second)
			step()
		}
		if after := (<-expired).Sub(began); after != 7*time.Second || c.elapsed() != c.limit {
			t.Errorf("it expired after %v, having counted %v", after, c.elapsed())
		}
	})
}
