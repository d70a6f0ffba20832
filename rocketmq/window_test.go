package rocketmq_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
)

// Sizes and selectivity change along the queue, replies overtake each other, some
// fail, and the reader seeks. It must still see exactly the matching messages.
func TestGuessedOffsetsNeverLoseOrRepeat(t *testing.T) {
	t.Parallel()
	for seed := range uint64(9) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 1))
			filter := []rocketmq.Filter{{}, {Tags: "yes"}, {SQL: "TAGS = 'yes'"}}[seed%3]
			w := plainWorld(t, 1)
			var messages []rocketmqtest.Message
			var wanted []int64
			for range 10 {
				share, size, count := []float64{0, 0.01, 0.2, 0.6, 1}[random.IntN(5)], 20, random.IntN(2000)
				if random.IntN(4) == 0 {
					size, count = 60_000, random.IntN(60)
				}
				for range count {
					m := rocketmqtest.Message{Tag: "no", Body: fmt.Append(make([]byte, random.IntN(size)), len(messages))}
					if random.Float64() < share {
						m.Tag = "yes"
					}
					if m.Tag == "yes" || filter == (rocketmq.Filter{}) {
						wanted = append(wanted, int64(len(messages)))
					}
					messages = append(messages, m)
				}
			}
			half := len(messages) / 2
			w.broker.Append(topic, 0, messages[:half]...)
			config := pullConfig(filter)
			config.PrefetchBytes = []int{1, 100_000, 0}[seed/3]
			consumer := consume(t, w.client, config)
			w.cluster.Intercept(unruly(seed))
			var appending sync.WaitGroup
			defer appending.Wait()
			appending.Go(func() {
				for some := range slices.Chunk(messages[half:], 50) {
					w.broker.Append(topic, 0, some...)
				}
			})

			rest := wanted
			for next, seeks := int64(0), 0; next < int64(len(messages)); {
				batch, err := consumer.PollQueue(w.ctx, queue0)
				testkit.Must(t, err)
				for _, m := range batch.Messages {
					if len(rest) == 0 || m.Offset != rest[0] || !bytes.Equal(m.Body, messages[m.Offset].Body) {
						t.Fatalf("got offset %d, want one of %v with its own body", m.Offset, rest[:min(1, len(rest))])
					}
					rest = rest[1:]
				}
				next = batch.Next
				if len(rest) > 0 && next > rest[0] {
					t.Fatalf("Next is %d, past the unread offset %d", next, rest[0])
				}
				batch.Release()
				if seeks < 3 && random.IntN(10) == 0 {
					next, seeks = random.Int64N(next+1), seeks+1
					testkit.Must(t, consumer.Seek(w.ctx, queue0, rocketmq.AtOffset(next)))
					at, _ := slices.BinarySearch(wanted, next)
					rest = wanted[at:]
				}
			}
			equal(t, "unread messages", len(rest), 0)
		})
	}
}

func unruly(seed uint64) func(rocketmqtest.Request) rocketmqtest.Fault {
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(seed, 2))
	return func(r rocketmqtest.Request) (none rocketmqtest.Fault) {
		mu.Lock()
		defer mu.Unlock()
		switch n := random.IntN(100); {
		case r.Kind != rocketmqtest.Pull:
		case n == 0:
			return rocketmqtest.Disconnect()
		case n < 3:
			return rocketmqtest.Fail(2, "busy")
		case n < 25:
			release := make(chan struct{})
			time.AfterFunc(time.Duration(n)*40*time.Microsecond, func() { close(release) })
			return rocketmqtest.HoldReply(release)
		}
		return none
	}
}

func TestPullsOverlapInTime(t *testing.T) {
	t.Parallel()
	w := plainWorld(t, 1)
	w.broker.Append(topic, 0, numbered(0, 5000)...)
	consumer := w.idleConsumer()
	var pulls atomic.Int64
	release := make(chan struct{})
	w.cluster.Intercept(func(r rocketmqtest.Request) (none rocketmqtest.Fault) {
		if r.Kind != rocketmqtest.Pull {
			return none
		}
		// None of these 16 is answered until the last has been asked.
		switch n := pulls.Add(1); {
		case n == 56:
			close(release)
		case n > 40 && n < 56:
			return rocketmqtest.HoldReply(release)
		}
		return none
	})
	testkit.Must(t, consumer.Assign(w.ctx, queue0))
	await(t, release)
	equal(t, "error", consumer.Status(queue0).Err, nil)
	wantNumbered(t, consumer, queue0, 0, 5000)
	if least := int64(5000/32 + 1); pulls.Load() > least+3 {
		t.Fatalf("%d pulls, where %d would do", pulls.Load(), least)
	}
}

func TestGuessesAdaptToShortAndFilteredReplies(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		messages, size, oneIn int
		least                 int64 // pulls of a reader that never guesses
	}{
		"byte cap":      {messages: 600, size: 25_000, oneIn: 1, least: 60},
		"one in ten":    {messages: 30_000, size: 1, oneIn: 10, least: 94},
		"sparse filter": {messages: 60_000, size: 1, oneIn: 5000, least: 75},
	} {
		t.Run(name, func(t *testing.T) {
			w := plainWorld(t, 1)
			random, body, matching := rand.New(rand.NewPCG(1, 1)), make([]byte, c.size), 0
			messages := make([]rocketmqtest.Message, c.messages)
			for i := range messages {
				messages[i].Body = body
				if random.IntN(c.oneIn) == 0 {
					messages[i].Tag = "yes"
					matching++
				}
			}
			w.broker.Append(topic, 0, messages...)
			var pulls atomic.Int64
			w.cluster.Intercept(func(r rocketmqtest.Request) (none rocketmqtest.Fault) {
				if r.Kind == rocketmqtest.Pull {
					pulls.Add(1)
				}
				return none
			})
			filter := rocketmq.Filter{Tags: "yes"}
			if c.oneIn == 1 {
				filter = rocketmq.Filter{}
			}
			equal(t, "messages", len(readTo(t, consume(t, w.client, pullConfig(filter)), queue0, int64(c.messages))), matching)
			t.Log(pulls.Load(), "pulls")
			if pulls.Load() > 2*c.least {
				t.Fatalf("%d pulls, where %d would do", pulls.Load(), c.least)
			}
		})
	}
}

func TestPrefetchIsBoundedAndStarvesNoQueue(t *testing.T) {
	t.Parallel()
	w := plainWorld(t, 2)
	w.broker.Append(topic, 0, slices.Repeat([]rocketmqtest.Message{{Body: make([]byte, 1000)}}, 5000)...)
	w.broker.Append(topic, 1, numbered(0, 5000)...)
	config := pullConfig(rocketmq.Filter{})
	config.PrefetchBytes = 400_000
	consumer := consume(t, w.client, config)
	wantNumbered(t, consumer, rocketmq.Queue{Topic: topic, Broker: "broker-a", ID: 1}, 0, 5000)
	testkit.Await(t, "pulling stops", func() bool { _, pulling := consumer.Prefetched(); return !pulling })
	if bytes, _ := consumer.Prefetched(); bytes < 100_000 || bytes > 200_000 {
		t.Fatalf("%d bytes are prefetched, and the queue's share is 200,000", bytes)
	}
	equal(t, "messages", len(readTo(t, consumer, queue0, 5000)), 5000)
}

func TestStaleReply(t *testing.T) {
	t.Parallel()
	for name, move := range map[string]func(*world, *rocketmq.PullConsumer) error{
		"seek": func(w *world, c *rocketmq.PullConsumer) error { return c.Seek(w.ctx, queue0, rocketmq.AtOffset(10)) },
		"away and back": func(w *world, c *rocketmq.PullConsumer) error {
			c.Unassign(queue0)
			w.broker.SetGroupOffset(group, topic, 0, 10)
			return c.Assign(w.ctx, queue0)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := plainWorld(t, 1)
			w.broker.Append(topic, 0, slices.Repeat([]rocketmqtest.Message{{Body: []byte("stale")}}, 100)...)
			consumer := w.idleConsumer()
			releaseStale, releaseFresh := make(chan struct{}), make(chan struct{})
			asked := make(chan struct{}, 2)
			w.cluster.Intercept(func(r rocketmqtest.Request) (none rocketmqtest.Fault) {
				switch r.Fields["queueOffset"] {
				case "0":
					asked <- struct{}{}
					return rocketmqtest.HoldReply(releaseStale)
				case "10":
					// Other content, so that anything taken from the first reply shows.
					w.broker.Truncate(topic, 0, 0)
					w.broker.Append(topic, 0, numbered(0, 100)...)
					asked <- struct{}{}
					return rocketmqtest.HoldReply(releaseFresh)
				}
				return none
			})
			testkit.Must(t, consumer.Assign(w.ctx, queue0))
			await(t, asked)
			testkit.Must(t, move(w, consumer))
			await(t, asked)
			close(releaseStale)
			_, err := consumer.Lag(w.ctx) // A round trip, for the stale reply to get ahead.
			testkit.Must(t, err)
			close(releaseFresh)
			wantNumbered(t, consumer, queue0, 10, 100)
		})
	}
}
