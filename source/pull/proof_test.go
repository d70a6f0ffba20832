package pull_test

import (
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
	"github.com/sluice/sluice/source"
	"github.com/sluice/sluice/source/pull"
)

const madeAnew = "deleted and made anew"

// remake leaves the topic with the numbers from 1000 to 1030, at the offsets from 0.
func (f *fixture) remake() {
	client := testkit.Open(f.t, rocketmq.NewClient, rocketmq.Config{NameServers: f.source.NameServers})
	testkit.Must(f.t, client.DeleteTopic(f.t.Context(), "numbers"))
	f.cluster.CreateTopic("numbers", 1)
	f.add(0, 1000, 1030)
}

// outcome waits until a job has failed, or has written the number that it must not reach.
func (f *fixture) outcome(run *testkit.Run, forbidden int) error {
	f.t.Helper()
	testkit.Await(f.t, "the job ends or reads on", func() bool { return run.Ended() || slices.Contains(f.out.Rows(), forbidden) })
	return run.Stop()
}

func (f *fixture) wantRefusal(forbidden int, parts ...string) {
	f.t.Helper()
	_, run := f.start()
	testkit.WantError(f.t, f.outcome(run, forbidden), parts...)
}

func TestATopicThatWasMadeAnewIsRefusedUntilTheJobIsReset(t *testing.T) {
	f := setUp(t, 1, rocketmqtest.Config{})
	f.runUpTo(10)
	f.remake()
	for range 2 {
		f.wantRefusal(1029, "queue 0", "offset 10", madeAnew, "sluice reset")
	}
	_, err := f.pipeline().Redrive(t.Context(), []pipelines.DeadLetter{{Source: "in", QueueID: "broker-a/0", Offset: 3}})
	testkit.WantError(t, err, madeAnew)
	f.want(span(0, 10))

	_, err = f.pipeline().Reset(t.Context(), pipelines.Reset{Earliest: true})
	testkit.Must(t, err)
	f.start()
	f.awaitRows(40)
	f.want(span(0, 10), span(1000, 1030))
}

func TestThePolicyAppliesToATopicThatWasMadeAnew(t *testing.T) {
	f := setUp(t, 1, rocketmqtest.Config{})
	f.runUpTo(10)
	f.remake()
	f.source.OutOfRange = pull.ResetToEarliest
	f.start()
	f.awaitOffset(0, 30)
	f.want(span(0, 10), span(1000, 1030))
}

func TestEveryWayToAnOffsetLeavesAProof(t *testing.T) {
	// pass stops a job once it has had a tick's time at offset 10, and has saved what it learnt.
	pass := func(f *fixture) {
		f.source.StopAtEnd = false
		var waits atomic.Int32
		f.cluster.Intercept(func(r rocketmqtest.Request) (none rocketmqtest.Fault) {
			if r.Kind == rocketmqtest.Pull && r.Fields["queueOffset"] == "10" && r.Fields["suspendTimeoutMillis"] != "0" {
				waits.Add(1)
			}
			return none
		})
		_, run := f.start()
		testkit.Await(f.t, "the job has waited at the end", func() bool { return waits.Load() > 20 })
		testkit.Must(f.t, run.Stop())
	}
	for name, reach := range map[string]func(*fixture){
		"start at the end": func(f *fixture) {
			f.add(0, 0, 10)
			f.source.Start = pull.Latest()
			pass(f)
		},
		"nothing matches": func(f *fixture) {
			f.broker.Append("numbers", 0, slices.Repeat([]rocketmqtest.Message{{Body: []byte("1"), Tag: "other"}}, 10)...)
			f.source.Filter.SQL = "TAGS IS NULL"
			pass(f)
		},
		"all has expired": func(f *fixture) {
			f.add(0, 0, 10)
			f.broker.Trim("numbers", 0, 10)
			pass(f)
		},
		"a bad message": func(f *fixture) {
			f.source.StopAtEnd = false
			f.broker.Append("numbers", 0, slices.Concat(messages(0, 10), []rocketmqtest.Message{{Body: []byte("{")}}, messages(11, 20))...)
			testkit.WantError(f.t, f.run(), "offset 10")
		},
		"a reset": func(f *fixture) {
			f.runUpTo(4)
			f.add(0, 4, 10)
			_, err := f.pipeline().Reset(f.t.Context(), pipelines.Reset{Latest: true})
			testkit.Must(f.t, err)
		},
		"a restore": func(f *fixture) {
			f.runUpTo(10)
			saved, err := f.pipeline().Savepoint(f.t.Context())
			testkit.Must(f.t, err)
			testkit.Must(f.t, f.pipeline().Restore(f.t.Context(), saved, pipelines.RestoreOptions{Replace: true}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t, 1, rocketmqtest.Config{MaxHold: 100 * time.Millisecond})
			reach(f)
			f.remake()
			f.wantRefusal(1029, "offset 10", madeAnew)
		})
	}
}

func TestAProofThatHasExpiredOrIsOutOfReachRefusesNothing(t *testing.T) {
	f := setUp(t, 1, rocketmqtest.Config{Brokers: 2})
	f.runUpTo(10)
	f.add(0, 10, 20)
	f.broker.Trim("numbers", 0, 10)
	f.broker.Stop()
	p, _ := f.start()
	testkit.Await(t, "the job runs, and shows the outage", func() bool { return p.Health().Phase == pipelines.Running && p.Health().Err != nil })
	testkit.Must(t, f.broker.Restart())
	f.awaitOffset(0, 20)
	f.want(span(0, 20))
}

func TestARunningJobNoticesAReplicaThatWasBehind(t *testing.T) {
	f := setUp(t, 1, rocketmqtest.Config{})
	f.source.StopAtEnd = false
	f.add(0, 0, 10)
	_, run := f.start()
	f.awaitOffset(0, 10)
	f.broker.Stop()
	f.broker.Truncate("numbers", 0, 9)
	f.add(0, 1000, 1030)
	testkit.Must(t, f.broker.Failover())
	testkit.WantError(t, f.outcome(run, 1029), "offset 10", "a replica that was behind")
	f.want(span(0, 10))
}

func TestAReaderNoticesAQueueThatWasReplacedWithNoErrorInBetween(t *testing.T) {
	f := setUp(t, 1, rocketmqtest.Config{})
	f.source.StopAtEnd = false
	f.add(0, 0, 10)
	reader, err := f.open().Read(t.Context(), source.Split{ID: "broker-a/0"}, 0)
	testkit.Must(t, err)
	defer reader.Close(t.Context())
	var batch source.Batch[int]
	for len(batch.Values) > 0 || batch.Drained.IsZero() {
		batch = source.Batch[int]{}
		testkit.Must(t, reader.Next(t.Context(), &batch))
	}
	// The broker answers the pull that waits at offset 10 with the new messages from there on.
	release := f.broker.HoldIndex()
	f.broker.Truncate("numbers", 0, 0)
	f.add(0, 1000, 1030)
	release()
	for err == nil && len(batch.Values) == 0 {
		err = reader.Next(t.Context(), &batch)
	}
	testkit.WantError(t, err, madeAnew)
}
