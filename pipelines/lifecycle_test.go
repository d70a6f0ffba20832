package pipelines_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/testing/fakes"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink/stdout"
)

func TestAStopSavesOpenWindowsAndClosesNone(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, f *fixture) {
		f.config.Interval = time.Hour
		f.topic.Append(0, event{"a", 0, 1})
		w := f.start(f.summing)
		elapse(time.Second)
		want := []pipelines.QueueHealth{{Source: "in", Queue: "queue 0", Offset: 1}}
		if health := w.Health(); health.Phase != pipelines.Running || !slices.Equal(health.Queues, want) {
			t.Errorf("got %+v, want a running job with queues %v", health, want)
		}
		testkit.Must(t, w.run.Stop())
		f.wantTotals()

		f.topic.Append(0, event{"a", 1, 2}, event{"a", 20_000, 4})
		w = f.start(f.summing)
		elapse(time.Second) // less than the lease, which a clean stop frees
		testkit.Must(t, w.run.Stop())
		f.wantTotals(row{"a", 0, 3})
		if health := w.Health(); health.Phase != pipelines.Stopped || health.Read != 2 {
			t.Errorf("got %+v, want a stopped job that read 2 records", health)
		}
	})
}

func TestAFinishedJobStaysFinished(t *testing.T) {
	inBubble(t, 2, func(t *testing.T, f *fixture) {
		f.topic.Bounded = true
		f.topic.Append(0, numbered(0, 5)...)
		testkit.Must(t, f.start(f.copying).run.Wait())
		f.topic.Append(1, numbered(5, 9)...)
		w := f.start(f.copying)
		testkit.Must(t, w.run.Wait())
		f.wantNumbers(5)
		if w.Health().Phase != pipelines.Finished || !f.log.Has("already finished") || f.topic.Committed(0) != 5 {
			t.Errorf("got %+v and offset %d, want a job that says it has finished at 5", w.Health(), f.topic.Committed(0))
		}
	})
}

func TestANewQueueIsReadFromItsFirstRecord(t *testing.T) {
	inBubble(t, 1, func(_ *testing.T, f *fixture) {
		f.start(f.copying)
		f.config.Name = "keyed"
		f.start(f.summing)
		elapse(time.Second)
		f.topic.AddQueue()
		f.topic.Append(1, numbered(0, 4)...)
		elapse(8 * time.Second)
		f.wantNumbers(4)
		f.topic.Append(1, event{"k", 20_000, 0})
		elapse(20 * time.Second)
		f.wantTotals(row{"k", 0, 6})
	})
}

func TestAtLeastOnceWritesBeforeAnyCheckpoint(t *testing.T) {
	inBubble(t, 1, func(_ *testing.T, f *fixture) {
		f.config.Interval, f.config.Delivery = time.Hour, pipelines.AtLeastOnce
		f.start(f.copying)
		f.topic.Append(0, numbered(0, 3)...)
		elapse(time.Millisecond)
		f.wantNumbers(3)
	})
}

func TestAStalledSinkStopsTheReading(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, f *fixture) {
		const records = 120
		f.config.Interval, f.topic.Bounded, f.topic.BatchSize = time.Hour, true, 1
		f.topic.Append(0, slices.Repeat([]event{{Key: strings.Repeat("x", 1<<20)}}, records)...)
		sinkWire := new(fakes.Wire)
		sinkWire.Cut()
		w := f.start(func(events pipelines.Stream[event], _ *fakes.Wire) { f.copying(events, sinkWire) })
		elapse(time.Minute)
		if health := w.Health(); health.Read != 64 || health.Queues[0].Lag != records-64 || f.topic.Committed(0) != 0 {
			t.Errorf("got %+v, want two outboxes of 32 MiB read and no offset moved", health)
		}
		w.crash()
	})
}

func TestAStopTakesUnder30SecondsWhateverIsStuck(t *testing.T) {
	for reason, jam := range map[string]func(*worker, chan<- bool){
		"the wire is cut": func(w *worker, _ chan<- bool) { w.wire.Cut() },
		"still busy":      func(_ *worker, stuck chan<- bool) { stuck <- true },
	} {
		inBubble(t, 1, func(t *testing.T, f *fixture) {
			f.config.Interval = time.Hour
			stuck, free := make(chan bool, 1), make(chan struct{})
			defer close(free)
			w := f.start(func(events pipelines.Stream[event], wire *fakes.Wire) {
				f.copying(operators.Map(events, "slow", func(e event) (event, error) {
					if len(stuck) > 0 {
						<-free
					}
					return e, nil
				}), wire)
			})
			elapse(time.Second)
			jam(w, stuck)
			f.topic.Append(0, numbered(0, 3)...)
			elapse(time.Second)
			began := time.Now()
			testkit.WantError(t, w.run.Stop(), "without a last checkpoint", reason)
			if took := time.Since(began); took >= 30*time.Second {
				t.Errorf("the stop took %v", took)
			}
			f.wantNumbers(0)
		})
	}
}

type blocking struct{ free <-chan struct{} }

func (b blocking) Write(p []byte) (int, error) {
	<-b.free
	return len(p), nil
}

func TestASinkThatBlocksIsNotHealthy(t *testing.T) {
	inBubble(t, 2, func(t *testing.T, f *fixture) {
		free := make(chan struct{})
		w := f.start(func(events pipelines.Stream[event], _ *fakes.Wire) {
			pipelines.To(events, "out", stdout.NewWriter(blocking{free}, codec.JSON[event]()))
		})
		elapse(2 * time.Second)
		f.topic.Append(0, event{})
		elapse(20 * time.Second)
		health := w.Health()
		close(free)
		testkit.WantError(t, health.Err, "held up its checkpoint")
		if age := time.Since(health.Checkpointed); age < 19*time.Second {
			t.Errorf("the oldest checkpoint is %v old, want that of the stuck task", age)
		}
		elapse(time.Second)
		testkit.Must(t, w.Health().Err)
	})
}
