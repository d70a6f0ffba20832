package rocketmq_test

import (
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/mq/remoting"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
)

const sdkID = "box@17@0@mfx3k2"

// stranger joins the group under an id, unguarded.
func (w *world) stranger(id string) *rocketmq.PullConsumer {
	w.Helper()
	config := pullConfig(rocketmq.Filter{})
	config.Guard = rocketmq.GuardOff
	consumer, err := w.newClient(rocketmq.Config{ClientID: id}).NewPullConsumer(w.ctx, config)
	testkit.Must(w.T, err)
	return consumer
}

func wantMix(t *testing.T, err error, phrases ...string) {
	t.Helper()
	mix, ok := errors.AsType[*rocketmq.MixError](err)
	if !ok || mix.Group != group || mix.Member == "" || mix.Evidence == "" || mix.Remedy == "" {
		t.Fatalf("got %#v, want a whole MixError", err)
	}
	testkit.WantError(t, err, phrases...)
}

func TestTheGuardRefusesTheNewcomer(t *testing.T) {
	t.Parallel()
	w := plainWorld(t, 1)
	pop, err := w.newClient(rocketmq.Config{}).GuardPop(w.ctx, topic, group)
	testkit.Must(t, err)
	second, err := w.newClient(rocketmq.Config{}).GuardPop(w.ctx, topic, group)
	testkit.Must(t, err)
	_, err = w.client.NewPullConsumer(w.ctx, pullConfig(rocketmq.Filter{}))
	wantMix(t, err, "push or simple", "claim", "60 s")
	_, err = w.client.NewPullConsumer(w.ctx, pullConfig(rocketmq.Filter{}))
	wantMix(t, err, "claim") // the refusal has not freed the other side's claim
	testkit.Must(t, errors.Join(pop.Close(), second.Close()))

	pull := w.idleConsumer()
	_, err = w.newClient(rocketmq.Config{}).GuardPop(w.ctx, topic, group)
	wantMix(t, err, "@sluice-pull-", "broker-a")
	testkit.Must(t, errors.Join(pull.Intrusion(), w.client.Close()))

	sdk := w.stranger(sdkID)
	_, err = w.newClient(rocketmq.Config{}).NewPullConsumer(w.ctx, pullConfig(rocketmq.Filter{}))
	wantMix(t, err, sdkID, "2 minutes")
	testkit.Must(t, sdk.Close())

	lite := w.stranger("10.0.0.7@12#34@STREAM")
	_, err = w.newClient(rocketmq.Config{}).GuardPop(w.ctx, topic, group)
	wantMix(t, err, "@STREAM", "lite pull")
	testkit.Must(t, lite.Close())

	pop, err = w.newClient(rocketmq.Config{}).GuardPop(w.ctx, topic, group)
	testkit.Must(t, err)
	testkit.Must(t, pop.Close())
}

func TestOfTwoKindsThatStartTogetherExactlyOneRuns(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1, rocketmqtest.Config{Brokers: 3}, rocketmq.Config{})
	for range 100 {
		var pull *rocketmq.PullConsumer
		var pop *rocketmq.Guard
		var pullErr, popErr error
		var both sync.WaitGroup
		client := w.newClient(rocketmq.Config{})
		both.Go(func() { pull, pullErr = w.client.NewPullConsumer(w.ctx, pullConfig(rocketmq.Filter{})) })
		both.Go(func() { pop, popErr = client.GuardPop(w.ctx, topic, group) })
		both.Wait()
		if pullErr == nil {
			wantMix(t, popErr)
			testkit.Must(t, pull.Close())
		} else {
			wantMix(t, pullErr)
			testkit.Must(t, popErr)
			testkit.Must(t, pop.Close())
		}
		testkit.Must(t, client.Close())
	}
}

func TestAnIntruderStopsCommitsWhileItIsThere(t *testing.T) {
	t.Parallel()
	w := plainWorld(t, 1)
	w.client.SetGuardInterval(5 * time.Millisecond)
	consumer := w.consumeAll()
	intruder := w.stranger(sdkID)
	testkit.Await(t, "the intruder is seen", func() bool { return consumer.Intrusion() != nil })
	w.broker.Append(topic, 0, numbered(0, 3)...)
	wantNumbered(t, consumer, queue0, 0, 3)
	wantMix(t, consumer.Commit(w.ctx, map[rocketmq.Queue]int64{queue0: 3}), sdkID)
	_, written := w.broker.GroupOffset(group, topic, 0)
	equal(t, "written", written, false)

	testkit.Must(t, intruder.Close())
	testkit.Await(t, "the intruder is gone", func() bool { return consumer.Intrusion() == nil })
	testkit.Must(t, consumer.Commit(w.ctx, map[rocketmq.Queue]int64{queue0: 3}))
}

func TestGuardStopEndsAWaitingPoll(t *testing.T) {
	t.Parallel()
	w := plainWorld(t, 1)
	w.client.SetGuardInterval(5 * time.Millisecond)
	config := pullConfig(rocketmq.Filter{})
	config.Guard = rocketmq.GuardStop
	consumer := consume(t, w.client, config)
	polled := make(chan error)
	go func() {
		_, err := consumer.Poll(w.ctx)
		polled <- err
	}()
	w.stranger(sdkID)
	wantMix(t, await(t, polled), sdkID)

	config.Guard = "on"
	_, err := w.client.NewPullConsumer(w.ctx, config)
	wantError(t, err, rocketmq.ErrInvalid, "report, stop or off")
}

func TestTheGuardSaysOnceWhatItCannotSee(t *testing.T) {
	t.Parallel()
	var log testkit.Log
	w := newWorld(t, 1, rocketmqtest.Config{}, rocketmq.Config{Logger: log.Logger()})
	w.client.SetGuardInterval(time.Millisecond)
	var looks atomic.Int64
	w.cluster.Intercept(func(r rocketmqtest.Request) rocketmqtest.Fault {
		switch r.Code {
		case remoting.GetConsumerConns:
			looks.Add(1)
			fallthrough
		case remoting.QuerySubscription:
			return rocketmqtest.Fail(remoting.NoPermission, "no right")
		}
		return rocketmqtest.Fault{}
	})
	consumer := w.idleConsumer()
	testkit.Await(t, "the guard has looked often", func() bool { return looks.Load() > 10 })
	equal(t, "warnings", strings.Count(log.String(), "the guard cannot check"), 1)
	equal(t, "reasons", strings.Count(log.String(), "no right"), 1)
	w.stranger(sdkID)
	testkit.Await(t, "the bare list shows the intruder", func() bool { return consumer.Intrusion() != nil })
}

func TestAnOutageChangesNoVerdict(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1, rocketmqtest.Config{Brokers: 2}, rocketmq.Config{})
	w.client.SetGuardInterval(time.Millisecond)
	consumer := w.idleConsumer()
	// Only broker-a lists the intruder, as with a proxy inside it.
	w.cluster.Intercept(func(r rocketmqtest.Request) rocketmqtest.Fault {
		if r.Server == "broker-b" && r.Kind == rocketmqtest.Heartbeat {
			return rocketmqtest.Fail(remoting.SystemBusy, "busy")
		}
		return rocketmqtest.Fault{}
	})
	w.stranger(sdkID)
	testkit.Await(t, "the intruder is seen", func() bool { return consumer.Intrusion() != nil })
	var failed atomic.Int64
	w.cluster.Intercept(func(r rocketmqtest.Request) rocketmqtest.Fault {
		if r.Server != "broker-a" {
			return rocketmqtest.Fault{}
		}
		failed.Add(1)
		return rocketmqtest.Fail(remoting.SystemBusy, "busy")
	})
	testkit.Await(t, "several checks have failed", func() bool { return failed.Load() > 10 })
	wantMix(t, consumer.Intrusion(), sdkID)
}

func TestAPopCountsAsRecentWhateverTheBrokersClock(t *testing.T) {
	t.Parallel()
	w := plainWorld(t, 1)
	hourAgo, inAnHour := time.Now().Add(-time.Hour).UnixMilli(), time.Now().Add(time.Hour).UnixMilli()
	for name, test := range map[string]struct {
		versions []int64
		recent   bool
	}{
		"never":               {[]int64{0, 0}, false},
		"long ago":            {[]int64{hourAgo, hourAgo}, false},
		"forgotten":           {[]int64{inAnHour, 0}, false},
		"a slow clock, again": {[]int64{hourAgo, hourAgo + 1}, true},
		"a slow clock, first": {[]int64{0, hourAgo}, true},
		"a fast clock":        {[]int64{inAnHour}, true},
	} {
		age := w.client.SincePops(test.versions...)
		equal(t, name, 0 <= age && age < time.Minute, test.recent)
	}
}
