package rocketmq_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/mq/remoting"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
)

const shortLease = 2 * time.Second

func (w *world) brisk(id string) *rocketmq.Client {
	client := w.named(id)
	client.SetLease(shortLease)
	return client
}

// cutOff makes a member look dead to one broker, or to all: it loses its connection, and can neither join nor lock.
func (w *world) cutOff(id, broker string) (restore func()) {
	return w.cluster.Intercept(func(r rocketmqtest.Request) rocketmqtest.Fault {
		if r.Code != remoting.UnlockQueues && strings.HasPrefix(r.Server, broker) && strings.Contains(string(r.Body), `"`+id+`"`) {
			return rocketmqtest.Disconnect()
		}
		return rocketmqtest.Fault{}
	})
}

func refuseHeartbeats(id string) func(rocketmqtest.Request) rocketmqtest.Fault {
	return func(r rocketmqtest.Request) rocketmqtest.Fault {
		if r.Kind == rocketmqtest.Heartbeat && strings.Contains(string(r.Body), `"`+id+`"`) {
			return rocketmqtest.Fail(remoting.SystemBusy, "busy")
		}
		return rocketmqtest.Fault{}
	}
}

func (w *world) awaitLookups(count int64) {
	w.Helper()
	lookups := w.countRequests(remoting.GetConsumerList, "")
	testkit.Await(w.T, "the members have looked again", func() bool { return lookups.Load() >= count })
}

func TestLostMemberIsReplacedAndCommitsNothing(t *testing.T) {
	t.Parallel()
	w := plainWorld(t, 1)
	w.broker.Append(topic, 0, numbered(0, 100)...)
	old, sharing := newDiary()
	client := w.named("lost")
	client.SetLease(time.Hour) // Like a frozen process, it notices nothing until it commits.
	frozen := subscribe(t, client, unfiltered, sharing)
	await(t, old.assigned)
	heir, sharing := newDiary()
	survivor := subscribe(t, w.brisk("survivor"), unfiltered, sharing)

	restore, cut := w.cutOff("lost", ""), time.Now()
	wantError(t, frozen.Commit(w.ctx, offsets{queue0: 5}), nil, "renewing the locks")
	wantOffsets(t, heir.assigned, offsets{queue0: 0})
	equal(t, "the lease was awaited", time.Since(cut) > shortLease, true)
	testkit.Must(t, survivor.Commit(w.ctx, offsets{queue0: 100}))

	// If it joined again, the survivor would hand the queue back.
	w.cluster.Intercept(refuseHeartbeats("lost"))
	restore()
	wantError(t, frozen.Commit(w.ctx, offsets{queue0: 5}), rocketmq.ErrRevoked)
	await(t, old.revoked)
	stored, _ := w.broker.GroupOffset(group, topic, 0)
	equal(t, "group offset", stored, 100)
}

func TestLeaseRunsOut(t *testing.T) {
	t.Parallel()
	w := plainWorld(t, 1)
	w.broker.Append(topic, 0, numbered(0, 100)...)
	d, sharing := newDiary()
	consumer := subscribe(t, w.brisk("lost"), unfiltered, sharing)
	await(t, d.assigned)
	wantNumbered(t, consumer, queue0, 0, 100)
	restore := w.cutOff("lost", "")
	wantOffsets(t, d.revoked, offsets{queue0: 100})
	w.broker.SetGroupOffset(group, topic, 0, 40)
	restore()
	wantOffsets(t, d.assigned, offsets{queue0: 40})
}

func TestSlowCallbackKeepsTheLease(t *testing.T) {
	t.Parallel()
	w := plainWorld(t, 1)
	d, sharing := newDiary()
	finish := make(chan struct{})
	sharing.OnRevoked = func(context.Context, offsets) {
		select {
		case <-finish:
		case <-w.ctx.Done():
		}
	}
	consumer := subscribe(t, w.brisk("slow"), unfiltered, sharing)
	await(t, d.assigned)
	renewals, closed := w.countRequests(remoting.LockQueues, ""), make(chan error, 1)
	go func() { closed <- consumer.Close() }()
	testkit.Await(t, "a lease has passed", func() bool { return renewals.Load() > 6 })
	testkit.Must(t, consumer.Commit(w.ctx, offsets{queue0: 0}))
	equal(t, "early returns from Close", len(closed), 0)
	close(finish)
	testkit.Must(t, await(t, closed))
}

func TestRestartedProcessGetsPastItsOldLocks(t *testing.T) {
	t.Parallel()
	w := plainWorld(t, 1)
	d, sharing := newDiary()
	killed := subscribe(t, w.named("killed"), unfiltered, sharing)
	await(t, d.assigned)
	remove := w.cluster.Intercept(func(r rocketmqtest.Request) rocketmqtest.Fault {
		if r.Code == remoting.UnlockQueues {
			return rocketmqtest.Disconnect()
		}
		return rocketmqtest.Fault{}
	})
	testkit.Must(t, killed.Close())
	remove()
	testkit.Await(t, "it has left", func() bool { return len(w.broker.Members(group)) == 0 })

	started := time.Now()
	consumer := subscribe(t, w.brisk("restarted"), unfiltered, sharing)
	await(t, d.assigned)
	equal(t, "the lease was awaited", time.Since(started) > shortLease, true)
	testkit.Must(t, consumer.Commit(w.ctx, offsets{queue0: 0}))
}

func TestFailedStepsAreRepeated(t *testing.T) {
	t.Parallel()
	w, tm := plainWorld(t, 2), newTeam(t, unfiltered)
	w.broker.Append(topic, 1, numbered(0, 10)...)
	tm.join(w.named("a"))
	tm.wantRead(10)
	var unlocks, queries atomic.Int64
	w.cluster.Intercept(func(r rocketmqtest.Request) rocketmqtest.Fault {
		if r.Code == remoting.UnlockQueues && strings.Contains(string(r.Body), `"a"`) && unlocks.Add(1) == 1 ||
			r.Kind == rocketmqtest.QueryOffset && queries.Add(1) <= 3 {
			return rocketmqtest.Fail(remoting.SystemBusy, "busy")
		}
		return rocketmqtest.Fault{}
	})
	tm.join(w.named("b"))
	tm.wantShares(1, 1)
	w.broker.Append(topic, 1, numbered(10, 10)...)
	tm.wantRead(20)
	tm.wantNoRepeats()
}

func TestNothingMovesWhenListsFail(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		lease   time.Duration
		trouble func(*world)
	}{
		"no list": {shortLease, func(w *world) {
			lookups := w.countRequests(remoting.GetConsumerList, "")
			defer w.cluster.Intercept(func(r rocketmqtest.Request) rocketmqtest.Fault {
				if r.Code == remoting.GetConsumerList {
					return rocketmqtest.Fail(remoting.SystemError, "no consumer for this group")
				}
				return rocketmqtest.Fault{}
			})()
			testkit.Await(w.T, "the members have looked again", func() bool { return lookups.Load() >= 12 })
		}},
		"lists differ": {shortLease, func(w *world) {
			// The queues of "two" are on the other broker.
			defer w.cutOff("two", "broker-a")()
			testkit.Must(w.T, w.broker.Restart())
			testkit.Await(w.T, "one is back", func() bool { return len(w.broker.Members(group)) == 1 })
			w.awaitLookups(8)
		}},
		"all lists vanish": {4 * shortLease, func(w *world) {
			restore := w.cluster.Intercept(refuseHeartbeats("two"))
			for _, broker := range w.cluster.Brokers() {
				testkit.Must(w.T, broker.Failover())
			}
			testkit.Await(w.T, "one is back", func() bool { return len(w.broker.Members(group)) == 1 })
			w.awaitLookups(6)
			restore()
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, tm := newWorld(t, 2, rocketmqtest.Config{Brokers: 2}, rocketmq.Config{}), newTeam(t, unfiltered)
			for _, id := range []string{"one", "two"} {
				client := w.named(id)
				client.SetLease(test.lease)
				tm.join(client)
			}
			tm.wantShares(2, 2)
			_, before := tm.counts()
			test.trouble(w)
			for _, broker := range w.cluster.Brokers() {
				broker.Append(topic, 0, numbered(0, 10)...)
			}
			tm.wantRead(20)
			tm.wantShares(2, 2)
			_, after := tm.counts()
			equal(t, "moves", after-before, 0)
		})
	}
}

func TestGroupFollowsTheTopology(t *testing.T) {
	t.Parallel()
	w, tm := newWorld(t, 2, rocketmqtest.Config{NameServers: 2}, rocketmq.Config{}), newTeam(t, unfiltered)
	tm.config.Start = rocketmq.Latest()
	tm.join(w.brisk("a"))
	leaver := tm.join(w.brisk("b"))
	tm.wantShares(1, 1)

	w.cluster.StopNameServer(0)
	added, err := w.cluster.AddBroker()
	testkit.Must(t, err)
	added.CreateTopic(topic, 4)
	added.Append(topic, 3, numbered(0, 10)...)
	tm.wantShares(3, 3)
	tm.wantRead(10)

	added.Append(topic, 3, numbered(10, 10)...)
	added.SetAccess(topic, true, false)
	w.broker.SetAccess(topic, false, true)
	tm.wantShares(2, 2)
	tm.wantRead(20)

	w.cluster.StopNameServer(1)
	testkit.Must(t, leaver.Close())
	tm.wantShares(4)
	added.Append(topic, 3, numbered(20, 10)...)
	tm.wantRead(30)
	tm.wantNoRepeats()

	testkit.Must(t, w.cluster.RestartNameServer(0))
	w.broker.CreateTopic(topic, 1)
	added.Stop()
	tm.wantShares(1)
}

func TestFirstOffsetOfAGroupIsWrittenAlone(t *testing.T) {
	w := plainWorld(t, 8)
	consumer, sevens := w.idleConsumer(), offsets{}
	for q := queue0; q.ID < 8; q.ID++ {
		sevens[q] = 7
	}
	var writes atomic.Int64
	release, committed := make(chan struct{}), make(chan error, 1)
	w.cluster.Intercept(func(r rocketmqtest.Request) rocketmqtest.Fault {
		if r.Kind == rocketmqtest.UpdateOffset && writes.Add(1) == 1 {
			return rocketmqtest.HoldReply(release)
		}
		return rocketmqtest.Fault{}
	})
	go func() { committed <- consumer.Commit(w.ctx, sevens) }()
	testkit.Await(t, "a write has come", func() bool { return writes.Load() > 0 })
	_, _, err := consumer.Committed(w.ctx, queue0) // It shares the connection, and so comes after any writes that were sent.
	testkit.Must(t, err)
	equal(t, "writes before the first is answered", writes.Load(), 1)
	close(release)
	testkit.Must(t, await(t, committed))
	equal(t, "writes", writes.Load(), 8)
}
