// Package busy measures how long something that many goroutines share is in use.
package busy

import (
	"sync"
	"time"
)

var epoch = time.Now()

// An Instant is a reading of the monotonic clock alone, which costs half of what [time.Now] does.
type Instant time.Duration

// Now returns the present instant.
func Now() Instant { return Instant(time.Since(epoch)) }

// A Clock runs while at least one goroutine has entered and not left. A goroutine may also leave
// first and enter afterwards, which never starts it. A nil Clock does nothing.
type Clock struct {
	mu     sync.Mutex
	inside int
	since  Instant
	total  time.Duration
	shown  time.Duration
}

// Enter counts one more goroutine in.
func (c *Clock) Enter(now Instant) {
	if c == nil {
		return
	}
	c.mu.Lock()
	c.inside++
	if c.inside == 1 {
		// Goroutines may arrive in another order than they read the time in, and no instant counts twice.
		if c.total == 0 || now > c.since {
			c.since = now
		}
	}
	c.mu.Unlock()
}

// Leave counts one out.
func (c *Clock) Leave(now Instant) {
	if c == nil {
		return
	}
	c.mu.Lock()
	c.inside--
	if c.inside == 0 && now > c.since {
		c.total, c.since = c.total+time.Duration(now-c.since), now
	}
	c.mu.Unlock()
}

// Run keeps the clock going until the result is called.
func (c *Clock) Run() (stop func()) {
	if c == nil {
		return func() {}
	}
	c.Enter(Now())
	return func() { c.Leave(Now()) }
}

// Total includes the time of those who are still inside. One of them may have read the time at which
// it leaves already, but the total never falls, since Prometheus would take that for a restart.
func (c *Clock) Total() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	total := c.total
	if c.inside > 0 {
		total += time.Duration(max(Now()-c.since, 0))
	}
	c.shown = max(c.shown, total)
	return c.shown
}
