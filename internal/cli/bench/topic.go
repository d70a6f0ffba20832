package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/internal/mq/devbroker"
	"github.com/sluice/sluice/rocketmq"
)

// openTopic finds or makes the topic, and refuses to write among other people's messages.
func (r *run) openTopic(ctx context.Context) (err error) {
	r.queues, err = r.client.Queues(ctx, r.Topic)
	// The broker of `sluice dev` makes any topic that is looked up.
	if !r.ReadOnly && (errors.Is(err, rocketmq.ErrTopicNotFound) || err == nil && r.Topic == r.name) {
		if err = r.makeTopic(ctx); err == nil {
			r.queues, err = r.client.Queues(ctx, r.Topic)
		}
	}
	if err != nil {
		return err
	}
	if len(r.queues) == 0 {
		return fmt.Errorf("topic %s has no readable queue; name another with --topic", r.Topic)
	}
	r.embedded = devbroker.Is(r.queues[0].Broker)
	held, err := r.ranges(ctx)
	if err != nil {
		return err
	}
	var messages int64
	r.ends = offsets{}
	for q, h := range held {
		r.ends[q], messages = h.Max, messages+h.Max-h.Min
	}
	switch {
	case r.ReadOnly && messages == 0:
		return fmt.Errorf("topic %s has no messages to read; name another, or leave out --read-only", r.Topic)
	case r.ReadOnly:
		return nil
	case messages > 0:
		return fmt.Errorf("topic %s already holds data (messages: %d); leave out --topic to use a scratch topic, or add --read-only", r.Topic, messages)
	}
	writable, err := r.client.WritableQueues(ctx, r.Topic)
	if err == nil && !slices.Equal(writable, r.queues) {
		return fmt.Errorf("topic %s has queues that can only be read or only be written to; name another with --topic", r.Topic)
	}
	if err == nil && !r.made.topic {
		r.Note(fmt.Sprintf("Topic %s exists and is empty. It keeps its queues (%d), and will keep the benchmark's messages.", r.Topic, len(r.queues)))
	}
	return err
}

func (r *run) ranges(ctx context.Context) (map[rocketmq.Queue]rocketmq.Range, error) {
	var mu sync.Mutex
	held := map[rocketmq.Queue]rocketmq.Range{}
	return held, r.eachQueue(func(q rocketmq.Queue) error {
		h, err := r.client.Range(ctx, q)
		mu.Lock()
		defer mu.Unlock()
		held[q] = h
		return err
	})
}

func (r *run) eachQueue(do func(rocketmq.Queue) error) error {
	var group errgroup.Group
	group.SetLimit(16)
	for _, q := range r.queues {
		group.Go(func() error { return do(q) })
	}
	return group.Wait()
}

// awaitEnds waits until all that was sent can be read, since a broker indexes after it has answered.
func (r *run) awaitEnds(ctx context.Context) error {
	giveUp := time.Now().Add(r.Patience)
	return r.eachQueue(func(q rocketmq.Queue) error {
		for {
			held, err := r.client.Range(ctx, q)
			if err != nil || held.Max >= r.ends[q] {
				return err
			}
			if time.Now().After(giveUp) {
				return fmt.Errorf("%v: %d confirmed messages cannot be read after %v; look in the broker's store.log", q, r.ends[q]-held.Max, r.Patience)
			}
			if err := backoff.Sleep(ctx, 10*time.Millisecond); err != nil {
				return err
			}
		}
	})
}

// A backlog is the messages that a drain must see, and how to tell them apart.
type backlog struct {
	from  offsets
	count int64
	// number is from 0 to count-1. Any other message is passed over.
	number func(Message) (n int64, ours bool)
}

// backlogOf is for a series that has yet to be sent.
func (r *run) backlogOf(s series) backlog {
	return backlog{from: maps.Clone(r.ends), count: s.count, number: s.number}
}

// newest chooses up to Count messages at the ends of the queues, as evenly as they allow.
func (r *run) newest(ctx context.Context) (backlog, error) {
	held, err := r.ranges(ctx)
	if err != nil {
		return backlog{}, err
	}
	length := func(q rocketmq.Queue) int64 { return held[q].Max - held[q].Min }
	type span struct{ from, to, first int64 }
	spans := map[rocketmq.Queue]span{}
	b := backlog{from: offsets{}}
	for i, q := range slices.SortedFunc(maps.Keys(held), func(a, b rocketmq.Queue) int { return cmp.Compare(length(a), length(b)) }) {
		share := min(length(q), (int64(r.Count)-b.count)/int64(len(held)-i))
		b.from[q], r.ends[q] = held[q].Max-share, held[q].Max
		spans[rocketmq.Queue{Broker: q.Broker, ID: q.ID}] = span{b.from[q], held[q].Max, b.count}
		b.count += share
	}
	b.number = func(m Message) (int64, bool) {
		s := spans[m.Queue]
		return s.first + m.Offset - s.from, s.from <= m.Offset && m.Offset < s.to
	}
	return b, nil
}
