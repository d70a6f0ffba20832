package rocketmq

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/internal/mq/remoting"
)

const (
	// A message can be acknowledged a little before it can be read, so an offset
	// beyond the end is given this long to come true.
	beyondEndGrace = 500 * time.Millisecond
	// At each tick the queues are asked for their ends. One is silent if it has given nothing recently.
	tickInterval = 1500 * time.Millisecond
	recently     = 500 * time.Millisecond
)

// QueueStatus is what a consumer last knew of a queue.
type QueueStatus struct {
	// Next is where the next poll goes on. End is the end of the queue in the
	// latest reply, and never below Next.
	Next, End int64
	// Err is why the queue is not being read, or nil. Anything but an
	// [*OffsetError] or a [*MessageError] is retried until it passes.
	Err error
	// Since is when the trouble began.
	Since time.Time
	// Retries counts the pulls and connections that have failed since the queue was assigned.
	Retries int64
}

// Status reports on an assigned queue without any I/O.
func (c *PullConsumer) Status(q Queue) QueueStatus {
	c.mu.Lock()
	defer c.mu.Unlock()
	f, err := c.fetcherOf(q)
	if err != nil {
		return QueueStatus{Err: err}
	}
	return QueueStatus{Next: f.position, End: max(f.lastEnd, f.position), Err: cmp.Or(f.stuck, f.outage), Since: f.since, Retries: f.retries}
}

// health is a fetcher's connection, and its troubles.
type health struct {
	conn        *remoting.Conn // nil while a goroutine connects
	link        linkKey
	failures    int   // in a row
	retries     int64 // ever
	outage      error
	since       time.Time
	beyondSince time.Time
}

func (f *fetcher) succeed() {
	if f.outage != nil {
		f.consumer.client.config.Logger.Info("reading again", "queue", f.queue.String(), "after", time.Since(f.since))
	}
	f.failures, f.outage, f.since, f.beyondSince = 0, nil, time.Time{}, time.Time{}
}

// fail shows an outage and tries again later.
func (f *fetcher) fail(err error) {
	if f.outage == nil {
		f.since = time.Now()
		f.consumer.client.config.Logger.Warn("cannot read, and will keep trying", "queue", f.queue.String(), "error", err)
	}
	f.outage = fmt.Errorf("%v: %w", f.queue, err)
	f.failures++
	f.retries++
	f.reconnect()
}

// reconnect starts a new round at the queue's present master, after a pause if there have been failures.
func (f *fetcher) reconnect() {
	f.newRound()
	f.conn = nil
	c, failures := f.consumer, f.failures
	c.running.Go(func() {
		if failures > 0 && c.client.pause(c.lifetime, failures-1) != nil {
			return
		}
		var conn *remoting.Conn
		link, err := c.client.locate(c.lifetime, f.queue, pullTraffic, failures > 0)
		if err == nil {
			conn, err = c.client.connect(c.lifetime, link)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		switch {
		case f.removed || errors.Is(err, ErrClosed):
		case err != nil:
			f.fail(err)
		default:
			f.conn, f.link = conn, link
			f.pump()
		}
	})
}

// moved handles a reply that points to another offset, which is never followed.
func (f *fetcher) moved(p *pull, status string) {
	beyond := p.from > p.held.Max
	if beyond && f.beyondSince.IsZero() {
		f.beyondSince = time.Now()
	}
	switch {
	case status == statusReset || p.from != f.cursor:
		f.newRound()
		f.pump()
	case beyond && time.Since(f.beyondSince) < beyondEndGrace:
		f.failures++
		f.reconnect()
	case beyond || p.from < p.held.Min:
		f.lastEnd = p.held.Max
		f.stick(&OffsetError{Queue: f.queue, Offset: p.from, Range: p.held})
	default:
		f.fail(fmt.Errorf("the broker refuses offset %d, which is in its range (%.100s)", p.from, status))
	}
}

func (f *fetcher) stick(err error) {
	f.newRound()
	f.stuck, f.outage, f.failures, f.since = err, nil, 0, time.Now()
	f.signal()
}

// watch follows brokers that have moved, and asks where the queues end. One ticker
// serves all queues, so that their requests leave in one write.
func (c *PullConsumer) watch() {
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-c.lifetime.Done():
			return
		}
		routes := c.routes()
		c.mu.Lock()
		watched := map[*indexWatch][]*fetcher{}
		for _, f := range c.turns {
			if r := routes[f.queue.Topic]; r != nil && f.conn != nil && r.masters[f.queue.Broker] != f.link.address {
				f.reconnect()
			} else if f.index != nil {
				watched[f.index] = append(watched[f.index], f)
			} else {
				f.askForEnd()
			}
		}
		for index, fetchers := range watched {
			index.confirm(c, fetchers)
		}
		c.mu.Unlock()
	}
}

// routes returns the latest route of each topic that has one.
func (c *PullConsumer) routes() map[string]*route {
	routes := map[string]*route{}
	for topic := range c.filters {
		if r := c.client.routesOf(topic).latest.Load(); r != nil {
			routes[topic] = r
		}
	}
	return routes
}
