package cli

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/rocketmq"
)

const (
	// A cursor reads ahead this far, which bounds the memory of a topic with many queues.
	pageMessages = 256
	pageBytes    = 1 << 20
	queuesAtOnce = 16
)

// A browser reads a topic's queues without joining a group.
type browser struct {
	client       *rocketmq.Client
	topic, group string
	matches      func(property func(name string) string) bool
	cursors      []*cursor
}

// A cursor is a place in one queue.
type cursor struct {
	queue rocketmq.Queue
	// The offsets from next up to end are yet to be read.
	next, end int64
	page      []rocketmq.Message
}

// A sighting is a message and the queue that holds it.
type sighting struct {
	*rocketmq.Message
	queue rocketmq.Queue
}

// indexedQueues returns a topic's queues once all that was sent to them can be read.
func indexedQueues(ctx context.Context, client *rocketmq.Client, topic string) ([]rocketmq.Queue, error) {
	queues, err := client.Queues(ctx, topic)
	if err != nil {
		return nil, err
	}
	oneOfEachBroker := slices.CompactFunc(slices.Clone(queues), func(a, b rocketmq.Queue) bool { return a.Broker == b.Broker })
	return queues, forAll(oneOfEachBroker, func(q rocketmq.Queue) error { return client.AwaitIndex(ctx, q) })
}

func forAll[T any](items []T, do func(T) error) error {
	var group errgroup.Group
	group.SetLimit(queuesAtOnce)
	for _, item := range items {
		group.Go(func() error { return do(item) })
	}
	return group.Wait()
}

// extend moves each cursor's end to that of its queue. A queue that is new starts at its first message.
func (b *browser) extend(ctx context.Context, queues []rocketmq.Queue) error {
	for _, queue := range queues {
		if !slices.ContainsFunc(b.cursors, func(c *cursor) bool { return c.queue == queue }) {
			b.cursors = append(b.cursors, &cursor{queue: queue})
		}
	}
	return forAll(b.cursors, func(c *cursor) error {
		if !slices.Contains(queues, c.queue) {
			c.end = c.next // its broker is away, and it keeps its place
			return nil
		}
		held, err := b.client.Range(ctx, c.queue)
		if err != nil {
			return err
		}
		c.next, c.end = min(max(c.next, held.Min), held.Max), held.Max
		return nil
	})
}

func (b *browser) skipToTime(ctx context.Context, at time.Time) error {
	return forAll(b.cursors, func(c *cursor) (err error) {
		c.next, err = b.client.OffsetAt(ctx, c.queue, at)
		return err
	})
}

// skipToLast leaves at least the last n matches of each queue to be read, since any one may have all
// of the topic's last n. It returns how many that leaves in all.
func (b *browser) skipToLast(ctx context.Context, n int64) (left int64, _ error) {
	var total atomic.Int64
	err := forAll(b.cursors, func(c *cursor) error {
		from, found := c.end, int64(0)
		// The span doubles for a filter that few messages pass.
		for span := n; found < n && from > c.next; span *= 2 {
			to := from
			span = min(span, to-c.next)
			from -= span
			if _, err := b.scan(ctx, c.queue, from, to, func(*rocketmq.Message) bool { found++; return true }); err != nil {
				return err
			}
		}
		c.next = from
		total.Add(found)
		return nil
	})
	return total.Load(), err
}

// scan visits the matches between two offsets until visit returns false, and returns where to go on.
func (b *browser) scan(ctx context.Context, queue rocketmq.Queue, from, to int64, visit func(*rocketmq.Message) bool) (int64, error) {
	next := to
	_, err := b.client.Scan(ctx, b.group, queue, from, func(m *rocketmq.Message) bool {
		if m.Offset < to && b.matches(m.Property) && !visit(m) {
			next = m.Offset + 1
		}
		return m.Offset+1 < next
	})
	return next, err
}

func (b *browser) turnPage(ctx context.Context, c *cursor) error {
	if len(c.page) > 0 || c.next >= c.end {
		return nil
	}
	var page []rocketmq.Message
	size := 0
	next, err := b.scan(ctx, c.queue, c.next, c.end, func(m *rocketmq.Message) bool {
		page, size = append(page, *m), size+len(m.Body)
		return len(page) < pageMessages && size < pageBytes
	})
	if err == nil {
		c.page, c.next = page, next
	}
	return err
}

// messages yields all that the cursors have left, merged by the time at which they were stored.
func (b *browser) messages(ctx context.Context) iter.Seq2[sighting, error] {
	return func(yield func(sighting, error) bool) {
		err := forAll(b.cursors, func(c *cursor) error { return b.turnPage(ctx, c) })
		for err == nil {
			c := b.earliest()
			if c == nil {
				return
			}
			m := &c.page[0]
			c.page = c.page[1:]
			if !yield(sighting{m, c.queue}, nil) {
				return
			}
			err = b.turnPage(ctx, c)
		}
		yield(sighting{}, err)
	}
}

func (b *browser) earliest() (first *cursor) {
	for _, c := range b.cursors {
		if len(c.page) > 0 && (first == nil || compareMessages(&c.page[0], &first.page[0]) < 0) {
			first = c
		}
	}
	return first
}

// compareMessages settles a tie by the ids, which one producer gives in rising order.
func compareMessages(a, b *rocketmq.Message) int {
	if order := a.Stored().Compare(b.Stored()); order != 0 {
		return order
	}
	return cmp.Compare(a.ID(), b.ID())
}
