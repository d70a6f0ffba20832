package rocketmq

import (
	"context"
	"fmt"
	"slices"
	"time"
	"unicode/utf16"
)

// SubscribeConfig describes how a consumer shares queues with its group. The zero value is valid.
//
// Its functions are called one at a time, on a goroutine of the consumer, and must
// not close the consumer or its client. Close waits for OnRevoked, so nothing that
// OnRevoked waits for may call it either. Their context ends when the consumer has closed, or 10 s into Close.
type SubscribeConfig struct {
	// OnAssigned is told of gained queues, each with the offset at which it starts.
	// Polls return nothing from them until it has returned, so it may Seek or Pause.
	OnAssigned func(ctx context.Context, starts map[Queue]int64)
	// OnRevoked is told of queues that polls have stopped serving, and that are given
	// up once it returns. Each comes with the Next of its last polled batch, or else
	// where it started or was sought. To repeat nothing, wait until those batches
	// are processed, and Commit.
	OnRevoked func(ctx context.Context, polled map[Queue]int64)
	// Allocate picks the share of the member self from the queues of one topic. Both
	// lists are sorted as Java sorts them. All members must follow the same rule.
	// The default is that of Java's AllocateMessageQueueAveragely.
	Allocate func(self string, members []string, queues []Queue) []Queue
}

// Subscribe shares the queues of the consumer's topics with the other members of
// its group until Close. All members must subscribe to the same topics. A gained
// queue starts at the group's offset, or else at the configured Start. If that is
// [Latest] or a time, it is committed, so that every later owner goes on from there.
// The context bounds only this call, which does not wait for any queue.
//
// A member locks its queues on the brokers, so the next owner starts only after
// OnRevoked has returned, or after the member has been gone for 10 s. Java's lite
// pull consumers take no locks, so a queue that moves to or from one can repeat messages.
//
// Subscribe excludes Assign and AssignAt, and any other consumer of the group on the same client.
func (c *PullConsumer) Subscribe(ctx context.Context, config SubscribeConfig) error {
	if config.Allocate == nil {
		config.Allocate = allocateEvenly
	}
	b := newBalancer(c, config)
	if err := b.check(ctx); err != nil {
		return fmt.Errorf("subscribing to group %s: %w", c.config.Group, err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.leaving:
		return ErrClosed
	case c.subscribed():
		return errorOf(ErrInvalid, "the consumer has already subscribed")
	case len(c.fetchers) > 0:
		return errorOf(ErrInvalid, "a consumer with assigned queues cannot subscribe: use either Assign or Subscribe")
	}
	if err := c.client.subscribe(c, b); err != nil {
		return err
	}
	balancing, stop := context.WithCancel(c.lifetime)
	b.stop = stop
	b.callbacks, b.giveUp = context.WithCancel(c.lifetime)
	c.running.Go(func() { b.run(balancing) })
	c.running.Go(b.renewClaims)
	return nil
}

func (c *PullConsumer) subscribed() bool { return c.balancer.Load() != nil }

var errSubscribed = errorOf(ErrInvalid, "a consumer that has subscribed gets its queues from the group: use either Assign or Subscribe")

// unsubscribe revokes every queue, while the consumer can still commit.
func (c *PullConsumer) unsubscribe() {
	c.mu.Lock()
	c.leaving = true
	b := c.balancer.Load()
	c.mu.Unlock()
	if b != nil {
		defer time.AfterFunc(c.client.lease, b.giveUp).Stop()
		b.stop()
		<-b.stopped
	}
}

// subscribe installs the balancer, unless the consumer has company in its group.
func (c *Client) subscribe(consumer *PullConsumer, b *balancer) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if slices.ContainsFunc(c.consumers, func(other *PullConsumer) bool { return other != consumer && other.group == consumer.group }) {
		return sharedIdentity(consumer.group)
	}
	consumer.balancer.Store(b)
	return nil
}

func sharedIdentity(group string) error {
	return errorOf(ErrInvalid, "a client is one member of group %s, so a consumer that subscribes must be its only one there: give each its own client", group)
}

// allocateEvenly gives each member a run of queues, and the first members one more if some are left over.
func allocateEvenly(self string, members []string, queues []Queue) []Queue {
	i := slices.Index(members, self)
	size, extra := len(queues)/len(members), len(queues)%len(members)
	return queues[i*size+min(i, extra) : (i+1)*size+min(i+1, extra)]
}

// compareAsJava orders by UTF-16 units, which beyond U+FFFF is not the order of bytes.
func compareAsJava(a, b string) int {
	if a == b {
		return 0
	}
	return slices.Compare(utf16.Encode([]rune(a)), utf16.Encode([]rune(b)))
}
