package engine

import (
	"context"
	"sync"
	"time"
)

// A presence knows until when, at the least, the store holds this worker to be present.
type presence struct {
	mu      sync.Mutex
	until   time.Time
	renewed chan struct{}
}

func newPresence() *presence { return &presence{renewed: make(chan struct{})} }

func (p *presence) extend(until time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	close(p.renewed)
	p.until, p.renewed = until, make(chan struct{})
}

// await returns once the worker's leases are known to hold. A task that was lost meanwhile has its
// context cancelled before that.
func (p *presence) await(ctx context.Context) error {
	for {
		p.mu.Lock()
		until, renewed := p.until, p.renewed
		p.mu.Unlock()
		if ctx.Err() != nil || time.Now().Before(until) {
			return context.Cause(ctx)
		}
		select {
		case <-ctx.Done():
		case <-renewed:
		}
	}
}
