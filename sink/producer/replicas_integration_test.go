//go:build integration && unix

package producer_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/checkpoint/memory"
	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/testing/fakes"
	"github.com/sluice/sluice/internal/testing/lab"
	"github.com/sluice/sluice/internal/testing/lab/readers"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/producer"
	"github.com/sluice/sluice/sink/proxy"
	"github.com/sluice/sluice/source/pull"
)

// A wait begins something that a master with no slave must hold up, and returns the check for when the slave has come.
type wait func(t *testing.T, cluster *lab.Cluster, topic string) (check func())

func TestEverySenderWaitsForTheSlave(t *testing.T) {
	versions := map[string]lab.Options{
		"v5": {Proxy: lab.ClusterProxy, Settings: lab.SyncMaster()}, "v4": {Version: lab.V4, Settings: lab.SyncMaster()},
	}
	testkit.Together(t, versions, func(t *testing.T, options lab.Options) {
		waits := map[string]wait{
			"exactly-once": sinkWaits(pipelines.ExactlyOnce, false), "at-least-once": sinkWaits(pipelines.AtLeastOnce, false),
			"new-owner": newOwnerWaits, "producer": producerWaits, "shuffle": shuffleWaits,
		}
		if options.Proxy != lab.NoProxy {
			waits["proxy-exactly-once"], waits["proxy-at-least-once"] = sinkWaits(pipelines.ExactlyOnce, true), sinkWaits(pipelines.AtLeastOnce, true)
			waits["grpc"] = grpcWaits
		}
		cluster := lab.StartFor(t, options)
		var checks []func()
		for topic, begin := range waits {
			testkit.Must(t, cluster.Brokers()[0].CreateFIFOTopic(t.Context(), topic, 2))
			checks = append(checks, begin(t, cluster, topic))
		}
		if t.Failed() {
			return
		}
		_, err := cluster.Brokers()[0].AddSlave(t.Context())
		testkit.Must(t, err)
		for _, check := range checks {
			check()
		}
	})
}

func direct(cluster *lab.Cluster) rocketmq.Config {
	return rocketmq.Config{NameServers: []string{cluster.NameServer}, Timeout: time.Minute}
}

func rigOn(t *testing.T, cluster *lab.Cluster, topic string) *rig {
	return &rig{t: t, config: producer.Config{NameServers: []string{cluster.NameServer}, Topic: topic, Timeout: time.Minute}}
}

// startHeldUp runs a job until its health shows the wait.
func startHeldUp(t *testing.T, what string, p *pipelines.Pipeline) *testkit.Run {
	run := testkit.Start(t, p.Run)
	testkit.Await(t, what+" is held up", func() bool {
		return run.Ended() || strings.Contains(fmt.Sprint(p.Health().Err), "waiting for the master")
	})
	if run.Ended() {
		t.Errorf("%s has ended with %v, although the broker has confirmed nothing", what, run.Wait())
	}
	return run
}

func sinkWaits(delivery pipelines.Delivery, viaProxy bool) wait {
	return func(t *testing.T, cluster *lab.Cluster, topic string) func() {
		r := rigOn(t, cluster, topic)
		if viaProxy {
			r.config.NameServers = []string{cluster.ProxyRemoting}
		}
		run := startHeldUp(t, topic, job(pipelines.Config{Logger: r.log.Logger(), Delivery: delivery}, r.sink(), numbered(200)))
		return func() {
			testkit.Must(t, run.Wait())
			r.wantInOrder(readers.Records(t, direct(cluster), topic)(), numbered(200))
		}
	}
}

func newOwnerWaits(t *testing.T, cluster *lab.Cluster, topic string) func() {
	r, visible := rigOn(t, cluster, topic), readers.Records(t, direct(cluster), topic)
	first := r.takeOver(sink.Output{}, false)
	testkit.Must(t, first.save(numbered(1)))
	_ = first.commit() // The owner dies before it hears the answer.
	r.wantInOrder(visible(), numbered(1))
	next := r.takeOver(first.saved, false)
	if next.commit() == nil {
		t.Error("a new owner has taken the message for written, although the broker has confirmed nothing")
	}
	return func() {
		testkit.Await(t, "the new owner commits", func() bool { return next.commit() == nil })
		r.wantInOrder(visible(), numbered(1))
	}
}

func sendNumbered(t *testing.T, cluster *lab.Cluster, topic string, count int) error {
	client := testkit.Open(t, rocketmq.NewClient, direct(cluster))
	sender, err := client.NewProducer(rocketmq.ProducerConfig{Attempts: 2})
	testkit.Must(t, err)
	var messages []rocketmq.Outgoing
	for _, r := range numbered(count) {
		body, err := codec.JSON[record]().Encode(nil, r)
		testkit.Must(t, err)
		messages = append(messages, rocketmq.Outgoing{Topic: topic, Keys: []string{"key"}, Group: r.Task, Body: body})
	}
	_, err = sender.Send(t.Context(), messages...)
	return err
}

type resumable interface {
	error
	Resume(context.Context) ([]rocketmq.Receipt, error)
}

func producerWaits(t *testing.T, cluster *lab.Cluster, topic string) func() {
	err := sendNumbered(t, cluster, topic, 20)
	unconfirmed, ok := errors.AsType[resumable](err)
	if !ok {
		t.Errorf("the producer has returned %v, although the broker has confirmed nothing", err)
	}
	return func() {
		testkit.Await(t, "the send is confirmed", func() bool {
			receipts, err := unconfirmed.Resume(t.Context())
			return err == nil && len(receipts) == 20 && !slices.Contains(receipts, rocketmq.Receipt{})
		})
		rigOn(t, cluster, topic).wantInOrder(readers.Records(t, direct(cluster), topic)(), numbered(20))
	}
}

func shuffleWaits(t *testing.T, cluster *lab.Cluster, topic string) func() {
	_ = sendNumbered(t, cluster, topic, 20) // They can be read, although they are not confirmed.
	r := rigOn(t, cluster, topic)
	r.wantInOrder(readers.Records(t, direct(cluster), topic)(), numbered(20))
	var out fakes.Table[int]
	p := pipelines.New(pipelines.Config{Name: topic, Store: memory.New(), Shuffle: pipelines.ViaTopic, Logger: r.log.Logger()})
	source := pull.New(pull.Config{NameServers: r.config.NameServers, Topic: topic, Group: topic, StopAtEnd: true}, codec.JSON[record]())
	records := pipelines.From(p, "in", source, pipelines.EventTime(func(record) (time.Time, error) { return time.Unix(1, 0), nil }, time.Hour))
	sums := operators.Aggregate(operators.KeyBy(records, func(record) string { return "all" }), "sum", operators.Tumbling(time.Hour),
		operators.Fold(func(sum int, r record) (int, error) { return sum + r.Number, nil }))
	pipelines.To(operators.Map(sums, "value", func(w operators.Windowed[string, int]) (int, error) { return w.Value, nil }), "out", out.Via(nil))
	run := startHeldUp(t, topic, p)
	return func() {
		testkit.Must(t, run.Wait())
		if got := out.Rows(); !slices.Equal(got, []int{190}) {
			t.Errorf("got the sums %v, want 190", got)
		}
	}
}

func grpcWaits(t *testing.T, cluster *lab.Cluster, topic string) func() {
	r := rigOn(t, cluster, topic)
	to := proxy.New(proxy.Config{Endpoint: cluster.ProxyGRPC, Topic: topic, Timeout: time.Minute}, codec.JSON[record](), readers.ByTask)
	run := startHeldUp(t, topic, job(pipelines.Config{Logger: r.log.Logger()}, to, numbered(200)))
	return func() {
		testkit.Must(t, run.Wait())
		copies := map[string]int{}
		for _, m := range readers.Messages(t, direct(cluster), topic)() {
			copies[fmt.Sprint(m.ID, string(m.Body))]++
		}
		often := 0
		for _, count := range copies {
			if count > 2 {
				often++
			}
		}
		if len(copies) != 200 || often > 1 {
			t.Errorf("got %d messages, of which %d came more than twice; want 200, and only one sent with every try", len(copies), often)
		}
	}
}

func TestASendThatDLedgerCommitsLateIsNotRepeated(t *testing.T) {
	producer.SetLanding(t, time.Millisecond) // The leader steps down after 6 s without its follower.
	cluster := lab.Shared(t, v5)
	leader, replicas, err := cluster.AddDLedgerPair(t.Context(), "ledger")
	testkit.Must(t, err)
	defer replicas[0].Kill()
	defer replicas[1].Kill()
	follower := replicas[1]
	testkit.Must(t, leader.CreateTopic(t.Context(), "out", 1))
	r, visible := rigOn(t, cluster, "out"), readers.Records(t, direct(cluster), "out")
	saved := r.takeOver(sink.Output{}, false).write(numbered(10))
	r.wantInOrder(visible(), numbered(10))
	r.config.Timeout = 1500 * time.Millisecond
	o := r.takeOver(saved, false)
	testkit.Await(t, "the next checkpoint is saved", func() bool { return o.commit() == nil && o.save(numbered(20)[10:]) == nil })

	testkit.Must(t, follower.Signal(syscall.SIGSTOP))
	// The first try times out for want of a quorum, and the second finds nothing in the queue.
	for range 2 {
		testkit.WantError(t, o.commit(), "queue 0")
	}
	testkit.Must(t, follower.Signal(syscall.SIGCONT))
	testkit.Await(t, "the commit succeeds", func() bool { return o.commit() == nil })
	o.wantInOrder(visible(), numbered(20))
}
