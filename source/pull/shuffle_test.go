package pull_test

import (
	"regexp"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/flow/shuffle"
	"github.com/sluice/sluice/internal/mq/remoting"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
	"github.com/sluice/sluice/source/pull"
)

// shuffling passes each number through a window of its own second, so that it comes out as it went in.
func (f *fixture) shuffling() *pipelines.Pipeline {
	f.job.Shuffle = pipelines.ViaTopic
	p := pipelines.New(f.job)
	numbers := pipelines.From(p, "in", pull.New(f.source, codec.JSON[int]()), pipelines.EventTime(func(n int) (time.Time, error) { return time.Unix(int64(n), 0), nil }, 0))
	sums := operators.Aggregate(operators.KeyBy(numbers, func(n int) int { return n }), "每秒", operators.Tumbling(time.Second),
		operators.Fold(func(sum, n int) (int, error) { return sum + n, nil }))
	pipelines.To(operators.Map(sums, "sums", func(w operators.Windowed[int, int]) (int, error) { return w.Value, nil }), "out", f.out.Via(nil))
	return p
}

func (f *fixture) awaitRows(n int) {
	f.t.Helper()
	testkit.Await(f.t, "the rows arrive", func() bool { return len(f.out.Rows()) >= n })
}

func TestAShuffleTopicThatMayNotBeCreatedIsNamed(t *testing.T) {
	f := setUp(t, 1, rocketmqtest.Config{Users: map[string]string{"me": "secret"}, Restricted: []string{"me"}, ManualTopics: true})
	f.source.Credentials = rocketmq.Credentials{AccessKey: "me", SecretKey: "secret"}
	f.add(0, 0, 100)
	err := f.shuffling().Run(t.Context())
	testkit.WantError(t, err, "mqadmin updateTopic -n NAME_SERVER -c DefaultCluster -t sluice-")
	f.cluster.CreateTopic(regexp.MustCompile(`-t (\S+)`).FindStringSubmatch(err.Error())[1], 4)
	testkit.Must(t, f.shuffling().Run(t.Context()))
	f.want(span(0, 100))
}

func TestAShuffleRidesOutChangesOfTopology(t *testing.T) {
	f := setUp(t, 1, rocketmqtest.Config{Brokers: 2, NameServers: 2})
	other, sent := f.cluster.Brokers()[1], 0
	f.source.StopAtEnd = false
	other.SetAccess("numbers", false, false)
	p := f.shuffling()
	testkit.Start(t, p.Run)
	flow := func() { // the last number's window stays open
		f.add(0, sent, sent+100)
		sent += 100
		f.awaitRows(sent - 1)
	}
	flow()
	f.cluster.StopNameServer(0)
	testkit.Must(t, other.Failover())
	flow()
	f.broker.SetAccess("numbers", true, false)
	for _, queue := range p.Health().Queues {
		if topic := regexp.MustCompile(`topic (sluice-\S+),`).FindStringSubmatch(queue.Queue); topic != nil {
			other.SetAccess(topic[1], true, false)
		}
	}
	testkit.Must(t, other.Restart()) // so that the job looks the route up again
	flow()
	f.want(span(0, sent-1))
}

func TestRetiringABrokerThatTheOutageNames(t *testing.T) {
	f := setUp(t, 1, rocketmqtest.Config{Brokers: 2})
	f.source.StopAtEnd = false
	p := f.shuffling()
	testkit.Start(t, p.Run)
	f.awaitOffset(0, 0)
	f.cluster.Broker("broker-b").Stop()
	f.add(0, 0, 100)
	testkit.Await(t, "the shuffle fails", func() bool { return f.log.Has("the shuffle into") })
	testkit.WantError(t, p.Health().Err, "sluice retire FILE --broker broker-b")
	losses, err := f.shuffling().Retire(t.Context(), "broker-b")
	if err != nil || len(losses) != 1+8 {
		t.Fatalf("got %v, %v, want the source's queue and half of the shuffle's", losses, err)
	}
	f.awaitRows(99)
	testkit.Await(t, "health recovers", func() bool { return p.Health().Err == nil })
	f.want(span(0, 99))
}

func TestChunksThatAMasterHasNotConfirmedAreSentAgainIfItLosesThem(t *testing.T) {
	f := setUp(t, 1, rocketmqtest.Config{})
	f.add(0, 0, 100)
	var unconfirmed atomic.Bool
	var topic atomic.Pointer[string]
	unconfirmed.Store(true)
	f.cluster.Intercept(func(r rocketmqtest.Request) (fault rocketmqtest.Fault) {
		switch {
		case !unconfirmed.Load() || r.Topic == "numbers":
		case r.Kind == rocketmqtest.Send:
			topic.Store(&r.Topic)
			fault = rocketmqtest.FailAfter(remoting.FlushSlaveTimeout, "")
		case r.Kind == rocketmqtest.Pull && r.Fields["maxMsgNums"] != "1": // The chunks are lost before any is read.
			fault = rocketmqtest.Fail(remoting.SystemBusy, "busy")
		}
		return fault
	})
	run := testkit.Start(t, f.shuffling().Run)
	testkit.Await(t, "the wait shows", func() bool { return f.log.Has("waiting for the master to replicate") })
	f.broker.Stop()
	for queue := range shuffle.DefaultPartitions {
		if stored := len(f.broker.Messages(*topic.Load(), queue)); stored > 1 {
			t.Errorf("queue %d has %d chunks, want no copy of the first", queue, stored)
		}
		f.broker.Truncate(*topic.Load(), queue, 0)
	}
	unconfirmed.Store(false)
	testkit.Must(t, f.broker.Failover())
	testkit.Must(t, run.Wait())
	f.want(span(0, 100))
}

func TestAShuffleGoesOnIfChunksThatWereReadAreLostAndSentAgain(t *testing.T) {
	f := setUp(t, 1, rocketmqtest.Config{})
	f.source.StopAtEnd = false
	f.add(0, 0, 100)
	var unconfirmed atomic.Bool
	var topic atomic.Pointer[string]
	unconfirmed.Store(true)
	f.cluster.Intercept(func(r rocketmqtest.Request) (fault rocketmqtest.Fault) {
		if r.Kind == rocketmqtest.Send && unconfirmed.Load() {
			topic.Store(&r.Topic)
			fault = rocketmqtest.FailAfter(remoting.FlushSlaveTimeout, "")
		}
		return fault
	})
	run := testkit.Start(t, f.shuffling().Run)
	f.awaitRows(1)
	f.broker.Stop()
	for queue := range shuffle.DefaultPartitions {
		f.broker.Truncate(*topic.Load(), queue, 0)
	}
	unconfirmed.Store(false)
	testkit.Must(t, f.broker.Failover())
	f.add(0, 100, 200)
	testkit.Await(t, "the rows arrive", func() bool { return run.Ended() || len(f.out.Rows()) >= 199 })
	testkit.Must(t, run.Stop())
	f.want(span(0, 199))
}
