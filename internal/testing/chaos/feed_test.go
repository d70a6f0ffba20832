//go:build integration && linux

package chaos

import (
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq"
)

const (
	keys      = 200
	batchSize = 25
	sendEvery = 50 * time.Millisecond
	// Event time starts at firstMillis. The last message of each queue has lastMillis, which closes
	// every window but its own.
	firstMillis = 1_700_000_000_000
	lastMillis  = firstMillis + 86_400_000
)

// A feed sends numbered messages to each queue without a break, since what is late in a queue that
// has been idle depends on timing.
type feed struct {
	producer *rocketmq.Producer
	queues   []rocketmq.Queue
	began    time.Time
	sent     atomic.Int64
	ending   atomic.Bool
	run      *testkit.Run
}

func newFeed(t *testing.T, client *rocketmq.Client, topic string) *feed {
	queues, err := client.Queues(t.Context(), topic)
	testkit.Must(t, err)
	producer, err := client.NewProducer(rocketmq.ProducerConfig{Attempts: 1})
	testkit.Must(t, err)
	return &feed{producer: producer, queues: queues}
}

// prime sends one message to each queue, ahead of the start.
func (f *feed) prime(t *testing.T) {
	for _, queue := range f.queues {
		testkit.Must(t, f.send(t.Context(), queue, time.Tick(sendEvery), f.next(0, firstMillis)))
	}
}

func (f *feed) start(t *testing.T, seed uint64) {
	f.began = time.Now()
	f.run = testkit.Start(t, func(ctx context.Context) error {
		group, ctx := errgroup.WithContext(ctx)
		for i, queue := range f.queues {
			group.Go(func() error { return f.fill(ctx, queue, rand.New(rand.NewPCG(seed, uint64(i)))) })
		}
		return group.Wait()
	})
}

// end returns once each queue has its last message.
func (f *feed) end(t *testing.T) {
	f.ending.Store(true)
	testkit.Await(t, "every message is sent", f.run.Ended)
	testkit.Must(t, f.run.Wait())
}

func (f *feed) fill(ctx context.Context, queue rocketmq.Queue, random *rand.Rand) error {
	ticker := time.NewTicker(sendEvery)
	defer ticker.Stop()
	for !f.ending.Load() {
		batch := make([]rocketmq.Outgoing, batchSize)
		for i := range batch {
			disorder := maxDelay
			if random.IntN(50) == 0 {
				disorder = 3 * window // which makes most of these late
			}
			batch[i] = f.next(random.IntN(keys), firstMillis+time.Since(f.began).Milliseconds()-random.Int64N(disorder.Milliseconds()))
		}
		if err := f.send(ctx, queue, ticker.C, batch...); err != nil {
			return err
		}
	}
	return f.send(ctx, queue, ticker.C, f.next(0, lastMillis))
}

func (f *feed) next(key int, millis int64) rocketmq.Outgoing {
	body, _ := json.Marshal(message{Number: f.sent.Add(1), Key: key, Millis: millis}) // numbers always encode
	return rocketmq.Outgoing{Body: body}
}

// send tries at each tick until the broker confirms, so it may store a batch twice.
func (f *feed) send(ctx context.Context, queue rocketmq.Queue, ticks <-chan time.Time, batch ...rocketmq.Outgoing) (err error) {
	for {
		select {
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		case <-ticks:
		}
		if _, err = f.producer.SendTo(ctx, queue, batch...); err == nil {
			return nil
		}
	}
}

// readBack returns what each queue holds, up to its last message.
func readBack(t *testing.T, client *rocketmq.Client, queues []rocketmq.Queue) map[rocketmq.Queue][]message {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	topic := queues[0].Topic
	consumer, err := client.NewPullConsumer(ctx, rocketmq.PullConfig{Group: topic + "-audit", Topics: map[string]rocketmq.Filter{topic: {}}})
	testkit.Must(t, err)
	defer consumer.Close()
	stored := map[rocketmq.Queue][]message{}
	for _, queue := range queues {
		testkit.Must(t, consumer.AssignAt(ctx, queue, rocketmq.AtOffset(0)))
		for last := (message{}); last.Millis != lastMillis; {
			batch, err := consumer.PollQueue(ctx, queue)
			testkit.Must(t, err)
			for _, m := range batch.Messages {
				testkit.Must(t, json.Unmarshal(m.Body, &last))
				stored[queue] = append(stored[queue], last)
			}
		}
		consumer.Unassign(queue)
	}
	return stored
}
