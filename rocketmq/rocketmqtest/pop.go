package rocketmqtest

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/internal/mq/embedded"
	"github.com/sluice/sluice/internal/mq/remoting"
	"github.com/sluice/sluice/internal/mq/sql92"
)

// lookEvery is how often a held pop looks for messages that are new or have become visible again.
const lookEvery = 10 * time.Millisecond

var defaultBackoff = []time.Duration{
	time.Second, 5 * time.Second, 10 * time.Second, 30 * time.Second, time.Minute, 2 * time.Minute, 3 * time.Minute, 4 * time.Minute, 5 * time.Minute,
	6 * time.Minute, 7 * time.Minute, 8 * time.Minute, 9 * time.Minute, 10 * time.Minute, 20 * time.Minute, 30 * time.Minute, time.Hour, 2 * time.Hour,
}

func (b *Broker) policyOf(group string) Policy {
	policy := b.policies[group]
	policy.Retries = cmp.Or(policy.Retries, 16)
	if len(policy.Backoff) == 0 {
		policy.Backoff = defaultBackoff
	}
	return policy
}

type groupTopic struct{ group, topic string }

// popActivity is all that a broker shows of consumers behind a proxy.
type popActivity struct {
	held   int64
	latest time.Time
}

// popBrokers is the cluster as its proxy sees it.
type popBrokers struct{ *Cluster }

func (c popBrokers) Access() (string, *tls.Config, map[string]string) {
	return c.config.Host, c.config.TLS, c.config.Users
}

func (c popBrokers) Route(name string) (route []embedded.Queues) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.createOnLookup(name)
	for _, b := range c.brokers {
		if t := b.topics[name]; t != nil && b.running() {
			route = append(route, embedded.Queues{
				Broker: b.Name(), Count: t.readQueues, Readable: t.perm&remoting.PermRead != 0, Writable: t.perm&remoting.PermWrite != 0, FIFO: t.fifo,
			})
		}
	}
	return route
}

func (c popBrokers) Policy(group string) (embedded.Policy, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, b := range c.brokers {
		if b.useGroup(group) {
			return embedded.Policy(b.policyOf(group)), true
		}
	}
	return embedded.Policy{}, false
}

// at runs do under the cluster's lock, for a broker that is running.
func (c popBrokers) at(name string, do func(*Broker) error) error {
	b := c.Broker(name)
	if b == nil {
		return fmt.Errorf("there is no broker %q", name)
	}
	defer b.lock()()
	if !b.running() {
		return errors.New("broker " + name + " is down")
	}
	return do(b)
}

func (c popBrokers) Pop(ctx context.Context, request embedded.Pop) (popped []embedded.Popped, _ error) {
	filter := subscription{Expression: request.Filter}
	if request.SQL {
		filter.Type = sqlType
		if _, err := sql92.Parse(request.Filter); err != nil || c.config.NoSQL {
			return nil, embedded.ErrFilter
		}
	}
	matches, key := filter.compile(), groupTopic{request.Group, request.Topic}
	if matches == nil {
		return nil, embedded.ErrFilter
	}
	var activity *popActivity
	err := c.at(request.Broker, func(b *Broker) error {
		activity = cmp.Or(b.pops[key], new(popActivity))
		b.pops[key], activity.latest = activity, time.Now()
		activity.held++
		return nil
	})
	if err != nil {
		return nil, err
	}
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		activity.held--
	}()
	for {
		err := c.at(request.Broker, func(b *Broker) error {
			t := b.topics[request.Topic]
			if t == nil || t.readQueues == 0 || t.perm&remoting.PermRead == 0 || !b.useGroup(request.Group) {
				return fmt.Errorf("broker %s does not serve topic %s to group %s", b.Name(), request.Topic, request.Group)
			}
			first := rand.IntN(t.readQueues)
			for i := range t.readQueues {
				queue := groupQueue{request.Group, request.Topic, (first + i) % t.readQueues}
				popped = append(popped, b.popQueue(queue, matches, request.Max-len(popped), request.Invisible)...)
			}
			return nil
		})
		if err != nil || len(popped) > 0 || backoff.Sleep(ctx, lookEvery) != nil {
			return popped, err
		}
	}
}

// withLease calls do if the handle is the message's latest. A real broker accepts an older one, to no effect.
func (c popBrokers) withLease(l embedded.Lease, do func(b *Broker, key groupQueue, offset int64)) error {
	r, err := parseReceipt(l.Handle)
	if err != nil || !time.Now().Before(r.visible) {
		return embedded.ErrHandle
	}
	return c.at(r.broker, func(b *Broker) error {
		key := groupQueue{l.Group, l.Topic, r.queue}
		if held := b.leasesOf(key).byOffset[r.offset]; held != nil && held.serial == r.serial {
			do(b, key, r.offset)
		}
		return nil
	})
}

func (c popBrokers) Ack(l embedded.Lease) error { return c.withLease(l, (*Broker).acknowledge) }

func (c popBrokers) DeadLetter(l embedded.Lease) error { return c.withLease(l, (*Broker).deadLetter) }

func (c popBrokers) Hide(l embedded.Lease, span time.Duration, countsAsAttempt bool) (handle string, _ error) {
	handle = l.Handle
	err := c.withLease(l, func(b *Broker, key groupQueue, offset int64) {
		held := b.leases[key].byOffset[offset]
		held.untried = !countsAsAttempt
		handle = b.hide(key, offset, span)
	})
	return handle, err
}
