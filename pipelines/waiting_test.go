package pipelines_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testing/fakes"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
)

func wantWaiting(t *testing.T, w *worker, watermark int64, queue string) {
	t.Helper()
	want := []pipelines.StageHealth{{Name: "sum", Watermark: time.UnixMilli(watermark).UTC(), WaitingFor: queue}}
	if got := w.Health().Stages; !slices.Equal(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

func TestAJobSaysWhichQueueItsWindowsWaitFor(t *testing.T) {
	withEachShuffle(t, 3, func(t *testing.T, f *fixture) {
		f.topic.Append(0, event{"a", 50_000, 1})
		f.topic.Append(1, event{"a", 3_000, 1})
		f.topic.Append(2, event{"a", 40_000, 1})
		w := f.start(f.summing)
		elapse(4 * time.Second)
		wantWaiting(t, w, 2_000, "queue 1")

		f.topic.SetOutage(1, errors.New("away"))
		elapse(2 * time.Minute)
		wantWaiting(t, w, 2_000, "queue 1")
		if strings.Count(f.log.String(), `waiting_for="queue 1"`) != 1 {
			t.Error("the log does not say so once")
		}
		f.topic.SetOutage(1, nil)
		elapse(time.Minute)
		wantWaiting(t, w, 49_000, "")

		f.topic.SetOutage(2, errors.New("away")) // it was idle, and can no longer vouch for that
		f.topic.Append(0, event{"a", 90_000, 1})
		elapse(time.Minute)
		wantWaiting(t, w, 49_000, "queue 2")
	})
}

func TestTheIdleTimeoutCanBeSet(t *testing.T) {
	inBubble(t, 2, func(_ *testing.T, f *fixture) {
		f.config.IdleAfter = time.Minute
		f.topic.Append(0, event{"a", 0, 1}, event{"a", 25_000, 2})
		f.start(f.summing)
		elapse(time.Minute)
		f.wantTotals()
		elapse(4 * time.Second)
		f.wantTotals(row{"a", 0, 1})
	})
}

func TestTimeFromRecordsKeepsMovingOnlyOnAnIdleQueue(t *testing.T) {
	withEachShuffle(t, 2, func(t *testing.T, f *fixture) {
		f.topic.Append(0, event{"a", 9_000, 1})
		f.config.DropLateRecords = true
		p := pipelines.New(f.config)
		f.summing(pipelines.From(p, "in", f.topic.Via(nil), pipelines.EventTime(timeOf, time.Second).KeepMoving()), nil)
		testkit.Start(t, p.Run)
		elapse(8 * time.Second)
		f.topic.SetOutage(0, errors.New("away"))
		elapse(time.Minute)
		f.topic.SetOutage(0, nil)
		elapse(5 * time.Second)
		f.topic.Append(0, event{"a", 9_500, 2}, event{"a", -3_600_000, 4}) // a straggler does not set time back
		elapse(9 * time.Second)
		f.wantTotals()
		elapse(15 * time.Second)
		f.wantTotals(row{"a", 0, 3})
	})
}

func TestASilentSourceBehindAKeyedStageHoldsNothingBackUnlessItsWindowsAreOpen(t *testing.T) {
	withEachShuffle(t, 1, func(t *testing.T, f *fixture) {
		quiet, p := fakes.NewTopic[event](1), pipelines.New(f.config)
		early := operators.Aggregate(operators.KeyBy(pipelines.From(p, "quiet", quiet.Via(nil), pipelines.EventTime(timeOf, 0)), keyOf), "early", operators.Tumbling(time.Second), mergingSum)
		back := operators.Map(early, "back", func(w total) (event, error) { return event{Key: w.Key, N: w.Value}, nil })
		f.summing(operators.Union("both", back, pipelines.From(p, "in", f.topic, pipelines.EventTime(timeOf, 0))), nil)
		testkit.Start(t, p.Run)
		f.topic.Append(0, event{"a", 0, 1}, event{"a", 10_000, 2})
		elapse(time.Minute)
		f.wantTotals(row{"a", 0, 1})

		quiet.Append(0, event{"a", 15_000, 4})
		elapse(time.Minute)
		f.topic.Append(0, event{"a", 50_000, 0})
		elapse(time.Minute)
		f.wantTotals(row{"a", 0, 1})
		quiet.Append(0, event{"a", 30_000, 0})
		elapse(time.Minute)
		f.wantTotals(row{"a", 0, 1}, row{"a", 10_000, 6})
	})
}

func TestAQueueFarAheadWaitsForOneThatHasMoreToRead(t *testing.T) {
	const length = 400_000
	withEachShuffle(t, 2, func(t *testing.T, f *fixture) {
		f.topic.BatchSize = 1000
		f.topic.Pace = func(int) time.Duration { return 10 * time.Millisecond }
		f.topic.SetOutage(1, errors.New("away"))
		workers := []*worker{f.start(f.summing), f.start(f.summing)}
		elapse(5 * time.Second)
		f.topic.Append(0, numbered(0, length)...)
		f.topic.Append(1, event{"k", 0, 0})
		elapse(20 * time.Second)
		// With a topic the two queues are on different workers.
		lead := map[pipelines.Shuffle]int64{pipelines.InMemory: 32 << 10, pipelines.ViaTopic: 256 << 10}[f.config.Shuffle]
		read := workers[0].Health().Read + workers[1].Health().Read
		if read < lead || read > lead+5000 || f.topic.Committed(0) != read {
			t.Errorf("%d records are read and %d saved, want both near %d", read, f.topic.Committed(0), lead)
		}
		f.topic.SetOutage(1, nil)
		elapse(8 * time.Second)
		if f.topic.Committed(0) != length {
			t.Errorf("%d records are saved once the slow queue is drained, want %d", f.topic.Committed(0), length)
		}
	})
}

func TestSourcesThatNeverMeetDoNotWaitForEachOther(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, f *fixture) {
		other, p := fakes.NewTopic[event](1), pipelines.New(f.config)
		other.SetOutage(0, errors.New("away"))
		f.topic.Append(0, numbered(0, 50_000)...)
		f.summing(pipelines.From(p, "in", f.topic, pipelines.EventTime(timeOf, 0)), nil)
		pipelines.To(operators.Deduplicate(operators.KeyBy(pipelines.From(p, "other", other), keyOf), "once", time.Second), "copies", f.events.Via(nil))
		testkit.Start(t, p.Run)
		elapse(3 * time.Second)
		if p.Health().Read != 50_000 {
			t.Errorf("%d records are read, want all", p.Health().Read)
		}
	})
}
