package rocketmq_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/mq/remoting"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
)

var unfiltered = pullConfig(rocketmq.Filter{})

func (w *world) named(id string) *rocketmq.Client { return w.newClient(rocketmq.Config{ClientID: id}) }

// A diary passes on what the callbacks are told.
type diary struct{ assigned, revoked chan offsets }

func newDiary() (diary, rocketmq.SubscribeConfig) {
	d := diary{make(chan offsets, 16), make(chan offsets, 16)}
	return d, rocketmq.SubscribeConfig{
		OnAssigned: func(_ context.Context, starts offsets) { d.assigned <- starts },
		OnRevoked:  func(_ context.Context, polled offsets) { d.revoked <- polled },
	}
}

func wantOffsets(t *testing.T, told <-chan offsets, want offsets) {
	t.Helper()
	equal(t, "offsets", fmt.Sprint(await(t, told)), fmt.Sprint(want))
}

// countRequests counts those with a code whose body holds the text.
func (w *world) countRequests(code int, text string) *atomic.Int64 {
	count := new(atomic.Int64)
	w.cluster.Intercept(func(r rocketmqtest.Request) rocketmqtest.Fault {
		if r.Code == code && strings.Contains(string(r.Body), text) {
			count.Add(1)
		}
		return rocketmqtest.Fault{}
	})
	return count
}

func TestHandOversRepeatNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 3, rocketmqtest.Config{Brokers: 2}, rocketmq.Config{})
	w.cluster.CreateTopic("east%"+topic, 3)
	runHandOvers(t, unfiltered, topic, func() *rocketmq.Client { return w.newClient(rocketmq.Config{Namespace: "east"}) })
}

func TestNotificationStartsARebalance(t *testing.T) {
	w, tm := plainWorld(t, 2), newTeam(t, unfiltered)
	client := w.named("a")
	client.SetLease(time.Hour)
	tm.join(client)
	tm.wantShares(2)
	w.idleConsumer()
	tm.wantShares(1)
}

func TestRevokeWaitsForItsCallback(t *testing.T) {
	t.Parallel()
	w := plainWorld(t, 1)
	w.broker.Append(topic, 0, numbered(0, 5000)...)
	finish := make(chan struct{})
	old, sharing := newDiary()
	sharing.OnRevoked = func(_ context.Context, polled offsets) {
		old.revoked <- polled
		select {
		case <-finish:
		case <-w.ctx.Done():
		}
	}
	first := subscribe(t, w.named("b"), unfiltered, sharing)
	batch, err := first.Poll(w.ctx)
	testkit.Must(t, err)

	tries := w.countRequests(remoting.LockQueues, `"clientId":"a"`)
	heir, sharing := newDiary()
	second := subscribe(t, w.named("a"), unfiltered, sharing)
	wantOffsets(t, old.revoked, offsets{queue0: batch.Next})
	_, err = first.PollQueue(w.ctx, queue0)
	wantError(t, err, rocketmq.ErrRevoked)
	polling, cancel := context.WithCancel(w.ctx)
	polled := make(chan error)
	go func() { _, err := first.Poll(polling); polled <- err }()
	seen := tries.Load()
	testkit.Await(t, "the heir has tried again", func() bool { return tries.Load() >= seen+2 })
	equal(t, "early assignments", len(heir.assigned), 0)
	cancel()
	wantError(t, await(t, polled), context.Canceled)

	testkit.Must(t, first.Commit(w.ctx, offsets{queue0: batch.Next}))
	close(finish)
	wantOffsets(t, heir.assigned, offsets{queue0: batch.Next})
	wantNumbered(t, second, queue0, batch.Next, 5000)
	wantError(t, first.Commit(w.ctx, offsets{queue0: 1}), rocketmq.ErrRevoked)
	stored, _ := w.broker.GroupOffset(group, topic, 0)
	equal(t, "group offset", stored, batch.Next)
}

func TestPollsWaitForOnAssigned(t *testing.T) {
	w := plainWorld(t, 1)
	w.broker.Append(topic, 0, numbered(0, 10)...)
	consumer := w.idleConsumer()
	testkit.Must(t, consumer.Subscribe(w.ctx, rocketmq.SubscribeConfig{OnAssigned: func(ctx context.Context, _ offsets) {
		for consumer.Status(queue0).End < 10 && w.ctx.Err() == nil {
			_, _ = consumer.Lag(ctx) // Only passes the time.
		}
		if err := consumer.Seek(ctx, queue0, rocketmq.AtOffset(7)); err != nil {
			t.Error(err)
		}
	}}))
	batch, err := consumer.Poll(w.ctx)
	testkit.Must(t, err)
	equal(t, "first offset", batch.Messages[0].Offset, 7)
}

// The first owner has read ahead, and has a reply on its way, when the queue goes to another and comes back.
func TestRegainedQueueIgnoresCacheAndStaleReply(t *testing.T) {
	t.Parallel()
	w := plainWorld(t, 1)
	w.broker.Append(topic, 0, numbered(0, 10)...)
	var holding atomic.Bool
	release := make(chan struct{})
	w.cluster.Intercept(func(r rocketmqtest.Request) rocketmqtest.Fault {
		if r.Kind == rocketmqtest.Pull && r.Fields["queueOffset"] == "10" && holding.CompareAndSwap(false, true) {
			w.broker.Append(topic, 0, numbered(10, 990)...)
			return rocketmqtest.HoldReply(release)
		}
		return rocketmqtest.Fault{}
	})
	d, sharing := newDiary()
	first := subscribe(t, w.named("b"), unfiltered, sharing)
	wantOffsets(t, d.assigned, offsets{queue0: 0})
	testkit.Await(t, "a reply is held", holding.Load)

	heir, sharing := newDiary()
	second := subscribe(t, w.named("a"), unfiltered, sharing)
	wantOffsets(t, heir.assigned, offsets{queue0: 0})
	wantNumbered(t, second, queue0, 0, 1000)
	testkit.Must(t, second.Commit(w.ctx, offsets{queue0: 1000}))
	testkit.Must(t, second.Close())
	wantOffsets(t, heir.revoked, offsets{queue0: 1000})

	wantOffsets(t, d.assigned, offsets{queue0: 1000})
	close(release)
	w.broker.Append(topic, 0, numbered(1000, 50)...)
	wantNumbered(t, first, queue0, 1000, 1050)
}

func TestMembersSplitQueuesAsJavaDoes(t *testing.T) {
	t.Parallel()
	w, tm := newWorld(t, 12, rocketmqtest.Config{Brokers: 2}, rocketmq.Config{}), newTeam(t, unfiltered)
	// They join in a third order. The broker lists them by bytes, where the last two change places.
	members := map[string]*member{}
	for _, id := range []string{"\uff21", "w2", "😀", "w10", "W3"} {
		members[id] = tm.join(w.named(id))
	}
	want := "[a0 a1 a2 a3 a4] [a5 a6 a7 a8 a9] [a10 a11 b0 b1 b2] [b3 b4 b5 b6 b7] [b10 b11 b8 b9]"
	testkit.Await(t, "the shares are "+want, func() bool {
		return want == fmt.Sprint(tm.queuesOf(members["W3"]), tm.queuesOf(members["w10"]), tm.queuesOf(members["w2"]),
			tm.queuesOf(members["😀"]), tm.queuesOf(members["\uff21"]))
	})
}

func TestALaterOwnerGoesOnFromTheEndAtWhichTheFirstBegan(t *testing.T) {
	t.Parallel()
	w := plainWorld(t, 1)
	w.broker.Append(topic, 0, numbered(0, 5)...)
	config := pullConfig(rocketmq.Filter{})
	config.Start = rocketmq.Latest()
	for _, id := range []string{"first", "second"} {
		diary, sharing := newDiary()
		consumer := subscribe(t, w.named(id), config, sharing)
		wantOffsets(t, diary.assigned, offsets{queue0: 5})
		testkit.Must(t, consumer.Close())
		w.broker.Append(topic, 0, numbered(5, 3)...)
	}
}

func TestOwnAllocation(t *testing.T) {
	t.Parallel()
	w, tm := plainWorld(t, 3), newTeam(t, unfiltered)
	w.cluster.CreateTopic("refunds", 2)
	tm.config.Topics = map[string]rocketmq.Filter{topic: {}, "refunds": {}}
	lastTakesAll := func(self string, members []string, queues []rocketmq.Queue) []rocketmq.Queue {
		if self != members[len(members)-1] {
			return nil
		}
		return append(queues, queues[0], rocketmq.Queue{Topic: "unknown", Broker: "broker-a"})
	}
	tm.joinWith(w.named("a"), lastTakesAll)
	tm.wantShares(5)
	last := tm.joinWith(w.named("b"), lastTakesAll)
	testkit.Await(t, "the last has all", func() bool { return len(tm.queuesOf(last)) == 5 })
	tm.wantShares(5)
}

func TestMembersOfOneProcessDiffer(t *testing.T) {
	t.Parallel()
	w, tm := plainWorld(t, 3), newTeam(t, unfiltered)
	tm.join(w.named(""))
	tm.join(w.named(""))
	tm.join(w.named("worker"))
	tm.wantShares(1, 1, 1)
	_, err := w.named("worker").NewPullConsumer(w.ctx, unfiltered)
	wantError(t, err, rocketmq.ErrInvalid, `client id "worker"`)
	equal(t, "members", len(w.broker.Members(group)), 3)
}

func TestSubscribeRefusals(t *testing.T) {
	w := plainWorld(t, 1)
	d, sharing := newDiary()
	consumer := w.consumeAll()
	wantError(t, consumer.Subscribe(w.ctx, sharing), rocketmq.ErrInvalid, "either Assign or Subscribe")
	consumer.Unassign(queue0)
	sibling := w.idleConsumer()
	wantError(t, consumer.Subscribe(w.ctx, sharing), rocketmq.ErrInvalid, "its own client")
	testkit.Must(t, sibling.Close())
	wantError(t, sibling.Subscribe(w.ctx, sharing), rocketmq.ErrClosed)

	for code, fault := range map[int]int{remoting.UnlockQueues: remoting.NoPermission, remoting.GetConsumerList: remoting.SystemError} {
		remove := w.cluster.Intercept(func(r rocketmqtest.Request) rocketmqtest.Fault {
			if r.Code == code {
				return rocketmqtest.Fail(fault, "no")
			}
			return rocketmqtest.Fault{}
		})
		wantError(t, consumer.Subscribe(w.ctx, sharing), nil, "subscribing to group billing")
		remove()
	}

	testkit.Must(t, consumer.Subscribe(w.ctx, sharing))
	await(t, d.assigned)
	wantError(t, consumer.Subscribe(w.ctx, sharing), rocketmq.ErrInvalid, "already")
	wantError(t, consumer.Assign(w.ctx, queue0), rocketmq.ErrInvalid, "either Assign or Subscribe")
	wantError(t, consumer.AssignAt(w.ctx, queue0, rocketmq.AtOffset(0)), rocketmq.ErrInvalid, "either Assign or Subscribe")
	_, err := w.client.NewPullConsumer(w.ctx, unfiltered)
	wantError(t, err, rocketmq.ErrInvalid, "its own client")
	consumer.Unassign(queue0)
	testkit.Must(t, consumer.Status(queue0).Err)
	equal(t, "members", len(w.broker.Members(group)), 1)
}
