package fakes

import (
	"bytes"
	"context"
	"errors"
	"strconv"

	"github.com/sluice/sluice/internal/flow/shuffle"
	"github.com/sluice/sluice/source"
)

// shuffleQueues leaves each of the two brokers enough spare queues to stand in for the other.
func shuffleQueues(partitions int) int { return 2 * shuffle.QueuesFor(partitions) }

// brokerOf puts even queues on the broker "even", and the rest on "odd".
func brokerOf(queue int) string { return [...]string{"even", "odd"}[queue%2] }

var errLost = errors.New("the broker is gone")

// LoseBroker takes a broker's queues out of the topic and its shuffles for good.
func (t *Topic[T]) LoseBroker(name string) {
	t.change(func() {
		for i, q := range t.queues {
			if brokerOf(i) == name {
				q.lost, q.outage = true, errLost
			}
		}
		for _, chunks := range t.shuffles {
			chunks.LoseBroker(name)
		}
	})
}

// Shuffle returns the topic that carries the shuffle into a stage.
func (t *Topic[T]) Shuffle(stage string) *Topic[[]byte] {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.shuffles == nil {
		t.shuffles = map[string]*Topic[[]byte]{}
	}
	if t.shuffles[stage] == nil {
		t.shuffles[stage] = NewTopic[[]byte](shuffleQueues(0))
	}
	return t.shuffles[stage]
}

func (t *Topic[T]) widen(queues int) {
	t.change(func() {
		for len(t.queues) < queues {
			t.queues = append(t.queues, new(queue[T]))
		}
	})
}

// Via returns the topic as a source that also carries shuffles, and sends their chunks over a wire.
func (t *Topic[T]) Via(wire *Wire) source.Source[T] { return carrier[T]{t, wire} }

type carrier[T any] struct {
	*Topic[T]
	wire *Wire
}

func (c carrier[T]) OpenCarrying(_ context.Context, job source.Job, stages []string) (source.Conn[T], map[string]shuffle.Channel, error) {
	channels := map[string]shuffle.Channel{}
	for _, stage := range stages {
		chunks := c.Shuffle(stage)
		if job.ID == "" {
			chunks.widen(shuffleQueues(job.ShufflePartitions))
		}
		channels[stage] = channel{conn[[]byte]{chunks}, c.wire}
	}
	return conn[T]{c.Topic}, channels, nil
}

type channel struct {
	conn[[]byte]
	wire *Wire
}

func (c channel) Queues(ctx context.Context, _ func(string) bool) ([]source.Split, error) {
	queues, err := c.Plan(ctx, false)
	for i := range queues {
		queues[i].Start = queues[i].Stop
	}
	return queues, err
}

func (c channel) Send(ctx context.Context, queue source.Split, chunks [][]byte) error {
	index, err := strconv.Atoi(queue.ID)
	if err != nil {
		return err
	}
	return c.wire.Do(ctx, func() error {
		c.mu.Lock()
		lost := c.queues[index].lost
		c.mu.Unlock()
		if lost {
			return errLost
		}
		for _, chunk := range chunks {
			c.Append(index, bytes.Clone(chunk))
		}
		return nil
	})
}
