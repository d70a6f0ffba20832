package pop

import (
	"context"
	"sync"
	"time"
)

const (
	spareMessages = 512
	maxHeldBytes  = 64 << 20
)

// A gate holds receives back while enough messages wait for their turn, so that other workers get them,
// or for their output, so that a slow sink bounds memory. Receives in flight come on top.
type gate struct {
	maxWaiting, maxHeld int

	mu                   sync.Mutex
	waiting, held, bytes int
	opened               chan struct{} // not nil while someone waits
	// progressed is when a message last succeeded, or else when the first of those held came.
	progressed time.Time
}

func newGate(c Config) *gate {
	return &gate{maxWaiting: c.Batch, maxHeld: c.Concurrency + spareMessages}
}

func (g *gate) isOpen() bool {
	return g.waiting < g.maxWaiting && g.held < g.maxHeld && g.bytes < maxHeldBytes
}

func (g *gate) add(waiting, held, bytes int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.held == 0 {
		g.progressUpTo(time.Now())
	}
	g.waiting, g.held, g.bytes = g.waiting+waiting, g.held+held, g.bytes+bytes
	if g.opened != nil && g.isOpen() {
		close(g.opened)
		g.opened = nil
	}
}

// noteProgress takes a time, which is ahead if the user has asked for that long.
func (g *gate) noteProgress(at time.Time) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.progressUpTo(at)
}

func (g *gate) progressUpTo(at time.Time) {
	if at.After(g.progressed) {
		g.progressed = at
	}
}

// stalledFor is how long messages have been held with no progress.
func (g *gate) stalledFor() time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.held == 0 {
		return 0
	}
	return time.Since(g.progressed)
}

// await returns false once the context has ended.
func (g *gate) await(ctx context.Context) bool {
	g.mu.Lock()
	if !g.isOpen() && g.opened == nil {
		g.opened = make(chan struct{})
	}
	opened := g.opened
	g.mu.Unlock()
	if opened != nil {
		select {
		case <-opened:
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}
