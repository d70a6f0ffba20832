// Package fakes holds a source, a sink and faults that live in memory, for tests of the engine. They
// wait only on channels and timers, so they work inside a testing/synctest bubble.
package fakes

import (
	"cmp"
	"context"
	"strconv"
	"sync"
	"time"

	"github.com/sluice/sluice/source"
)

// A Topic is a source with numbered queues. Set its fields before a job reads it.
type Topic[T any] struct {
	// StoredAt, if set, is the store time of every message, in Unix milliseconds.
	StoredAt int64
	Name     string
	Group    string
	Bounded  bool
	// BatchSize defaults to 100. Pace, if set, says how long a queue takes over each batch.
	BatchSize int
	Pace      func(queue int) time.Duration

	mu       sync.Mutex
	queues   []*queue[T]
	changed  chan struct{}
	shuffles map[string]*Topic[[]byte]
}

type queue[T any] struct {
	values    []T
	stored    []int64
	outage    error
	committed int64
	lost      bool
}

// NewTopic returns a topic with empty queues.
func NewTopic[T any](queues int) *Topic[T] {
	t := &Topic[T]{Name: "fake", changed: make(chan struct{})}
	for range queues {
		t.AddQueue()
	}
	return t
}

func (t *Topic[T]) change(do func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	do()
	close(t.changed)
	t.changed = make(chan struct{})
}

// AddQueue adds an empty queue.
func (t *Topic[T]) AddQueue() { t.change(func() { t.queues = append(t.queues, new(queue[T])) }) }

// Append stores values now.
func (t *Topic[T]) Append(queue int, values ...T) {
	t.change(func() {
		q := t.queues[queue]
		for _, value := range values {
			q.values, q.stored = append(q.values, value), append(q.stored, cmp.Or(t.StoredAt, time.Now().UnixMilli()))
		}
	})
}

// Len counts the values in all queues.
func (t *Topic[T]) Len() (n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, q := range t.queues {
		n += len(q.values)
	}
	return n
}

// SetOutage makes a queue unreadable, or readable again if the error is nil.
func (t *Topic[T]) SetOutage(queue int, err error) { t.change(func() { t.queues[queue].outage = err }) }

// Committed returns the offset that a queue's reader was last told of.
func (t *Topic[T]) Committed(queue int) int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.queues[queue].committed
}

// Describe implements [source.Source].
func (t *Topic[T]) Describe() (source.Info, error) {
	return source.Info{Group: t.Group, Input: "topic " + t.Name, Bounded: t.Bounded}, nil
}

// Open implements [source.Source].
func (t *Topic[T]) Open(context.Context, source.Job) (source.Conn[T], error) {
	return conn[T]{t}, nil
}

type conn[T any] struct{ *Topic[T] }

func (conn[T]) Err() error { return nil }

func (c conn[T]) Plan(ctx context.Context, _ bool) ([]source.Split, error) {
	return c.Discover(ctx, func(string) bool { return false })
}

func (c conn[T]) Discover(_ context.Context, known func(string) bool) (splits []source.Split, _ error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, q := range c.queues {
		if id := strconv.Itoa(i); !q.lost && !known(id) {
			splits = append(splits, source.Split{ID: id, Label: "queue " + id, Broker: brokerOf(i), Stop: int64(len(q.values))})
		}
	}
	return splits, nil
}

func (c conn[T]) Read(_ context.Context, split source.Split, offset int64) (source.Reader[T], error) {
	index, err := strconv.Atoi(split.ID)
	return &reader[T]{topic: c.Topic, index: index, next: offset}, err
}

func (conn[T]) Close() error { return nil }

type reader[T any] struct {
	topic *Topic[T]
	index int
	next  int64
}

func (r *reader[T]) Next(ctx context.Context, batch *source.Batch[T]) error {
	var pause time.Duration
	if r.topic.Pace != nil {
		pause = r.topic.Pace(r.index)
	}
	if pause > 0 {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	for overdue, poll := false, time.After(time.Second); ; {
		changed := r.take(batch, overdue)
		if changed == nil {
			return nil
		}
		select {
		case <-changed:
		case <-poll:
			overdue = true
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// take fills the batch, or returns the channel to wait on.
func (r *reader[T]) take(batch *source.Batch[T], evenIfEmpty bool) <-chan struct{} {
	t := r.topic
	t.mu.Lock()
	defer t.mu.Unlock()
	q := t.queues[r.index]
	end := int64(len(q.values))
	if q.outage != nil || r.next == end && !evenIfEmpty {
		return t.changed
	}
	for ; r.next < end && len(batch.Values) < cmp.Or(t.BatchSize, 100); r.next++ {
		batch.Values, batch.Stored = append(batch.Values, q.values[r.next]), append(batch.Stored, q.stored[r.next])
		batch.Offsets = append(batch.Offsets, r.next)
	}
	batch.Next = r.next
	if r.next == end {
		batch.Drained = time.Now()
	}
	return nil
}

func (r *reader[T]) Status() source.Status {
	r.topic.mu.Lock()
	defer r.topic.mu.Unlock()
	q := r.topic.queues[r.index]
	return source.Status{End: int64(len(q.values)), Err: q.outage}
}

func (r *reader[T]) Commit(offset int64) {
	r.topic.mu.Lock()
	defer r.topic.mu.Unlock()
	r.topic.queues[r.index].committed = offset
}

func (*reader[T]) Close(context.Context) error { return nil }
