package rocketmq_test

import (
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
)

const shortTimeout = 500 * time.Millisecond

// spoil gives the first count requests of a kind the fault, and returns how many have come.
func (w *world) spoil(kind rocketmqtest.Kind, count int64, fault rocketmqtest.Fault) *atomic.Int64 {
	var seen atomic.Int64
	w.cluster.Intercept(func(r rocketmqtest.Request) (none rocketmqtest.Fault) {
		if r.Kind == kind && seen.Add(1) <= count {
			return fault
		}
		return none
	})
	return &seen
}

func TestLookupFails(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1, rocketmqtest.Config{}, rocketmq.Config{Timeout: shortTimeout})
	w.broker.Append(topic, 0, numbered(0, 600)...)
	w.broker.SetGroupOffset(group, topic, 0, 500)
	lookups := w.spoil(rocketmqtest.QueryOffset, 1, rocketmqtest.Drop())
	wantNumbered(t, w.consumeAll(), queue0, 500, 600)
	equal(t, "lookups", lookups.Load(), 2)
}

func TestLookupThatKeepsFailingAssignsNothing(t *testing.T) {
	t.Parallel()
	w := plainWorld(t, 1)
	consumer := w.idleConsumer()
	w.spoil(rocketmqtest.QueryOffset, 100, rocketmqtest.Fail(1, "disk trouble"))
	wantError(t, consumer.Assign(w.ctx, queue0), nil, "queue 0", "disk trouble")
	wantError(t, consumer.Status(queue0).Err, rocketmq.ErrInvalid, "not assigned")
}

func TestSilentStall(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		count int64
		fault rocketmqtest.Fault
	}{
		"errors":             {20, rocketmqtest.Fail(1, "trouble")},
		"disconnects":        {20, rocketmqtest.Disconnect()},
		"no reply":           {1, rocketmqtest.Drop()},
		"no offsets":         {20, rocketmqtest.Fail(0, "FOUND")},
		"unreadable index":   {20, rocketmqtest.FailAfter(19, "OFFSET_FOUND_NULL")},
		"being deleted":      {20, rocketmqtest.FailAfter(20, "MESSAGE_WAS_REMOVING")},
		"moved within range": {20, rocketmqtest.FailAfter(21, "OFFSET_TOO_SMALL")},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1, rocketmqtest.Config{}, rocketmq.Config{Timeout: shortTimeout})
			w.broker.Append(topic, 0, numbered(0, 1000)...)
			consumer := w.idleConsumer()
			pulls := w.spoil(rocketmqtest.Pull, c.count, c.fault)
			testkit.Must(t, consumer.Assign(w.ctx, queue0))
			wantNumbered(t, consumer, queue0, 0, 1000)
			equal(t, "every spoilt pull was repeated", pulls.Load() >= c.count+1000/32, true)
		})
	}
}

func TestLastingErrorShowsInStatus(t *testing.T) {
	t.Parallel()
	w := plainWorld(t, 2)
	queue1 := rocketmq.Queue{Topic: topic, Broker: "broker-a", ID: 1}
	w.broker.Append(topic, 0, numbered(0, 100)...)
	w.broker.Append(topic, 1, numbered(0, 100)...)
	var failures atomic.Int64
	mend := w.cluster.Intercept(func(r rocketmqtest.Request) (none rocketmqtest.Fault) {
		if r.Kind == rocketmqtest.Pull && r.Queue == 1 {
			failures.Add(1)
			return rocketmqtest.Fail(16, "forbidden")
		}
		return none
	})
	consumer := w.consumeAll()
	wantNumbered(t, consumer, queue0, 0, 100)
	testkit.Await(t, "the error shows", func() bool { return consumer.Status(queue1).Err != nil })
	first, seen := consumer.Status(queue1), failures.Load()
	wantError(t, first.Err, rocketmq.ErrDenied, "queue 1", "forbidden")
	testkit.Await(t, "it has tried again", func() bool { return failures.Load() > seen+2 })
	equal(t, "since", consumer.Status(queue1).Since, first.Since)
	mend()
	wantNumbered(t, consumer, queue1, 0, 100)
	equal(t, "status", consumer.Status(queue1), rocketmq.QueueStatus{Next: 100, End: 100, Retries: failures.Load()})
}

func TestTheEndMovesOnWhileThePrefetchIsFull(t *testing.T) {
	t.Parallel()
	w := plainWorld(t, 1)
	w.broker.Append(topic, 0, numbered(0, 100)...)
	config := pullConfig(rocketmq.Filter{})
	config.PrefetchBytes = 1
	consumer := consume(t, w.client, config)
	testkit.Await(t, "the first pull is back", func() bool { return consumer.Status(queue0).End == 100 })
	w.broker.Append(topic, 0, numbered(100, 50)...)
	testkit.Await(t, "the new end shows", func() bool { return consumer.Status(queue0).End == 150 })
	wantNumbered(t, consumer, queue0, 0, 150)
}

func TestFailover(t *testing.T) {
	t.Parallel()
	w := plainWorld(t, 1)
	consumer, producer := w.consumeAll(), newProducer(t, w.client, rocketmq.ProducerConfig{})
	for round := range 4 {
		_, err := producer.Send(w.ctx, outgoing(topic, round*500, 500)...)
		testkit.Must(t, err)
		testkit.Must(t, w.broker.Failover())
	}
	wantNumbered(t, consumer, queue0, 0, 2000)
}

func TestOutageIsNotAMissingTopic(t *testing.T) {
	t.Parallel()
	w := plainWorld(t, 1)
	w.broker.Append(topic, 0, numbered(0, 100)...)
	consumer := w.idleConsumer()
	w.broker.Stop()
	testkit.Must(t, consumer.AssignAt(w.ctx, queue0, rocketmq.AtOffset(30)))
	testkit.Await(t, "the outage shows", func() bool { return consumer.Status(queue0).Err != nil })
	_, err := w.client.Range(w.ctx, queue0)
	for _, err := range []error{err, consumer.Status(queue0).Err} {
		if err == nil || errors.Is(err, rocketmq.ErrTopicNotFound) {
			t.Fatalf("got %v, want an outage", err)
		}
	}
	// The broker's last address serves while no name server does.
	w.cluster.StopNameServer(0)
	testkit.Must(t, w.broker.Restart())
	wantNumbered(t, consumer, queue0, 30, 100)
}

func TestStartsWhileOneBrokerFails(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1, rocketmqtest.Config{Brokers: 2}, rocketmq.Config{})
	cut := func(server string) {
		w.cluster.Intercept(func(r rocketmqtest.Request) (none rocketmqtest.Fault) {
			if r.Server == server {
				return rocketmqtest.Disconnect()
			}
			return none
		})
	}
	cut("broker-b")
	w.idleConsumer()
	cut("broker-a")
	_, err := w.client.NewPullConsumer(w.ctx, pullConfig(rocketmq.Filter{}))
	wantError(t, err, nil, "no broker answers", w.broker.Addr())
}

func TestAnyNameServerWillDo(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 2, rocketmqtest.Config{NameServers: 4}, rocketmq.Config{Timeout: 2 * patience})
	w.cluster.StopNameServer(0)
	w.cluster.Intercept(func(r rocketmqtest.Request) rocketmqtest.Fault {
		return map[string]rocketmqtest.Fault{"namesrv-1": rocketmqtest.Drop(), "namesrv-2": rocketmqtest.Fail(17, "just started")}[r.Server]
	})
	queues, err := w.client.Queues(w.ctx, topic)
	testkit.Must(t, err)
	equal(t, "queues", len(queues), 2)
}

func TestRoutesAreRefreshed(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1, rocketmqtest.Config{}, rocketmq.Config{RouteRefresh: 10 * time.Millisecond})
	producer := newProducer(t, w.client, rocketmq.ProducerConfig{})
	testkit.Await(t, "the new queue is used", func() bool {
		receipts, err := producer.Send(w.ctx, outgoing(topic, 0, 1)...)
		testkit.Must(t, err)
		w.cluster.CreateTopic(topic, 2)
		return receipts[0].Queue.ID == 1
	})
}
