package engine

import (
	"sync"
	"time"
)

// clock measures the time that counts against a run's timeout. It starts paused.
type clock struct {
	limit  time.Duration
	expire func()

	mu      sync.Mutex
	running int
	used    time.Duration
	since   time.Time
	timer   *time.Timer
}

// run undoes one pause, or the one that the clock starts with.
func (c *clock) run() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running++; c.running == 1 {
		c.since, c.timer = time.Now(), time.AfterFunc(c.limit-c.used, c.expire)
	}
}

func (c *clock) pause() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running--; c.running == 0 {
		c.timer.Stop()
		c.used += time.Since(c.since)
	}
}

func (c *clock) elapsed() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running > 0 {
		return c.used + time.Since(c.since)
	}
	return c.used
}
