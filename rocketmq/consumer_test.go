package rocketmq_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
)

func TestPollReadsEveryTopicAndBrokerInOrder(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 3, rocketmqtest.Config{Brokers: 2}, rocketmq.Config{})
	w.cluster.CreateTopic("refunds", 1)
	const each = 3000
	for _, broker := range w.cluster.Brokers() {
		for id := range 3 {
			broker.Append(topic, id, numbered(0, each)...)
		}
		broker.Append("refunds", 0, numbered(0, each)...)
	}
	consumer := consume(t, w.client, rocketmq.PullConfig{Group: group, Topics: map[string]rocketmq.Filter{topic: {}, "refunds": {}}})
	next := map[rocketmq.Queue]int64{}
	for total := 0; total < 8*each; {
		batch, err := consumer.Poll(w.ctx)
		testkit.Must(t, err)
		if n := len(batch.Messages); n == 0 || n > 1100 {
			t.Fatalf("a batch of %d messages", n)
		}
		for _, m := range batch.Messages {
			equal(t, "body", string(m.Body), fmt.Sprint(next[batch.Queue]))
			next[batch.Queue]++
			total++
		}
		equal(t, "Next", batch.Next, next[batch.Queue])
		batch.Release()
		batch.Release()
	}
	equal(t, "queues", len(next), 8)
}

func TestPollTakesQueuesInTurn(t *testing.T) {
	t.Parallel()
	w := plainWorld(t, 3)
	for id := range 3 {
		w.broker.Append(topic, id, numbered(0, 4000)...)
	}
	consumer := w.consumeAll()
	testkit.Await(t, "all is fetched", func() bool { _, pulling := consumer.Prefetched(); return !pulling })
	turns := map[int]int{}
	for range 6 {
		batch, err := consumer.Poll(w.ctx)
		testkit.Must(t, err)
		turns[batch.Queue.ID]++
	}
	equal(t, "turns", fmt.Sprint(turns), "map[0:2 1:2 2:2]")
}

func TestMessageAttributes(t *testing.T) {
	t.Parallel()
	w := plainWorld(t, 1)
	born, stored := time.UnixMilli(1_700_000_000_000), time.UnixMilli(1_700_000_000_250)
	w.broker.Append(topic, 0, rocketmqtest.Message{
		Body: []byte("x"), ID: "id-1", Tag: "paid", Keys: []string{"k1", "k2"}, Group: "shop-7",
		Properties: map[string]string{"region": "é", "CLUSTER": "east"}, Born: born, Stored: stored,
	}, rocketmqtest.Message{Body: []byte("y")})
	messages := readTo(t, w.consumeAll(), queue0, 2)
	m := messages[0]
	equal(t, "attributes", fmt.Sprintln(m.ID(), m.Tag(), m.Keys(), m.Group(), m.Properties(), m.Property("CLUSTER")),
		"id-1 paid [k1 k2] shop-7 map[region:é] east\n")
	equal(t, "born", m.Born(), born)
	equal(t, "stored", m.Stored(), stored)
	equal(t, "length of the broker's id", len(messages[1].ID()), 32)
	var zero rocketmq.Message
	equal(t, "the zero message", zero.ID() == "" && zero.Stored().IsZero() && zero.Born().IsZero(), true)
}

func TestSeek(t *testing.T) {
	t.Parallel()
	w := plainWorld(t, 1)
	start := time.UnixMilli(1_700_000_000_000)
	messages := numbered(0, 500)
	for i := range messages {
		messages[i].Stored = start.Add(time.Duration(i/2) * time.Second)
	}
	w.broker.Append(topic, 0, messages...)
	w.broker.Trim(topic, 0, 20)
	consumer := w.consumeAll()
	for _, c := range []struct {
		to   rocketmq.Position
		want int64
	}{
		{rocketmq.AtOffset(333), 333},
		{rocketmq.Earliest(), 20},
		{rocketmq.Latest(), 500},
		{rocketmq.AtTime(start.Add(100 * time.Second)), 200},
		{rocketmq.AtTime(start.Add(100*time.Second + time.Millisecond)), 202},
		{rocketmq.AtTime(time.Time{}), 20},
		{rocketmq.AtTime(start.Add(time.Hour)), 500},
	} {
		testkit.Must(t, consumer.Seek(w.ctx, queue0, c.to))
		equal(t, "position", consumer.Status(queue0).Next, c.want)
		wantNumbered(t, consumer, queue0, c.want, 500)
	}
}

func TestPauseAndResume(t *testing.T) {
	t.Parallel()
	w := plainWorld(t, 2)
	queue1 := rocketmq.Queue{Topic: topic, Broker: "broker-a", ID: 1}
	w.broker.Append(topic, 0, numbered(0, 100)...)
	consumer := w.consumeAll()
	testkit.Await(t, "queue 0 is fetched", func() bool { return consumer.Status(queue0).End == 100 })
	consumer.Pause(queue0)
	for i := range 3 {
		w.broker.Append(topic, 1, numbered(i, 1)...)
		batch, err := consumer.Poll(w.ctx)
		testkit.Must(t, err)
		equal(t, "queue", batch.Queue, queue1)
	}
	lag, err := consumer.Lag(w.ctx)
	testkit.Must(t, err)
	equal(t, "lag", maps.Equal(lag, map[rocketmq.Queue]int64{queue0: 100, queue1: 0}), true)
	consumer.Resume(queue0)
	wantNumbered(t, consumer, queue0, 0, 100)
}

func TestSilentQueueIsConfirmedDrainedAndThenWakes(t *testing.T) {
	t.Parallel()
	w := plainWorld(t, 1)
	held := make(chan struct{}, 10)
	w.cluster.Intercept(func(r rocketmqtest.Request) (none rocketmqtest.Fault) {
		if r.Kind == rocketmqtest.Pull && r.Fields["suspendTimeoutMillis"] != "0" {
			held <- struct{}{}
		}
		return none
	})
	last := time.Now()
	consumer := w.consumeAll()
	for range 2 {
		batch, err := consumer.PollQueue(w.ctx, queue0)
		testkit.Must(t, err)
		if len(batch.Messages) > 0 || !batch.Drained.After(last) || batch.Drained.After(time.Now()) {
			t.Fatalf("got %+v, want an empty batch drained after %v", batch, last)
		}
		last = batch.Drained
	}
	equal(t, "long polls", len(held), 1)
	// From here on, only the long poll can bring the message.
	w.cluster.Intercept(func(r rocketmqtest.Request) (none rocketmqtest.Fault) {
		if r.Kind == rocketmqtest.Pull {
			return rocketmqtest.Drop()
		}
		return none
	})
	w.broker.Append(topic, 0, numbered(0, 1)...)
	wantNumbered(t, consumer, queue0, 0, 1)
}

func TestBacklogIsNeverCalledDrained(t *testing.T) {
	t.Parallel()
	w := plainWorld(t, 1)
	w.broker.Append(topic, 0, numbered(0, 5000)...)
	consumer := w.consumeAll()
	for next := int64(0); next < 5000; {
		batch, err := consumer.PollQueue(w.ctx, queue0)
		testkit.Must(t, err)
		next = batch.Next
		equal(t, fmt.Sprint("drained at ", next), !batch.Drained.IsZero(), next == 5000)
	}
}

func TestCommitIsWhereTheGroupResumes(t *testing.T) {
	t.Parallel()
	w := plainWorld(t, 1)
	w.broker.Append(topic, 0, numbered(0, 100)...)
	consumer := w.consumeAll()
	wantNumbered(t, consumer, queue0, 0, 100)
	_, found, err := consumer.Committed(w.ctx, queue0)
	testkit.Must(t, err)
	equal(t, "found before a commit", found, false)
	testkit.Must(t, consumer.Commit(w.ctx, map[rocketmq.Queue]int64{queue0: 60}))
	testkit.Must(t, consumer.Close())
	wantNumbered(t, w.consumeAll(), queue0, 60, 100)
}

func TestNoOffsetYet(t *testing.T) {
	t.Parallel()
	w := plainWorld(t, 4)
	for id := range 4 {
		w.broker.Append(topic, id, numbered(0, 50)...)
	}
	w.broker.SetGroupOffset(group, topic, 0, 0)
	w.broker.SetGroupOffset(group, topic, 2, 7)
	config := pullConfig(rocketmq.Filter{})
	config.Start = rocketmq.Latest()
	consumer := consume(t, w.client, config)
	for id, want := range []int64{0, 50, 7, 50} {
		equal(t, "start", consumer.Status(rocketmq.Queue{Topic: topic, Broker: "broker-a", ID: id}).Next, want)
	}
}

func TestOffsetOutOfRange(t *testing.T) {
	t.Parallel()
	for _, offset := range []int64{10, 101} {
		w := plainWorld(t, 1)
		w.broker.Append(topic, 0, numbered(0, 100)...)
		w.broker.Trim(topic, 0, 40)
		consumer := w.idleConsumer()
		testkit.Must(t, consumer.AssignAt(w.ctx, queue0, rocketmq.AtOffset(offset)))
		for range 2 {
			_, err := consumer.Poll(w.ctx)
			wantError(t, err, nil, "topic orders", "queue 0", fmt.Sprint("offset ", offset), "40 to 100")
			got, _ := errors.AsType[*rocketmq.OffsetError](err)
			equal(t, "error", *got, rocketmq.OffsetError{Queue: queue0, Offset: offset, Range: rocketmq.Range{Min: 40, Max: 100}})
			equal(t, "status", consumer.Status(queue0).Err, err)
		}
		testkit.Must(t, consumer.Seek(w.ctx, queue0, rocketmq.Earliest()))
		wantNumbered(t, consumer, queue0, 40, 100)
		equal(t, "status", consumer.Status(queue0), rocketmq.QueueStatus{Next: 100, End: 100})
	}
}

func TestOffsetJustBeyondTheEndMayComeTrue(t *testing.T) {
	t.Parallel()
	w := plainWorld(t, 1)
	w.broker.Append(topic, 0, numbered(0, 10)...)
	consumer := w.idleConsumer()
	pulls := 0
	w.cluster.Intercept(func(r rocketmqtest.Request) (none rocketmqtest.Fault) {
		if r.Kind == rocketmqtest.Pull {
			pulls++
			if pulls == 2 {
				w.broker.Append(topic, 0, numbered(10, 10)...)
			}
		}
		return none
	})
	testkit.Must(t, consumer.AssignAt(w.ctx, queue0, rocketmq.AtOffset(12)))
	wantNumbered(t, consumer, queue0, 12, 20)
}

func TestOffsetResetIsReportedAndNotFollowed(t *testing.T) {
	t.Parallel()
	w := plainWorld(t, 1)
	w.broker.Append(topic, 0, numbered(0, 100)...)
	resets := make(chan string, 2)
	config := pullConfig(rocketmq.Filter{})
	config.OnOffsetReset = func(q rocketmq.Queue, offset int64) { resets <- fmt.Sprint(q, " to ", offset) }
	consumer := consume(t, w.client, config)
	wantNumbered(t, consumer, queue0, 0, 100)

	w.broker.ResetOffset(group, topic, 0, 5)
	w.broker.Append(topic, 0, numbered(100, 100)...)
	wantNumbered(t, consumer, queue0, 100, 200)
	equal(t, "reset", await(t, resets), "topic orders, broker broker-a, queue 0 to 5")

	// With no pull to collect the reset, the broker would ignore the commit.
	consumer.Unassign(queue0)
	w.broker.ResetOffset(group, topic, 0, 6)
	testkit.Must(t, consumer.Commit(w.ctx, map[rocketmq.Queue]int64{queue0: 200}))
	offset, _ := w.broker.GroupOffset(group, topic, 0)
	equal(t, "the broker's offset", offset, 200)
	equal(t, "reset", await(t, resets), "topic orders, broker broker-a, queue 0 to 6")
}

func TestWaitingPollsEnd(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		end  func(*world, *rocketmq.PullConsumer, context.CancelFunc)
		want error
	}{
		"cancel":         {func(_ *world, _ *rocketmq.PullConsumer, cancel context.CancelFunc) { cancel() }, context.Canceled},
		"unassign":       {func(_ *world, c *rocketmq.PullConsumer, _ context.CancelFunc) { c.Unassign(queue0) }, rocketmq.ErrInvalid},
		"close consumer": {func(_ *world, c *rocketmq.PullConsumer, _ context.CancelFunc) { c.Close() }, rocketmq.ErrClosed},
		"close client":   {func(w *world, _ *rocketmq.PullConsumer, _ context.CancelFunc) { w.client.Close() }, rocketmq.ErrClosed},
	} {
		t.Run(name, func(t *testing.T) {
			w := plainWorld(t, 1)
			consumer := w.consumeAll()
			consumer.Pause(queue0)
			ctx, cancel := context.WithCancel(w.ctx)
			defer cancel()
			var started sync.WaitGroup
			errs := make(chan error)
			for range 3 {
				started.Add(1)
				go func() {
					started.Done()
					_, err := consumer.PollQueue(ctx, queue0)
					errs <- err
				}()
			}
			started.Wait()
			c.end(w, consumer, cancel)
			for range 3 {
				wantError(t, await(t, errs), c.want)
			}
		})
	}
}

func TestMembership(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1, rocketmqtest.Config{}, rocketmq.Config{ClientID: "worker-1"})
	first, second := w.consumeAll(), w.idleConsumer()
	isMember := func() bool { return slices.Equal(w.broker.Members(group), []string{"worker-1"}) }
	equal(t, "a member at once", isMember(), true)
	testkit.Must(t, w.broker.Restart())
	testkit.Await(t, "it joins again", isMember)
	testkit.Must(t, first.Close())
	equal(t, "a member while one consumer is open", isMember(), true)
	testkit.Must(t, second.Close())
	equal(t, "members after closing", len(w.broker.Members(group)), 0)
}
