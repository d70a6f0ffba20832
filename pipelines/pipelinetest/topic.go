package pipelinetest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/source"
)

const input = "a test topic"

// A Topic is a source that a test pushes records into.
type Topic[T any] struct {
	kit     *Kit
	queues  int
	readers []*reader[T]
}

// NewTopic returns an empty topic. Windows wait for each of its queues, as in a real job.
func NewTopic[T any](kit *Kit, queues int) *Topic[T] { return &Topic[T]{kit: kit, queues: queues} }

// Push runs records through the pipeline one by one, from a queue whose number counts from 0. The
// stages get copies, as if each record had been decoded from a message.
func (t *Topic[T]) Push(queue int, values ...T) {
	k := t.kit
	k.t.Helper()
	k.mustHaveStarted()
	if queue < 0 || queue >= t.queues || len(t.readers) == 0 {
		k.t.Fatalf("the pipeline reads no queue %d of this topic, which has %d", queue, t.queues)
	}
	if k.run.ended {
		k.t.Fatal("the topic has ended")
	}
	for _, value := range clone(values) {
		k.step(func() error {
			for _, r := range t.readers {
				if r.number == queue && r.run == k.run {
					r.next = new(clone(value))
					if err := r.feed(); err != nil {
						return err
					}
				}
			}
			return nil
		})
	}
}

// Describe implements [source.Source].
func (t *Topic[T]) Describe() (source.Info, error) {
	if t.queues < 1 {
		return source.Info{}, fmt.Errorf("the topic has %d queues; give it at least one", t.queues)
	}
	return source.Info{Input: input, Bounded: true}, nil // since End ends it
}

// Open implements [source.Source]. Only the topic's kit may call it.
func (t *Topic[T]) Open(context.Context, source.Job) (source.Conn[T], error) {
	k := t.kit
	if k.opening == nil {
		return nil, errors.New("a test topic works only under the Start of its own kit")
	}
	c := conn[T]{}
	for number := range t.queues {
		q := &queue{stage: k.opening.Name, run: k.run, split: source.Split{ID: strconv.Itoa(number), Label: fmt.Sprintf("%s, queue %d", k.opening.Name, number), Stop: math.MaxInt64}}
		c.readers, k.queues = append(c.readers, &reader[T]{queue: q, kit: k, number: number, ownTime: k.opening.OwnTime}), append(k.queues, q)
	}
	t.readers, k.opening = append(t.readers, c.readers...), nil
	return c, nil
}

// A queue is one lane of one run.
type queue struct {
	stage string
	split source.Split
	run   *run
	lane  flow.SteeredLane
}

func (q *queue) feed() error {
	bad := q.lane.Fetch(q.run.instance.Context)
	_, err := q.lane.Feed()
	return cmp.Or(err, bad)
}

// conn and reader have only the methods that the kit calls.
type conn[T any] struct {
	source.Conn[T]
	readers []*reader[T]
}

func (c conn[T]) Read(_ context.Context, split source.Split, _ int64) (source.Reader[T], error) {
	number, err := strconv.Atoi(split.ID)
	return c.readers[number], err
}

type reader[T any] struct {
	source.Reader[T]
	*queue
	kit     *Kit
	number  int
	ownTime bool
	next    *T
}

func (r *reader[T]) Next(_ context.Context, batch *source.Batch[T]) error {
	// Just after now, since it also holds for what other queues have read at this instant.
	batch.Drained = r.kit.now.Add(time.Nanosecond)
	if r.next == nil {
		return nil
	}
	stored := r.kit.now.UnixMilli()
	if r.ownTime {
		stored = 0 // so that a test may use any times, whatever the kit's clock says
	}
	batch.Values, batch.Offsets, batch.Stored = append(batch.Values, *r.next), append(batch.Offsets, batch.Next), append(batch.Stored, stored)
	batch.Next, r.next = batch.Next+1, nil
	return nil
}
