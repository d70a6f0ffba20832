package pull_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/sluice/sluice/checkpoint/memory"
	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
	"github.com/sluice/sluice/source/pull"
)

// withABrokerDown has the numbers from 0 to 10 on broker-a, and those from 100 to 110 on broker-b, which is stopped.
func withABrokerDown(t *testing.T) (*fixture, *rocketmqtest.Broker) {
	f := setUp(t, 1, rocketmqtest.Config{Brokers: 2})
	down := f.cluster.Brokers()[1]
	f.add(0, 0, 10)
	down.Append("numbers", 0, messages(100, 110)...)
	down.Stop()
	return f, down
}

// fresh are messages that are stored now.
func fresh(from, to int) (all []rocketmqtest.Message) {
	for _, n := range span(from, to) {
		all = append(all, rocketmqtest.Message{Body: fmt.Append(nil, n)})
	}
	return all
}

// runUntil stops the job once it has read broker-a to its end and has written so many rows.
func (f *fixture) runUntil(rows int) {
	f.t.Helper()
	f.source.StopAtEnd = false
	_, run := f.start()
	f.awaitOffset(0, 10)
	f.awaitRows(rows)
	testkit.Must(f.t, run.Stop())
}

// runThrough brings a broker back with the numbers from 200 to 203, and runs the job until it has read them.
func (f *fixture) runThrough(down *rocketmqtest.Broker) {
	f.t.Helper()
	down.Append("numbers", 0, fresh(200, 203)...)
	testkit.Must(f.t, down.Restart())
	f.start()
	testkit.Await(f.t, "the job has read the broker that was down", func() bool {
		offset, _ := down.GroupOffset("copy", "numbers", 0)
		return offset == 13
	})
}

func TestABrokerThatWasDownAtTheFirstStartStartsByTheSameRule(t *testing.T) {
	for name, test := range map[string]struct {
		start       pull.Start
		groupOffset int64
		want        [][]int
	}{
		"earliest":               {pull.Earliest(), 0, [][]int{span(0, 10), span(100, 110)}},
		"latest":                 {pull.Latest(), 0, nil},
		"a time":                 {pull.AtTime(time.Unix(106, 0)), 0, [][]int{span(105, 110)}},
		"a group":                {pull.GroupOffsets("old", pull.Earliest()), 7, [][]int{span(107, 110)}},
		"a group that reads on":  {pull.GroupOffsets("old", pull.Earliest()), 12, nil},
		"a group, or the latest": {pull.GroupOffsets("old", pull.Latest()), 0, nil},
	} {
		t.Run(name, func(t *testing.T) {
			f, down := withABrokerDown(t)
			f.broker.SetGroupOffset("old", "numbers", 0, 10)
			if test.groupOffset > 0 {
				down.SetGroupOffset("old", "numbers", 0, test.groupOffset)
			}
			f.source.Start = test.start
			f.runUntil(0)
			f.source.Start = pull.AtTime(time.Unix(103, 0)) // The rule that counts is the one that was saved.
			f.runThrough(down)
			f.want(append(test.want, span(200, 203))...)
		})
	}
}

func TestAResetChangesTheRuleUnlessItMovesSingleQueues(t *testing.T) {
	for name, test := range map[string]struct {
		reset pipelines.Reset
		want  [][]int
	}{
		"earliest":  {pipelines.Reset{Earliest: true}, [][]int{span(0, 10), span(100, 110)}},
		"latest":    {pipelines.Reset{Latest: true}, nil},
		"a time":    {pipelines.Reset{Time: time.Unix(109, 0)}, [][]int{span(108, 110)}},
		"an offset": {pipelines.Reset{Offsets: map[string]int64{"broker-a/0": 10}}, [][]int{span(105, 110)}},
	} {
		t.Run(name, func(t *testing.T) {
			f, down := withABrokerDown(t)
			f.source.Start = pull.AtTime(time.Unix(106, 0))
			f.runUntil(0)
			_, err := f.pipeline().Reset(t.Context(), test.reset)
			testkit.Must(t, err)
			f.runUntil(len(test.want) / 2 * 10)
			f.runThrough(down)
			f.want(append(test.want, span(200, 203))...)
		})
	}
}

func TestASourceThatAnUpgradeAddsHasARuleOfItsOwn(t *testing.T) {
	f, down := withABrokerDown(t)
	f.cluster.CreateTopic("more", 1)
	f.source.Start = pull.Latest()
	f.runUntil(0)
	down.Append("more", 0, fresh(300, 305)...)
	stored := time.Now().UnixMilli()
	testkit.Await(t, "the clock has moved on", func() bool { return time.Now().UnixMilli() > stored })
	upgraded := func() *pipelines.Pipeline {
		p, more := f.pipeline(), f.source
		more.Topic = "more"
		pipelines.To(pipelines.From(p, "more", pull.New(more, codec.JSON[int]())), "more out", f.out.Via(nil))
		return p
	}
	p := upgraded()
	run := testkit.Start(t, p.Run)
	testkit.Await(t, "the job runs", func() bool { return p.Health().Phase == pipelines.Running })
	testkit.Must(t, run.Stop())
	down.Append("more", 0, fresh(305, 307)...)
	testkit.Must(t, down.Restart())
	testkit.Start(t, upgraded().Run)
	f.awaitRows(2)
	f.want(span(305, 307))
}

func TestAQueueThatIsFoundAndCannotBeAskedFailsHealth(t *testing.T) {
	f, down := withABrokerDown(t)
	f.runUntil(10)
	testkit.Must(t, down.Restart())
	f.cluster.Intercept(func(r rocketmqtest.Request) (none rocketmqtest.Fault) {
		if r.Server == down.Name() && r.Kind == rocketmqtest.MinOffset {
			return rocketmqtest.Fail(16, "no Get on the topic")
		}
		return none
	})
	p, _ := f.start()
	testkit.Await(t, "health fails", func() bool { return p.Health().Err != nil })
	testkit.WantError(t, p.Health().Err, "cannot be read yet", "broker-b")
}

func TestABoundedJobThatMissedABrokerFailsOnceItCanTell(t *testing.T) {
	t.Run("before it finishes", func(t *testing.T) {
		f, down := withABrokerDown(t)
		f.cluster.Intercept(func(r rocketmqtest.Request) (none rocketmqtest.Fault) {
			if r.Kind == rocketmqtest.UpdateOffset && r.Fields["commitOffset"] == "10" {
				testkit.Must(t, down.Restart())
			}
			return none
		})
		p, run := f.start()
		testkit.WantError(t, run.Wait(), "broker broker-b, queue 0 holds 10 messages", "incomplete", "sluice reset")
		if phase := p.Health().Phase; phase == pipelines.Finished {
			t.Errorf("the job is %s", phase)
		}
	})
	t.Run("when it is run again", func(t *testing.T) {
		f, down := withABrokerDown(t)
		testkit.Must(t, f.run())
		if !f.log.Has("brokers=broker-a\n") {
			t.Error("the log does not name the broker that was read")
		}
		testkit.Must(t, down.Restart())
		testkit.WantError(t, f.run(), "broker-b", "incomplete")
		_, err := f.pipeline().Reset(t.Context(), pipelines.Reset{Offsets: map[string]int64{"broker-b/0": 0}})
		testkit.Must(t, err)
		testkit.Must(t, f.run())
		f.want(span(0, 10), span(100, 110))
	})
	t.Run("at the start", func(t *testing.T) {
		f, down := withABrokerDown(t)
		down.SetAccess("numbers", false, true)
		testkit.Must(t, down.Restart())
		testkit.WantError(t, f.run(), "broker-b", "topicRoute")
		f.want()
	})
	t.Run("not for a queue that is new", func(t *testing.T) {
		f := setUp(t, 1, rocketmqtest.Config{})
		f.add(0, 0, 10)
		testkit.Must(t, f.run())
		f.cluster.CreateTopic("numbers", 2)
		f.broker.Append("numbers", 1, fresh(200, 203)...)
		testkit.Must(t, f.run())
	})
}

func TestRetriesOfTheOldGroupRefuseATakeover(t *testing.T) {
	for name, test := range map[string]struct {
		leave func(*fixture)
		want  string
	}{
		"push": {func(f *fixture) {
			f.cluster.CreateTopic("%RETRY%old", 1)
			f.broker.Append("%RETRY%old", 0, messages(0, 3)...)
		}, "group old has 3 messages waiting"},
		"pop": {func(f *fixture) {
			f.cluster.CreateTopic("%RETRY%old_numbers", 1)
			f.broker.Append("%RETRY%old_numbers", 0, messages(0, 2)...)
		}, "group old has 2 messages waiting"},
		"unknown": {func(f *fixture) {
			f.cluster.Intercept(func(r rocketmqtest.Request) (none rocketmqtest.Fault) {
				if r.Topic == "%RETRY%old" {
					return rocketmqtest.Fail(16, "no Get on the group")
				}
				return none
			})
		}, "cannot check"},
	} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t, 1, rocketmqtest.Config{})
			f.add(0, 0, 10)
			f.broker.SetGroupOffset("old", "numbers", 0, 7)
			f.source.Start = pull.GroupOffsets("old", pull.Earliest())
			test.leave(f)
			testkit.WantError(t, f.run(), test.want, "leave_retries")
			f.want()
			f.source.LeaveRetries = true
			testkit.Must(t, f.run())
			f.want(span(7, 10))
		})
	}
}

func TestRetriesThatTurnUpAfterATakeoverStopTheJob(t *testing.T) {
	f := setUp(t, 1, rocketmqtest.Config{})
	f.add(0, 0, 10)
	f.source.Start = pull.GroupOffsets("old", pull.Earliest())
	f.runUntil(10)
	f.cluster.CreateTopic("%RETRY%old", 1)
	f.broker.Append("%RETRY%old", 0, messages(0, 1)...)
	f.broker.Append("%RETRY%old", 0, rocketmqtest.Message{Body: []byte("sent since, so the job has read it")})
	_, run := f.start()
	testkit.Await(t, "the job ends", run.Ended)
	testkit.WantError(t, run.Wait(), "has 1 messages waiting for a retry", "leave_retries")
}

func TestAFilterThatCannotBeHonouredIsRefusedBeforeConnecting(t *testing.T) {
	f := setUp(t, 1, rocketmqtest.Config{})
	f.source.Filter = rocketmq.Filter{Tags: "paid", SQL: "region = 'east'"}
	testkit.WantError(t, f.pipeline().Validate(), "both a tag filter and an SQL filter")
}

func TestAStartThatCannotBeMeantIsRefused(t *testing.T) {
	f := setUp(t, 1, rocketmqtest.Config{})
	f.add(0, 0, 10)
	for want, start := range map[string]pull.Start{
		"group odl has no offset in any queue": pull.GroupOffsets("odl", pull.Start{}),
		"in the future":                        pull.AtTime(time.Now().Add(time.Hour)),
	} {
		f.source.Start, f.job.Store, f.job.Fresh = start, memory.New(), true
		testkit.WantError(t, f.run(), want)
	}
	f.want()
}
