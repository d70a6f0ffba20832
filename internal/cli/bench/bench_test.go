package bench

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/mq/devbroker"
	"github.com/sluice/sluice/internal/mq/remoting"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
)

// A rig is an embedded cluster that notes what is created and not deleted.
type rig struct {
	*rocketmqtest.Cluster
	plan Plan

	mu      sync.Mutex
	created int
	left    map[string]bool
}

func newRig(t *testing.T, config rocketmqtest.Config) *rig {
	config.BrokerPrefix = devbroker.NewName()
	cluster := testkit.Open(t, rocketmqtest.Start, config)
	r := &rig{Cluster: cluster, left: map[string]bool{}, plan: Plan{
		Cluster: rocketmq.Config{NameServers: cluster.NameServers()}, Consumers: []Consumer{Pull},
		Size: 100, Count: 1001, Queues: 3, Rate: 1000, Duration: 50 * time.Millisecond,
		Progress: func(Progress) {}, Note: func(string) {},
	}}
	cluster.Intercept(func(request rocketmqtest.Request) rocketmqtest.Fault {
		r.mu.Lock()
		defer r.mu.Unlock()
		switch request.Code {
		case remoting.CreateTopic, remoting.GetGroupConfig:
			r.left[request.Server+" "+request.Topic+request.Group] = true
			r.created++
		case remoting.DeleteTopicInBroker, remoting.DeleteGroup:
			delete(r.left, request.Server+" "+request.Topic+request.Group)
		}
		return rocketmqtest.Fault{}
	})
	return r
}

func (r *rig) wantTidy(t *testing.T) {
	t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.created == 0 || len(r.left) > 0 {
		t.Errorf("of %d things created, these are left: %v", r.created, r.left)
	}
}

// stock gives the topic orders queues of these lengths.
func (r *rig) stock(lengths ...int) *rocketmqtest.Broker {
	broker := r.Brokers()[0]
	broker.CreateTopic("orders", len(lengths))
	for queue, length := range lengths {
		for range length {
			broker.Append("orders", queue, rocketmqtest.Message{Body: []byte("precious")})
		}
	}
	r.plan.Topic = "orders"
	return broker
}

func TestARunMeasuresEachStepAndRemovesWhatItMade(t *testing.T) {
	r := newRig(t, rocketmqtest.Config{Brokers: 2})
	r.plan.Cluster.Namespace = "ns"
	result, err := Run(t.Context(), r.plan)
	testkit.Must(t, err)
	if result.Queues != 6 || len(result.Steps) != 3 {
		t.Fatalf("got %+v", result)
	}
	for i, want := range []Step{{Name: "send", Messages: 1001}, {Name: "drain", Messages: 1001}, {Name: "latency", Messages: 50}} {
		if got := result.Steps[i]; got.Name != want.Name || got.Messages != want.Messages || got.Repeats != 0 || got.MemoryBytes == 0 || (got.Latency != nil) != (i == 2) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
	if got := result.Limits[0].Setting; got != "maxTransferCountOnMessageInMemory" {
		t.Errorf("got the limit %q", got)
	}
	r.wantTidy(t)
}

func TestAnInterruptAtAnyStepLeavesNothing(t *testing.T) {
	for _, c := range []struct{ step, topic string }{{"send", ""}, {"send", "named"}, {"pull drain", ""}, {"pull latency", ""}, {"pull latency", "named"}} {
		t.Run(c.step+" "+c.topic, func(t *testing.T) {
			r := newRig(t, rocketmqtest.Config{})
			ctx, interrupt := context.WithCancel(t.Context())
			defer interrupt()
			r.plan.Topic = c.topic
			r.plan.Progress = func(p Progress) {
				if p.Step == c.step {
					interrupt()
				}
			}
			_, err := Run(ctx, r.plan)
			testkit.WantError(t, err, "interrupted")
			r.wantTidy(t)
		})
	}
}

func TestALostMessageFailsTheRunThoughItsOffsetIsTaken(t *testing.T) {
	r := newRig(t, rocketmqtest.Config{})
	r.plan.Topic, r.plan.Patience = "scratch", time.Second
	r.plan.Progress = func(p Progress) {
		if broker := r.Brokers()[0]; p.Step == "send" && p.Ended {
			held := broker.Messages("scratch", 0)
			broker.Truncate("scratch", 0, int64(len(held)-1))
			broker.Append("scratch", 0, rocketmqtest.Message{Body: held[0].Body})
		}
	}
	_, err := Run(t.Context(), r.plan)
	testkit.WantError(t, err, "pull drain: 1 of 1001 messages are missing")
	r.wantTidy(t)
}

func TestATopicWithDataIsRefusedOrOnlyRead(t *testing.T) {
	r := newRig(t, rocketmqtest.Config{})
	broker := r.stock(0, 5, 100, 200)
	_, err := Run(t.Context(), r.plan)
	testkit.WantError(t, err, "already holds data", "--read-only")

	r.plan.ReadOnly = true
	for count, want := range map[int]int64{1: 1, 250: 250, 1000: 305} {
		r.plan.Count = count
		result, err := Run(t.Context(), r.plan)
		testkit.Must(t, err)
		if len(result.Steps) != 1 || result.Steps[0].Messages != want {
			t.Errorf("with a count of %d, got %+v", count, result.Steps)
		}
	}
	if first, end := broker.Range("orders", 3); first != 0 || end != 200 {
		t.Errorf("the last queue now holds %d to %d", first, end)
	}
	r.wantTidy(t)
}

func TestATopicThatTheNameServerHadMissedIsNotTakenForOurs(t *testing.T) {
	r := newRig(t, rocketmqtest.Config{})
	broker := r.stock(5)
	var asked atomic.Bool
	r.Intercept(func(request rocketmqtest.Request) (fault rocketmqtest.Fault) {
		if request.Kind == rocketmqtest.Route && !asked.Swap(true) {
			return rocketmqtest.Fail(remoting.TopicNotExist, "no route")
		}
		return fault
	})
	_, err := Run(t.Context(), r.plan)
	testkit.WantError(t, err, "already holds data")
	if _, end := broker.Range("orders", 0); end != 5 {
		t.Errorf("the topic ends at %d", end)
	}
}

func TestANamedTopicIsKeptOnceItHoldsOtherPeoplesMessages(t *testing.T) {
	precious := rocketmqtest.Message{Body: []byte("precious")}
	whileRunning := func(t *testing.T, r *rig, happen func()) {
		r.plan.Progress = func(p Progress) {
			if p.Step == "send" && p.Ended {
				happen()
			}
		}
		_, err := Run(t.Context(), r.plan)
		if err == nil || !strings.Contains(err.Error(), "topic orders is left alone") {
			t.Fatalf("got %v, want word that the topic is left alone", err)
		}
		isPrecious := func(m rocketmqtest.Message) bool { return string(m.Body) == "precious" }
		if !slices.ContainsFunc(r.Brokers()[0].Messages("orders", 0), isPrecious) {
			t.Error("the message is gone")
		}
	}
	t.Run("its broker was away", func(t *testing.T) {
		r := newRig(t, rocketmqtest.Config{Brokers: 2})
		broker := r.stock(5)
		broker.Stop()
		whileRunning(t, r, func() { testkit.Must(t, broker.Restart()) })
	})
	t.Run("a producer starts", func(t *testing.T) {
		r := newRig(t, rocketmqtest.Config{})
		r.plan.Topic = "orders"
		whileRunning(t, r, func() { r.Brokers()[0].Append("orders", 0, precious) })
	})
}

func TestAnEmptyTopicIsUsedAndKept(t *testing.T) {
	r := newRig(t, rocketmqtest.Config{})
	broker := r.stock(0)
	r.plan.Rate = 0
	_, err := Run(t.Context(), r.plan)
	testkit.Must(t, err)
	if _, end := broker.Range("orders", 0); end != 1001 {
		t.Errorf("the topic ends at %d", end)
	}
	r.wantTidy(t)
}

func TestARefusalNamesTheRightsAndClaimsNoLeftovers(t *testing.T) {
	r := newRig(t, rocketmqtest.Config{Users: map[string]string{"alice": "secret"}, Restricted: []string{"alice"}})
	r.plan.Cluster.Credentials = rocketmq.Credentials{AccessKey: "alice", SecretKey: "secret"}
	_, err := Run(t.Context(), r.plan)
	testkit.WantError(t, err, "may create and delete")
	if strings.Contains(err.Error(), "not all was removed") {
		t.Error(err)
	}
}

func TestAFailedRemovalKeepsTheResultAndNamesWhatIsLeft(t *testing.T) {
	r := newRig(t, rocketmqtest.Config{})
	r.plan.Topic = "scratch"
	r.Intercept(func(request rocketmqtest.Request) (fault rocketmqtest.Fault) {
		if request.Code == remoting.DeleteTopicInBroker && request.Topic == "scratch" {
			return rocketmqtest.Fail(remoting.SystemError, "disk trouble")
		}
		return fault
	})
	result, err := Run(t.Context(), r.plan)
	testkit.WantError(t, err, "disk trouble", "topic scratch", "mqadmin deleteTopic")
	if result == nil {
		t.Error("got no result")
	}
}

func TestAStallShowsInEveryMessageThatItHeldUp(t *testing.T) {
	late, start := newDelays(), time.Now()
	late.follow(pace{start: start, rate: 1000})
	for n := range int64(1000) { // All come at once, after a second.
		late.add(n, start.Add(time.Second))
	}
	if got := late.summary(); got.P50 < 490 || got.P50 > 510 || got.P99 < 975 || got.P999 > got.Max || got.Max != 1000 {
		t.Errorf("got %+v", got)
	}
}
