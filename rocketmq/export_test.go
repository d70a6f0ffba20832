package rocketmq

import (
	"context"
	"time"
)

// Hurry makes the client retry almost at once, so that tests of long outages are short.
func (c *Client) Hurry() {
	c.pause = func(ctx context.Context, _ int) error {
		select {
		case <-time.After(2 * time.Millisecond):
		case <-ctx.Done():
		}
		return ctx.Err()
	}
}

// SetLease changes a member's lease, and with it how often the member looks at its group.
func (c *Client) SetLease(lease time.Duration) { c.lease = lease }

// Prefetched returns the bytes that wait to be polled, and whether any pull is in flight.
func (c *PullConsumer) Prefetched() (bytes int, pulling bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, f := range c.turns {
		bytes += f.readyBytes + f.windowBytes
		pulling = pulling || f.inFlight > 0 || f.conn == nil
	}
	return bytes, pulling
}

// SetGuardInterval changes how often guards look.
func (c *Client) SetGuardInterval(interval time.Duration) { c.guardEvery = interval }

// SincePops feeds a new guard the versions that a broker shows in turn, and returns the age of the last.
func (c *Client) SincePops(versions ...int64) (age time.Duration) {
	g := c.newGuard(pullKind, "group", nil)
	for _, version := range versions {
		age = g.sincePop(popTrail{}, version)
	}
	return age
}

var IndexLag = indexLag

func (c *Client) FlushesEachSend(ctx context.Context, q Queue) (bool, error) {
	return c.flushesEachSend(ctx, q)
}
