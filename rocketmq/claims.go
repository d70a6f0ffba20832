package rocketmq

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/mq/remoting"
)

const (
	// groupLease is how long a member trusts a lock that it cannot renew, and so how
	// long the others leave its locks alone once it is gone. Members must agree on it.
	groupLease = 10 * time.Second
	// lockLifetime is how long a broker keeps a lock that nobody renews or frees.
	lockLifetime = time.Minute
)

// A claim is this member's hold on a queue, from before OnAssigned until after OnRevoked.
type claim struct {
	// uses counts renewals and commits, none of which may reach the broker after the lock is freed.
	uses sync.WaitGroup

	// The consumer's lock guards the rest.
	renewed time.Time
	locked  bool // false while a dead stranger's lock is in the way
	refused bool
}

func (cl *claim) lost(lease time.Duration) bool { return cl.refused || time.Since(cl.renewed) > lease }

type wireQueue struct {
	Topic      string `json:"topic"`
	BrokerName string `json:"brokerName"`
	QueueID    int    `json:"queueId"`
}

func (c *Client) onWire(q Queue) wireQueue { return wireQueue{c.qualify(q.Topic), q.Broker, q.ID} }

func (c *Client) lockRequest(code int, group, member string, queues []Queue) (*remoting.Command, error) {
	asked := make([]wireQueue, len(queues))
	for i, q := range queues {
		asked[i] = c.onWire(q)
	}
	body, err := json.Marshal(map[string]any{"consumerGroup": group, "clientId": member, "mqSet": asked})
	return &remoting.Command{Code: code, Body: body}, err
}

// askLocks locks or frees queues of one broker in a member's name, and returns those that it has locked.
func (c *Client) askLocks(ctx context.Context, code int, group, member string, queues []Queue) (locked map[Queue]bool, err error) {
	request, err := c.lockRequest(code, group, member, queues)
	if err != nil {
		return nil, err
	}
	key, err := c.locate(ctx, queues[0], controlTraffic, cached)
	if err != nil {
		return nil, err
	}
	reply, err := c.call(ctx, key, request)
	if err != nil || code == remoting.UnlockQueues {
		return nil, err
	}
	granted, err := remoting.UnmarshalBody[struct{ LockOKMQSet []wireQueue }](reply.Body)
	locked = map[Queue]bool{}
	for _, q := range queues {
		if slices.Contains(granted.LockOKMQSet, c.onWire(q)) {
			locked[q] = true
		}
	}
	return locked, err
}

// eachBroker runs do for the queues of each broker, all at once.
func eachBroker(queues []Queue, do func([]Queue) error) []error {
	shares := map[string][]Queue{}
	for _, q := range queues {
		shares[q.Broker] = append(shares[q.Broker], q)
	}
	return each(slices.Sorted(maps.Keys(shares)), func(broker string) error { return do(shares[broker]) })
}

// whileOwning renews the claims on the queues, and runs do for each that holds. None is given up meanwhile.
func (b *balancer) whileOwning(ctx context.Context, queues []Queue, do func(Queue) error) error {
	c := b.consumer
	return cmp.Or(eachBroker(queues, func(queues []Queue) error {
		claims := map[Queue]*claim{}
		c.mu.Lock()
		for _, q := range queues {
			if cl := b.claims[q]; cl != nil && !cl.lost(c.client.lease) {
				claims[q] = cl
				cl.uses.Add(1)
				defer cl.uses.Done()
			}
		}
		c.mu.Unlock()
		if err := b.renew(ctx, claims); err != nil {
			return err
		}
		return cmp.Or(each(queues, func(q Queue) error {
			if claims[q] == nil {
				return revoked(q)
			}
			return do(q)
		})...)
	})...)
}

// renew takes claims at one broker, and deletes those that turn out to be lost.
func (b *balancer) renew(ctx context.Context, claims map[Queue]*claim) error {
	if len(claims) == 0 {
		return nil
	}
	c, queues, sent := b.consumer, slices.Collect(maps.Keys(claims)), time.Now()
	locked, err := c.client.askLocks(ctx, remoting.LockQueues, c.group, c.client.id, queues)
	if isOutage(err) && ctx.Err() == nil {
		// One more try gets past a lost request or a moved broker.
		if _, err = c.client.route(ctx, queues[0].Topic, refreshed); err == nil {
			locked, err = c.client.askLocks(ctx, remoting.LockQueues, c.group, c.client.id, queues)
		}
	}
	if err != nil {
		return fmt.Errorf("renewing the locks on broker %s: %w", queues[0].Broker, err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for q, cl := range claims {
		if cl.lost(c.client.lease) || cl.locked && !locked[q] {
			cl.refused = true
			delete(claims, q)
			signal(b.wake)
		} else if sent.After(cl.renewed) {
			cl.renewed, cl.locked = sent, locked[q]
		}
	}
	return nil
}

// renewClaims has its own goroutine, so that a callback may take as long as it needs.
func (b *balancer) renewClaims() {
	c := b.consumer
	ticker := time.NewTicker(c.client.lease / 5)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-b.stopped:
			return
		}
		c.mu.Lock()
		queues := slices.Collect(maps.Keys(b.claims))
		c.mu.Unlock()
		// A silent broker must not cost the claims at the others.
		ctx, cancel := context.WithTimeout(c.lifetime, c.client.lease/3)
		if b.whileOwning(ctx, queues, func(Queue) error { return nil }) != nil {
			signal(b.wake)
		}
		cancel()
	}
}

func revoked(q Queue) error {
	return errorOf(ErrRevoked, "%v is not this member's any more, or not yet", q)
}
