package producer_test

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/checkpoint/memory"
	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/mq/remoting"
	"github.com/sluice/sluice/internal/mq/stored"
	"github.com/sluice/sluice/internal/testing/fakes"
	"github.com/sluice/sluice/internal/testing/lab/readers"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/producer"
	"github.com/sluice/sluice/sink/sinktest"
	"github.com/sluice/sluice/source/pull"
)

type record = sinktest.Record

type rig struct {
	*rocketmqtest.Cluster
	t      *testing.T
	config producer.Config
	log    testkit.Log
	// envelope, if set, replaces the one that keeps each task's order.
	envelope func(record) (rocketmq.Outgoing, error)
}

func newRig(t *testing.T, config rocketmqtest.Config, queues int) *rig {
	producer.SetLanding(t, time.Millisecond)
	cluster := testkit.Open(t, rocketmqtest.Start, config)
	cluster.CreateTopic("out", queues)
	return &rig{Cluster: cluster, t: t, config: producer.Config{NameServers: cluster.NameServers(), Topic: "out"}}
}

func (r *rig) sink() sink.Sink[record] {
	if r.envelope != nil {
		return producer.New(r.config, codec.JSON[record](), r.envelope)
	}
	return producer.New(r.config, codec.JSON[record](), readers.ByTask)
}

func (r *rig) visible() func() []record {
	return readers.Records(r.t, rocketmq.Config{NameServers: r.NameServers()}, "out")
}

// onSend gives the nth send, from 1, its fault. Probes and barriers do not count.
func (r *rig) onSend(decide func(n int64, request rocketmqtest.Request) rocketmqtest.Fault) (remove func()) {
	var sends atomic.Int64
	return r.Intercept(func(request rocketmqtest.Request) rocketmqtest.Fault {
		if request.Kind != rocketmqtest.Send || string(request.Body) == "probe" || string(request.Body) == "barrier" {
			return rocketmqtest.Fault{}
		}
		return decide(sends.Add(1), request)
	})
}

func (r *rig) refuseBad() {
	r.onSend(func(_ int64, request rocketmqtest.Request) (fault rocketmqtest.Fault) {
		if bytes.Contains(request.Body, []byte(`"bad"`)) {
			fault = rocketmqtest.Fail(remoting.MessageIllegal, "a bad message")
		}
		return fault
	})
}

func numbered(count int) (records []record) {
	for n := range count {
		records = append(records, record{Task: fmt.Sprint("group-", n%5), Number: n})
	}
	return records
}

func job[T any](config pipelines.Config, to sink.Sink[T], values []T) *pipelines.Pipeline {
	topic := fakes.NewTopic[T](1)
	topic.Bounded = true
	topic.Append(0, values...)
	config.Name = "test"
	if config.Store == nil {
		config.Store = memory.New()
	}
	p := pipelines.New(config)
	pipelines.To(pipelines.From(p, "in", topic), "out", to)
	return p
}

func (r *rig) wantInOrder(got, want []record) {
	r.t.Helper()
	byTask := func(a, b record) int { return cmp.Compare(a.Task, b.Task) }
	if !slices.Equal(slices.SortedStableFunc(slices.Values(got), byTask), slices.SortedStableFunc(slices.Values(want), byTask)) {
		r.t.Fatalf("got %d records, want %d, each once and in the order of its group\n%s", len(got), len(want), &r.log)
	}
}

func TestConformance(t *testing.T) {
	for name, delayed := range map[string]bool{"exactly once": false, "delayed": true} {
		t.Run(name, func(t *testing.T) {
			sinktest.Run(t, func(t *testing.T) sinktest.Target {
				r := newRig(t, rocketmqtest.Config{Brokers: 2}, 2)
				r.config.Delayed = delayed
				if strings.Contains(t.Name(), "CutOff") {
					producer.SetLanding(t, 300*time.Millisecond)
				}
				r.refuseBad()
				return sinktest.Target{Sink: r.sink(), Visible: r.visible(), Refuses: !delayed}
			})
		})
	}
}

func TestEachMessageIsStoredOnceWhateverBecomesOfASend(t *testing.T) {
	for name, fault := range map[string]rocketmqtest.Fault{
		"reply lost": rocketmqtest.LoseReply(), "request lost": rocketmqtest.Drop(), "disconnected": rocketmqtest.Disconnect(),
		"busy": rocketmqtest.Fail(remoting.SystemBusy, "busy"), "failed": rocketmqtest.Fail(remoting.SystemError, "?"),
		"stored and failed": rocketmqtest.FailAfter(remoting.SystemError, "?"), "not flushed": rocketmqtest.FailAfter(remoting.FlushDiskTimeout, ""),
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, rocketmqtest.Config{}, 2)
			producer.SetLanding(t, 200*time.Millisecond)
			r.config.Timeout, r.config.BatchSize = 300*time.Millisecond, 50
			var faults atomic.Int64
			r.onSend(func(n int64, _ rocketmqtest.Request) rocketmqtest.Fault {
				if n%3 != 0 {
					return rocketmqtest.Fault{}
				}
				faults.Add(1)
				return fault
			})
			testkit.Must(t, job(pipelines.Config{Logger: r.log.Logger()}, r.sink(), numbered(300)).Run(t.Context()))
			r.wantInOrder(r.visible()(), numbered(300))
			if faults.Load() < 2 {
				t.Errorf("only %d sends met the fault", faults.Load())
			}
		})
	}
}

func TestAFailoverInTheMiddleOfACommitRepeatsNothing(t *testing.T) {
	r := newRig(t, rocketmqtest.Config{}, 1)
	producer.SetLanding(t, 200*time.Millisecond)
	r.config.BatchSize = 50
	r.onSend(func(n int64, _ rocketmqtest.Request) (fault rocketmqtest.Fault) {
		if n == 3 {
			fault = rocketmqtest.LoseReply()
		}
		return fault
	})
	run, broker := testkit.Start(t, job(pipelines.Config{Logger: r.log.Logger()}, r.sink(), numbered(300)).Run), r.Brokers()[0]
	testkit.Await(t, "the unanswered batch is stored", func() bool { return len(broker.Messages("out", 0)) >= 150 })
	testkit.Must(t, broker.Failover())
	testkit.Must(t, run.Wait())
	r.wantInOrder(r.visible()(), numbered(300))
}

func TestADelayedMessageThatIsSentAgainKeepsItsID(t *testing.T) {
	r := newRig(t, rocketmqtest.Config{}, 1)
	r.config.Delayed = true
	to := r.sink()
	encoded, err := to.Encode(nil, record{Task: "a"})
	testkit.Must(t, err)
	for epoch := range int64(2) {
		writer, err := to.Open(t.Context(), sink.Task{Job: sink.Job{ID: "job", Logger: r.log.Logger()}, Name: "task", Epoch: epoch + 1}, nil)
		testkit.Must(t, err)
		testkit.Must(t, errors.Join(writer.Commit(t.Context(), sink.Output{Checkpoint: 7, Records: [][]byte{encoded, encoded}}), writer.Close()))
	}
	times := map[string]int{}
	for _, m := range r.Brokers()[0].Messages("out", 0) {
		times[m.ID]++
	}
	if !slices.Equal(slices.Collect(maps.Values(times)), []int{2, 2}) {
		t.Errorf("got the ids %v, want two of them twice each", times)
	}
}

func TestARequestThatLandsLateIsWaitedFor(t *testing.T) {
	const landing = 200 * time.Millisecond
	r := newRig(t, rocketmqtest.Config{}, 1)
	producer.SetLanding(t, landing)
	type request struct {
		rocketmqtest.Message
		at time.Time
	}
	late := make(chan request, 1)
	r.onSend(func(n int64, send rocketmqtest.Request) (fault rocketmqtest.Fault) {
		if n == 1 {
			id := stored.Property([]byte(send.Fields["i"]), stored.PropertyID)
			late <- request{rocketmqtest.Message{ID: string(id), Body: bytes.Clone(send.Body)}, time.Now()}
			fault = rocketmqtest.Disconnect()
		}
		return fault
	})
	// It lands at the last moment: when the sink asks how far the index is behind.
	remove := r.Intercept(func(question rocketmqtest.Request) (fault rocketmqtest.Fault) {
		if question.Code == remoting.GetBrokerRuntime && len(late) > 0 {
			send := <-late
			r.Brokers()[0].Append("out", 0, send.Message)
			if time.Since(send.at) < landing {
				t.Errorf("the sink waited only %v", time.Since(send.at))
			}
		}
		return fault
	})
	testkit.Must(t, job(pipelines.Config{Logger: r.log.Logger()}, r.sink(), numbered(1)).Run(t.Context()))
	remove()
	if len(late) > 0 {
		t.Error("the sink did not wait for the index")
	}
	r.wantInOrder(r.visible()(), numbered(1))
}

// A repeat can come from a sender that was frozen. Here it is made by sending stored messages again.
func TestThePullSourceDropsRepeatsAcrossARestart(t *testing.T) {
	r := newRig(t, rocketmqtest.Config{}, 1)
	r.CreateTopic("copied", 1)
	testkit.Must(t, job(pipelines.Config{Logger: r.log.Logger()}, r.sink(), numbered(10)).Run(t.Context()))
	broker, store := r.Brokers()[0], memory.New()
	sent := broker.Messages("out", 0)
	var table fakes.Table[record]
	readUntil := func(topic string, config pipelines.Config, last int) {
		broker.Append(topic, 0, rocketmqtest.Message{Body: fmt.Appendf(nil, `{"number":%d}`, last)})
		config.Name, config.Logger, config.Interval = topic, r.log.Logger(), time.Millisecond
		p := pipelines.New(config)
		pipelines.To(pipelines.From(p, "in", pull.New(pull.Config{NameServers: r.NameServers(), Topic: topic, Group: topic}, codec.JSON[record]())), "out", table.Via(nil))
		run := testkit.Start(t, p.Run)
		testkit.Await(t, "the last message is read", func() bool { return slices.Contains(table.Rows(), record{Number: last}) })
		testkit.Must(t, run.Stop())
	}
	broker.Append("out", 0, sent[4:8]...)
	readUntil("out", pipelines.Config{Store: store}, -1)
	broker.Append("out", 0, sent[8:]...)
	readUntil("out", pipelines.Config{Store: store}, -2)
	want := append(numbered(10), record{Number: -1}, record{Number: -2})
	r.wantInOrder(table.Rows(), want)

	// In another queue the ids are no stamps, since a copier may have changed their order.
	broker.Append("copied", 0, sent[5], sent[0])
	readUntil("copied", pipelines.Config{Store: memory.New()}, -3)
	r.wantInOrder(table.Rows(), append(want, want[5], want[0], record{Number: -3}))
}

func TestAServerThatRefusesBatchesGetsSingleSends(t *testing.T) {
	for _, code := range []int{remoting.NotSupported, remoting.MessageIllegal, remoting.SystemError} {
		for _, delivery := range []pipelines.Delivery{pipelines.ExactlyOnce, pipelines.AtLeastOnce} {
			r := newRig(t, rocketmqtest.Config{}, 2)
			r.onSend(func(_ int64, request rocketmqtest.Request) (fault rocketmqtest.Fault) {
				if request.Code == remoting.SendBatchMessage {
					fault = rocketmqtest.Fail(code, "no batches")
				}
				return fault
			})
			testkit.Must(t, job(pipelines.Config{Logger: r.log.Logger(), Delivery: delivery}, r.sink(), numbered(20)).Run(t.Context()))
			r.wantInOrder(r.visible()(), numbered(20))
		}
	}
}

func TestARefusedMessageHoldsBackItsQueueUntilItIsTaken(t *testing.T) {
	r := newRig(t, rocketmqtest.Config{}, 1)
	mend := r.onSend(func(_ int64, request rocketmqtest.Request) (fault rocketmqtest.Fault) {
		if bytes.Contains(request.Body, []byte(`"number":7}`)) {
			fault = rocketmqtest.Fail(remoting.MessageIllegal, "too large")
		}
		return fault
	})
	config := pipelines.Config{Logger: r.log.Logger(), Store: memory.New()}
	testkit.WantError(t, job(config, r.sink(), numbered(20)).Run(t.Context()), "queue 0, offset 7", "too large")
	r.wantInOrder(r.visible()(), numbered(7))
	mend()
	testkit.Must(t, job(config, r.sink(), numbered(20)).Run(t.Context()))
	r.wantInOrder(r.visible()(), numbered(20))
}

func TestOnlyTheMessageAboveALoweredLimitIsRefused(t *testing.T) {
	r := newRig(t, rocketmqtest.Config{}, 1)
	mend := r.onSend(func(int64, rocketmqtest.Request) rocketmqtest.Fault {
		return rocketmqtest.Fail(remoting.MessageIllegal, "not yet")
	})
	records := numbered(100)
	records[3].Task = strings.Repeat("long", 100)
	config := pipelines.Config{Logger: r.log.Logger(), Store: memory.New()}
	testkit.WantError(t, job(config, r.sink(), records).Run(t.Context()), "not yet")
	mend()
	r.config.MaxBodyBytes, config.SkipBadRecords = 300, true
	testkit.Must(t, job(config, r.sink(), records).Run(t.Context()))
	r.wantInOrder(r.visible()(), slices.Delete(records, 3, 4))
}

func TestMessagesForARetiredBrokerGoElsewhere(t *testing.T) {
	r := newRig(t, rocketmqtest.Config{Brokers: 2}, 2)
	r.onSend(func(_ int64, request rocketmqtest.Request) (fault rocketmqtest.Fault) {
		if request.Server == "broker-b" {
			fault = rocketmqtest.Disconnect()
		}
		return fault
	})
	config := pipelines.Config{Logger: r.log.Logger(), Store: memory.New(), Lease: 500 * time.Millisecond}
	anywhere := func() sink.Sink[record] { return producer.New(r.config, codec.JSON[record](), nil) }
	var wire fakes.Wire
	crashing := config
	crashing.Store = wire.Store(config.Store)
	run := testkit.Start(t, job(crashing, anywhere(), numbered(100)).Run)
	defer wire.Mend()
	testkit.Await(t, "the way out is logged", func() bool { return r.log.Has("if broker-b is gone for good") })
	wire.Cut()
	run.Cancel()
	r.Broker("broker-b").Stop()
	r.config.RetiredBrokers = []string{"broker-b"}
	testkit.Must(t, job(config, anywhere(), numbered(100)).Run(t.Context()))
	got := r.visible()()
	slices.SortFunc(got, func(a, b record) int { return a.Number - b.Number })
	r.wantInOrder(got, numbered(100))
}

func TestTheEnvelopeIsSentAndCannotAddToItself(t *testing.T) {
	r := newRig(t, rocketmqtest.Config{}, 1)
	r.CreateTopic("other", 1)
	r.config.OtherTopics, r.config.MaxBodyBytes = []string{"other"}, 1000
	good := rocketmq.Outgoing{Topic: "other", Tag: "已付", Keys: []string{"a", "b"}, Group: "g", Properties: map[string]string{"城市": "Zürich"}}
	envelopes := map[string]rocketmq.Outgoing{
		"": {}, strings.Repeat("x", 1001): {}, "good": good, "unlisted": {Topic: "third"}, "id": {ID: "mine"}, "delayed": {DeliverAt: time.Now()},
		"tag": {Tag: "a\x02DELAY\x013"}, "key": {Keys: []string{"a b"}}, "name": {Properties: map[string]string{"DELAY": "3"}},
		"value": {Properties: map[string]string{"a": "\x02b\x01c"}}, "long": {Properties: map[string]string{"a": strings.Repeat("x", 1<<15)}},
	}
	var bodies []string
	for body := range envelopes {
		bodies = append(bodies, body)
	}
	p := job(pipelines.Config{Logger: r.log.Logger(), SkipBadRecords: true},
		producer.New(r.config, codec.String(), func(body string) (rocketmq.Outgoing, error) { return envelopes[body], nil }), bodies)
	testkit.Must(t, p.Run(t.Context()))
	got := readers.Messages(t, rocketmq.Config{NameServers: r.NameServers()}, "other")()
	if len(got) != 1 || len(r.Brokers()[0].Messages("out", 0)) != 0 || p.Health().Failed != int64(len(bodies)-1) {
		t.Fatalf("got %v and %d bad records, want only the good one", got, p.Health().Failed)
	}
	good.Topic, good.Body, good.ID = "", []byte("good"), got[0].ID
	if !reflect.DeepEqual(got[0], good) {
		t.Errorf("got %+v, want %+v", got[0], good)
	}
}

func TestWhatIsMissingIsReportedBeforeAnythingIsRead(t *testing.T) {
	for want, change := range map[string]func(*producer.Config){
		"mqadmin updateTopic -n NAME_SERVER -c CLUSTER -t absent":              func(c *producer.Config) { c.OtherTopics = []string{"absent"} },
		"mqadmin updateSubGroup -n NAME_SERVER -c CLUSTER -g sluice-read-back": func(c *producer.Config) { c.ReadBackGroup = "" },
		"mqadmin createAcl": func(c *producer.Config) { c.Credentials.SecretKey = "wrong-hunter2" },
	} {
		r := newRig(t, rocketmqtest.Config{ManualGroups: true, Users: map[string]string{"user": "hunter2"}}, 1)
		r.CreateGroup("mine")
		r.config.ReadBackGroup, r.config.Credentials = "mine", rocketmq.Credentials{AccessKey: "user", SecretKey: "hunter2"}
		testkit.Must(t, r.sink().Check(t.Context(), sink.Job{}))
		change(&r.config)
		err := job(pipelines.Config{Logger: r.log.Logger()}, r.sink(), numbered(1)).Run(t.Context())
		testkit.WantError(t, err, want)
		if !errors.Is(err, sink.ErrPermanent) || strings.Contains(err.Error()+r.log.String(), "hunter2") {
			t.Errorf("want a permanent error with no secret, got %v", err)
		}
		if stored := r.Brokers()[0].Messages("out", 0); len(stored) > 0 {
			t.Errorf("the checks stored %v", stored)
		}
	}
}
