package rocketmq

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/mq/remoting"
)

// routePatience keeps a silent name server from holding up a hand-over.
const routePatience = time.Second

// A balancer keeps a subscribed consumer's queues equal to its share. Each pass
// works that out anew, so a notification that is lost or a step that fails costs only time.
type balancer struct {
	consumer *PullConsumer
	config   SubscribeConfig
	wake     chan struct{}
	stop     context.CancelFunc
	stopped  chan struct{}
	claims   map[Queue]*claim // guarded by the consumer's lock

	// callbacks is their context, and giveUp ends it.
	callbacks context.Context
	giveUp    context.CancelFunc

	subscribed time.Time
	original   map[string]*route // at that time

	// Only run uses the rest.
	group    memberList
	loose    map[Queue]time.Time // without a claim, but perhaps locked by this member at that time
	routed   time.Time
	troubled bool
}

func newBalancer(c *PullConsumer, config SubscribeConfig) *balancer {
	return &balancer{
		consumer: c, config: config, wake: make(chan struct{}, 1), stopped: make(chan struct{}),
		claims: map[Queue]*claim{}, loose: map[Queue]time.Time{}, subscribed: time.Now(), original: c.routes(),
		group: memberList{consumer: c, departed: map[string]time.Time{}, listings: map[string]listing{}},
	}
}

// check finds the members, and whether the servers allow locks. Freeing those of nobody changes nothing.
func (b *balancer) check(ctx context.Context) error {
	if b.consumer.lifetime.Err() != nil {
		return ErrClosed
	}
	if err := b.group.refresh(ctx); err != nil {
		return err
	}
	for _, err := range b.unlockAll(ctx, b.consumer.client.id+"@nobody") {
		if err != nil && !isOutage(err) {
			return err
		}
	}
	return ctx.Err()
}

func (b *balancer) run(ctx context.Context) {
	defer close(b.stopped)
	for ctx.Err() == nil {
		select {
		case <-time.After(b.pass(ctx)):
		case <-b.wake:
			b.routed = time.Time{} // Members agree sooner if all look at the route when one joins.
		case <-ctx.Done():
		}
	}
	b.revokeAllBut(nil)
	leaving, cancel := context.WithTimeout(b.consumer.lifetime, leaveTimeout)
	defer cancel()
	_ = b.freeAllBut(leaving, nil) // The others free what is left, after the lease.
}

// pass returns how soon the next is due.
func (b *balancer) pass(ctx context.Context) time.Duration {
	c, lease := b.consumer, b.consumer.client.lease
	b.refreshRoutes(ctx)
	lookup := b.group.refresh(ctx)
	if ctx.Err() != nil {
		return 0
	}
	share := b.share()
	b.revokeAllBut(share)
	err := cmp.Or(b.freeAllBut(ctx, share), lookup)
	var waiting bool
	if lookup == nil {
		// It is asked first, so that a lease which ends in between does not give a queue whose lock is yet to be freed.
		longAlone := b.group.longAlone()
		b.freeDeparted(ctx)
		var gaining error
		waiting, gaining = b.gain(ctx, share, longAlone)
		err = cmp.Or(err, gaining)
	}
	if err != nil && !b.troubled && ctx.Err() == nil {
		c.client.config.Logger.Warn("cannot share out the queues, and will keep trying", "group", c.config.Group, "error", err)
	}
	b.troubled = err != nil
	viaProxy := slices.ContainsFunc(slices.Collect(maps.Values(c.routes())), func(r *route) bool { return r.viaProxy })
	switch {
	case waiting: // Nothing announces that a lock is free.
		return lease / 50
	case err != nil || viaProxy: // A proxy does not announce members either.
		return lease / 10
	}
	return lease / 2
}

func (b *balancer) refreshRoutes(ctx context.Context) {
	c := b.consumer
	if time.Since(b.routed) < c.client.lease/4 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, routePatience)
	defer cancel()
	each(slices.Collect(maps.Keys(c.filters)), func(topic string) error {
		_, err := c.client.freshRoute(ctx, topic) // After an error the last route stays in use.
		return err
	})
	b.routed = time.Now()
}

// share returns the queues that this member should have.
func (b *balancer) share() map[Queue]bool {
	share := map[Queue]bool{}
	for _, r := range b.consumer.routes() {
		if len(r.readable) == 0 {
			continue
		}
		queues := slices.Clone(r.readable)
		slices.SortStableFunc(queues, func(a, b Queue) int { return compareAsJava(a.Broker, b.Broker) })
		for _, q := range b.config.Allocate(b.consumer.client.id, slices.Clone(b.group.members), queues) {
			if _, exists := slices.BinarySearchFunc(r.readable, q, compareQueues); exists {
				share[q] = true
			}
		}
	}
	return share
}

// revokeAllBut also revokes the queues of the share whose claims are lost, so that they start afresh.
func (b *balancer) revokeAllBut(share map[Queue]bool) {
	c := b.consumer
	polled := map[Queue]int64{}
	c.mu.Lock()
	for q, cl := range b.claims {
		if !share[q] || cl.lost(c.client.lease) {
			polled[q] = c.fetchers[q].polled
			c.remove(c.fetchers[q])
		}
	}
	c.mu.Unlock()
	queues := slices.Collect(maps.Keys(polled))
	b.announce("queues revoked", b.config.OnRevoked, polled)
	for _, q := range queues {
		c.mu.Lock()
		cl := b.claims[q]
		delete(b.claims, q)
		c.mu.Unlock()
		cl.uses.Wait()
		b.loose[q] = time.Now()
	}
}

func (b *balancer) announce(event string, callback func(context.Context, map[Queue]int64), offsets map[Queue]int64) {
	if len(offsets) == 0 {
		return
	}
	c := b.consumer
	c.client.config.Logger.Info(event, "group", c.config.Group, "queues", len(offsets), "members", len(b.group.members))
	if callback != nil {
		callback(b.callbacks, offsets)
	}
}

// freeAllBut frees this member's loose locks. Those that it cannot are left for the next pass.
func (b *balancer) freeAllBut(ctx context.Context, share map[Queue]bool) error {
	maps.DeleteFunc(b.loose, func(_ Queue, locked time.Time) bool { return time.Since(locked) > lockLifetime })
	var mu sync.Mutex
	unwanted := slices.DeleteFunc(slices.Collect(maps.Keys(b.loose)), func(q Queue) bool { return share[q] })
	return cmp.Or(eachBroker(unwanted, func(queues []Queue) error {
		if _, err := b.consumer.client.askLocks(ctx, remoting.UnlockQueues, b.consumer.group, b.consumer.client.id, queues); err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		for _, q := range queues {
			delete(b.loose, q)
		}
		return nil
	})...)
}

// freeDeparted frees the locks of members whose leases have run out, which a broker would keep for a minute.
func (b *balancer) freeDeparted(ctx context.Context) {
	for id, left := range b.group.departed {
		gone := time.Since(left)
		if gone > lockLifetime || gone > b.consumer.client.lease && cmp.Or(b.unlockAll(ctx, id)...) == nil {
			delete(b.group.departed, id)
		}
	}
}

func (b *balancer) unlockAll(ctx context.Context, member string) []error {
	var queues []Queue
	for _, r := range b.consumer.routes() {
		queues = append(queues, r.readable...)
	}
	return eachBroker(queues, func(queues []Queue) error {
		_, err := b.consumer.client.askLocks(ctx, remoting.UnlockQueues, b.consumer.group, member, queues)
		return err
	})
}

var errLocked = errors.New("another member has the lock")

// gain starts the queues of the share that it can, and reports whether any waits for another member's lock.
func (b *balancer) gain(ctx context.Context, share map[Queue]bool, longAlone bool) (waiting bool, err error) {
	c := b.consumer
	var missing []Queue
	c.mu.Lock()
	for q := range share {
		if b.claims[q] == nil {
			missing = append(missing, q)
			b.loose[q] = time.Now() // A lock may be granted although its reply is lost.
		}
	}
	c.mu.Unlock()
	starts := map[Queue]int64{}
	for _, outcome := range eachBroker(missing, func(queues []Queue) error { return b.start(ctx, queues, starts, longAlone) }) {
		if errors.Is(outcome, errLocked) {
			waiting = true
		} else {
			err = cmp.Or(err, outcome)
		}
	}
	gained := slices.Collect(maps.Keys(starts))
	b.announce("queues assigned", b.config.OnAssigned, starts)
	c.forAssigned(gained, func(f *fetcher) {
		delete(b.loose, f.queue)
		f.unannounced = false
		f.signal()
	})
	return waiting, err
}

// start locks queues of one broker, and only then asks where each begins. It adds to starts under the consumer's lock.
func (b *balancer) start(ctx context.Context, queues []Queue, starts map[Queue]int64, longAlone bool) error {
	c, sent := b.consumer, time.Now()
	locked, err := c.client.askLocks(ctx, remoting.LockQueues, c.group, c.client.id, queues)
	if err != nil {
		return err
	}
	return cmp.Or(each(queues, func(q Queue) error {
		// A process that was killed and started again finds the locks of its former self, whose id it does not know.
		if !locked[q] && !longAlone {
			return errLocked
		}
		first := b.firstStart(q)
		offset, committed, err := c.startOf(ctx, q, first)
		if err == nil && !committed && first.dependsOnEnd() {
			// The next owner would otherwise begin at a later end, and skip what lies between.
			err = c.client.SetGroupOffset(ctx, c.config.Group, q, offset)
		}
		if err != nil {
			return err
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		b.claims[q], starts[q] = &claim{renewed: sent, locked: locked[q]}, offset
		c.add(q, offset)
		c.fetchers[q].unannounced, c.fetchers[q].claim = true, b.claims[q]
		return nil
	})...)
}

// firstStart is for a queue without a group offset. The end of one that came later would skip its first messages.
func (b *balancer) firstStart(q Queue) Position {
	start, r := b.consumer.config.Start, b.original[q.Topic]
	if start.kind == atLatest && (r == nil || !slices.Contains(r.readable, q)) {
		return AtTime(b.subscribed)
	}
	return start
}
