package pull_test

import (
	"errors"
	"testing"

	"github.com/sluice/sluice/checkpoint/memory"
	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/testing/fakes"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
	"github.com/sluice/sluice/source/pull"
)

// intrude joins the job's group with a plain pull consumer.
func (f *fixture) intrude(id string) *rocketmq.Client {
	client := testkit.Open(f.t, rocketmq.NewClient, rocketmq.Config{NameServers: f.source.NameServers, ClientID: id})
	_, err := client.NewPullConsumer(f.t.Context(), rocketmq.PullConfig{Group: "copy", Topics: map[string]rocketmq.Filter{"numbers": {}}, Guard: rocketmq.GuardOff})
	testkit.Must(f.t, err)
	return client
}

func wantMix(t *testing.T, err error, phrases ...string) {
	t.Helper()
	if _, ok := errors.AsType[*rocketmq.MixError](err); !ok {
		t.Fatalf("got %v, want a MixError", err)
	}
	testkit.WantError(t, err, phrases...)
}

func TestAJobSharesItsGroupOnlyWithItsOwnWorkers(t *testing.T) {
	f := setUp(t, 2, rocketmqtest.Config{})
	f.source.StopAtEnd = false
	stranger := f.intrude("10.0.0.7@billing")
	wantMix(t, f.run(), "10.0.0.7@billing", "not a worker of this job")
	testkit.Must(t, stranger.Close())

	first, firstRun := f.start()
	second, secondRun := f.start()
	testkit.Await(t, "both have a queue", func() bool { return len(first.Health().Queues) == 1 && len(second.Health().Queues) == 1 })
	f.job.Store, f.source.StopAtEnd = memory.New(), true
	wantMix(t, f.run(), "@sluice-job.", "checkpoint store")
	client := testkit.Open(t, rocketmq.NewClient, rocketmq.Config{NameServers: f.source.NameServers})
	_, err := client.NewPullConsumer(t.Context(), rocketmq.PullConfig{Group: "copy", Topics: map[string]rocketmq.Filter{"numbers": {}}})
	wantMix(t, err, "a pipeline's worker")
	testkit.Must(t, errors.Join(first.Health().Err, second.Health().Err, firstRun.Stop(), secondRun.Stop()))

	// The job that was refused has fixed no end for itself.
	f.add(0, 0, 2)
	testkit.Must(t, f.run())
	f.want(span(0, 2))
}

func TestAnIntruderFailsHealthAndStopsTheBrokersCopy(t *testing.T) {
	f := setUp(t, 1, rocketmqtest.Config{})
	f.source.StopAtEnd = false
	f.add(0, 0, 2)
	p, run := f.start()
	f.awaitOffset(0, 2)
	f.intrude("intruder")
	testkit.Await(t, "health fails", func() bool { return p.Health().Err != nil })
	wantMix(t, p.Health().Err, `"intruder"`)
	f.add(0, 2, 5)
	testkit.Await(t, "the job goes on", func() bool { return len(f.out.Rows()) == 5 })
	testkit.Must(t, run.Stop())
	if offset, _ := f.broker.GroupOffset("copy", "numbers", 0); offset != 2 {
		t.Fatalf("the broker's offset went to %d", offset)
	}
}

func TestAnIntruderStopsAJobThatAsksForIt(t *testing.T) {
	f := setUp(t, 1, rocketmqtest.Config{})
	f.source.StopAtEnd, f.source.Guard = false, rocketmq.GuardStop
	f.add(0, 0, 2)
	_, run := f.start()
	f.awaitOffset(0, 2)
	f.intrude("intruder")
	wantMix(t, run.Wait(), `"intruder"`)
}

func TestACodecCanAskForMetadata(t *testing.T) {
	f := setUp(t, 2, rocketmqtest.Config{})
	f.add(1, 0, 2)
	f.broker.Append("numbers", 1, rocketmqtest.Message{Body: []byte("7"), Tag: "odd"})
	var out fakes.Table[bool]
	p := pipelines.New(f.job)
	in := pipelines.From(p, "in", pull.New(f.source, codec.WithMetadata(codec.JSON[int]())))
	pipelines.To(operators.Map(in, "look", func(m codec.Message[int]) (bool, error) {
		return m.Value == 7 && m.Tag == "odd" && m.Topic == "numbers" && m.Attempt == 1 && m.ID != "" &&
			m.Broker == "broker-a" && m.Queue == 1 && m.Offset == 2, nil
	}), "out", out.Via(nil))
	testkit.Must(t, p.Run(t.Context()))
	if rows := out.Rows(); len(rows) != 3 || !rows[2] {
		t.Fatalf("got %v", rows)
	}
}
