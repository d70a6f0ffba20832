package pull_test

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/mq/remoting"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
	"github.com/sluice/sluice/source"
	"github.com/sluice/sluice/source/pull"
)

// trail keeps what is stored from now on out of the index, until somebody has waited for it.
func (f *fixture) trail() {
	release := sync.OnceFunc(f.broker.HoldIndex())
	var asked atomic.Int32
	f.cluster.Intercept(func(r rocketmqtest.Request) (none rocketmqtest.Fault) {
		if r.Code == remoting.GetBrokerRuntime && asked.Add(1) > 2 {
			release()
		}
		return none
	})
}

func (f *fixture) open() source.Conn[int] {
	f.t.Helper()
	conn, err := pull.New(f.source, codec.JSON[int]()).Open(f.t.Context(), source.Job{Logger: f.job.Logger})
	testkit.Must(f.t, err)
	f.t.Cleanup(func() { conn.Close() })
	return conn
}

func TestAPlanCountsWhatTheIndexHasYetToReach(t *testing.T) {
	for name, test := range map[string]struct {
		start pull.Start
		want  int64
	}{"earliest": {pull.Earliest(), 0}, "latest": {pull.Latest(), 10}, "a time": {pull.AtTime(time.Unix(8, 0)), 7}} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t, 1, rocketmqtest.Config{})
			f.add(0, 0, 3)
			f.trail()
			f.add(0, 3, 10)
			f.source.Start = test.start
			splits, err := f.open().Plan(t.Context(), false)
			testkit.Must(t, err)
			if got := splits[0]; got.Start != test.want || got.Stop != 10 {
				t.Errorf("got offsets %d to %d, want %d to 10", got.Start, got.Stop, test.want)
			}
		})
	}
}

func TestWithoutRuntimeFiguresAPlanWaitsForTheQueuesToStandStill(t *testing.T) {
	f := setUp(t, 1, rocketmqtest.Config{})
	var looks atomic.Int32
	f.cluster.Intercept(func(r rocketmqtest.Request) (none rocketmqtest.Fault) {
		if r.Code == remoting.GetBrokerRuntime {
			return rocketmqtest.Fail(remoting.NotSupported, "as a proxy answers")
		}
		// Messages that were stored long ago come into sight one by one.
		if r.Kind == rocketmqtest.MaxOffset {
			if n := int(looks.Add(1)); n <= 12 {
				f.add(0, n-1, n)
			}
		}
		return none
	})
	testkit.Must(t, f.run())
	f.want(span(0, 12))
}

func TestAResetAndANewStopCountWhatTheIndexHasYetToReach(t *testing.T) {
	t.Run("reset", func(t *testing.T) {
		f := setUp(t, 1, rocketmqtest.Config{})
		f.runUpTo(3)
		f.trail()
		f.add(0, 3, 10)
		plan, err := f.pipeline().Reset(t.Context(), pipelines.Reset{Latest: true})
		testkit.Must(t, err)
		if plan.Moves[0].To != 10 {
			t.Errorf("got %+v, want a move to 10", plan.Moves)
		}
	})
	t.Run("restore", func(t *testing.T) {
		f := setUp(t, 1, rocketmqtest.Config{})
		f.runUpTo(3)
		saved, err := f.pipeline().Savepoint(t.Context())
		testkit.Must(t, err)
		f.trail()
		f.add(0, 3, 10)
		f.source.StopAtEnd = true
		testkit.Must(t, f.pipeline().Restore(t.Context(), saved, pipelines.RestoreOptions{Replace: true}))
		testkit.Must(t, f.run())
		f.want(span(0, 10))
	})
}

func TestASavepointWaitsForChunksThatTheIndexHasYetToReach(t *testing.T) {
	f := setUp(t, 1, rocketmqtest.Config{})
	f.source.StopAtEnd = false
	f.add(0, 0, 10)
	f.broker.HoldIndex()
	run := testkit.Start(t, f.shuffling().Run)
	f.awaitOffset(0, 10)
	testkit.Must(t, run.Stop())
	f.want()
	f.trail()
	_, err := f.shuffling().Savepoint(t.Context())
	testkit.Must(t, err)
	f.want(span(0, 9))
}

// firstAfter reads a split up to its first message, and fails if it is called drained after that was stored.
func firstAfter(t *testing.T, way string, reader source.Reader[int], stored func() time.Time) {
	t.Helper()
	for {
		var batch source.Batch[int]
		if err := reader.Next(t.Context(), &batch); err != nil {
			t.Error(err)
			return
		}
		if len(batch.Values) > 0 {
			return
		}
		if at := stored(); !at.IsZero() && batch.Drained.After(at) {
			t.Errorf("%s, the queue was called drained %v after a message was stored in it", way, batch.Drained.Sub(at))
			return
		}
	}
}

func TestAQueueIsNotDrainedWhileTheIndexTrails(t *testing.T) {
	f := setUp(t, 1, rocketmqtest.Config{})
	f.source.StopAtEnd = false
	reader, err := f.open().Read(t.Context(), source.Split{ID: "broker-a/0"}, 0)
	testkit.Must(t, err)
	defer reader.Close(t.Context())
	for batch := (source.Batch[int]{}); batch.Drained.IsZero(); {
		testkit.Must(t, reader.Next(t.Context(), &batch))
	}
	f.trail()
	f.add(0, 0, 1)
	stored := time.Now()
	firstAfter(t, "direct", reader, func() time.Time { return stored })
}
