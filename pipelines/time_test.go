package pipelines_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testing/fakes"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
)

func TestAWindowClosesOnceEveryQueueHasPassedIt(t *testing.T) {
	withEachShuffle(t, 2, func(_ *testing.T, f *fixture) {
		f.start(f.summing)
		f.topic.Append(0, event{"a", 9_999, 1}, event{"a", 50_000, 100})
		f.topic.Append(1, event{"a", 10_999, 200})
		elapse(4 * time.Second)
		f.wantTotals()
		f.topic.Append(1, event{"a", 0, 2}, event{"a", 11_000, 400})
		elapse(4 * time.Second)
		f.wantTotals(row{"a", 0, 3})
	})
}

func TestDroppedLateRecordsAreCountedAndWarnedAbout(t *testing.T) {
	withEachShuffle(t, 2, func(t *testing.T, f *fixture) {
		f.topic.Bounded, f.config.DropLateRecords = true, true
		f.topic.Append(0, event{"a", 11_000, 1}, event{"a", 9_999, 2}) // late by its own queue
		f.topic.Append(1, event{"a", 9_999, 4})
		f.topic.Pace = func(q int) time.Duration { return time.Duration(q) * time.Minute }
		w := f.start(f.summing)
		testkit.Must(t, w.run.Wait())
		f.wantTotals(row{"a", 0, 4}, row{"a", 10_000, 1})
		if health := w.Health(); health.Late != 1 || health.Read != 3 || !f.log.Has(`queue="queue 0" offset=1`) {
			t.Errorf("got %+v, want 1 of 3 late and a warning", health)
		}
	})
}

func TestAnIdleQueueDoesNotHoldWindowsOpen(t *testing.T) {
	withEachShuffle(t, 3, func(t *testing.T, f *fixture) {
		f.topic.Append(0, event{"a", 0, 1}, event{"a", 25_000, 2})
		f.topic.Append(1, event{"a", 5, 4})
		w := f.start(f.summing)
		elapse(9 * time.Second)
		f.wantTotals()
		elapse(2 * time.Minute) // event time from a field does not move by itself
		f.wantTotals(row{"a", 0, 5})

		testkit.Must(t, w.run.Stop())
		f.topic.Append(2, event{"a", 6, 8}) // the window has closed, and stays closed after a restart
		testkit.WantError(t, f.start(f.summing).run.Wait(), "queue 2, offset 0: late record: it came 14.001s too late", "idle_after that outlasts its sender's pause (it is 10s)", "max_delay of 16s")
		f.config.DropLateRecords = true
		w = f.start(f.summing)
		elapse(time.Minute)
		f.wantTotals(row{"a", 0, 5})
		if late := w.Health().Late; late != 1 {
			t.Errorf("got %d late records, want 1", late)
		}
	})
}

func TestAnOutageIsNotIdleness(t *testing.T) {
	withEachShuffle(t, 2, func(t *testing.T, f *fixture) {
		w := f.start(f.summing)
		elapse(time.Minute) // both queues are idle when the broker goes away
		f.topic.SetOutage(1, errors.New("the broker is away"))
		f.topic.Append(1, event{"a", 1, 2}, event{"a", 60_000, 0})
		f.topic.Append(0, event{"a", 0, 1}, event{"a", 60_000, 0})
		elapse(time.Minute)
		f.wantTotals()
		testkit.WantError(t, w.Health().Err, "queue 1: the broker is away")
		f.topic.SetOutage(1, nil)
		elapse(4 * time.Second)
		f.wantTotals(row{"a", 0, 3})
		testkit.Must(t, w.Health().Err)
	})
}

func TestAnOutageDoesNotCountTowardsIdleness(t *testing.T) {
	withEachShuffle(t, 2, func(_ *testing.T, f *fixture) {
		f.topic.Append(1, event{"a", 0, 1})
		f.start(f.summing)
		elapse(12 * time.Second) // so that the queue is idle already
		f.topic.SetOutage(1, errors.New("the broker is away"))
		f.topic.Append(0, event{"a", 60_000, 0})
		elapse(time.Minute)
		f.topic.SetOutage(1, nil)
		elapse(4 * time.Second) // the producer finds the broker later than the job does
		f.topic.Append(1, event{"a", 1, 2}, event{"a", 60_000, 0})
		elapse(10 * time.Second)
		f.wantTotals(row{"a", 0, 3})
	})
}

func TestABlockedSinkIsNotIdleness(t *testing.T) {
	withEachShuffle(t, 2, func(t *testing.T, f *fixture) {
		sinkWire := new(fakes.Wire)
		sinkWire.Cut()
		f.topic.Pace = func(q int) time.Duration { return time.Duration(q) * 30 * time.Second }
		f.topic.Append(0, event{"a", 0, 1}, event{"a", 60_000, 0})
		f.topic.Append(1, event{"a", 1, 2}, event{"a", 60_000, 0})
		w := f.start(func(events pipelines.Stream[event], _ *fakes.Wire) { f.summing(events, sinkWire) })
		elapse(time.Minute)
		testkit.WantError(t, w.Health().Err, `sink "out"`)
		sinkWire.Mend()
		elapse(6 * time.Second)
		f.wantTotals(row{"a", 0, 3})
	})
}

func TestAQueueThatWaitsForRoomInTheOutboxIsNotIdle(t *testing.T) {
	withEachShuffle(t, 2, func(t *testing.T, f *fixture) {
		const backlog = 70
		sinkWire := new(fakes.Wire)
		sinkWire.Freeze()
		f.topic.BatchSize = 1
		f.topic.Append(0, slices.Repeat([]event{{"a", 0, 1}}, backlog)...)
		f.topic.Append(0, event{"a", 60_000, 0})
		f.topic.Append(1, event{"a", 60_000, 0})
		w := f.start(func(events pipelines.Stream[event], wire *fakes.Wire) {
			f.summing(events, wire)
			large := operators.Map(events, "large", func(e event) (string, error) { return strings.Repeat("x", e.N<<20), nil })
			pipelines.To(large, "stuck", new(fakes.Table[string]).Via(sinkWire))
		})
		elapse(time.Minute)
		read := w.Health().Read
		sinkWire.Mend()
		elapse(10 * time.Second)
		f.wantTotals(row{"a", 0, backlog})
		if read >= backlog {
			t.Errorf("the sink held nothing up: %d records were read", read)
		}
	})
}

func TestStoreTimeRunsOnWhileAQueueIsDrained(t *testing.T) {
	withEachShuffle(t, 1, func(t *testing.T, f *fixture) {
		start := time.Now().UnixMilli()
		f.topic.Append(0, event{Key: "a", N: 1})
		p := pipelines.New(f.config)
		f.summing(pipelines.From(p, "in", f.topic.Via(nil)), nil)
		testkit.Start(t, p.Run)
		elapse(9900 * time.Millisecond)
		f.topic.Append(0, event{Key: "a", N: 2})
		f.topic.SetOutage(0, errors.New("away"))
		elapse(time.Minute)
		f.wantTotals()
		f.topic.SetOutage(0, nil)
		elapse(6 * time.Second)
		f.wantTotals(row{"a", start, 3})
	})
}

// Traffic is in order across the topic, in bursts with silences that let queues go idle.
func TestIdlenessNeverMakesLiveRecordsLate(t *testing.T) {
	for seed := range testkit.Size[uint64](2, 6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			withEachShuffle(t, 4, func(t *testing.T, f *fixture) {
				random := rand.New(rand.NewPCG(seed, 0))
				f.config.Interval = time.Duration(1+random.IntN(10)) * time.Second
				workers, sent := []*worker{f.start(f.summing), f.start(f.summing)}, 0
				for range 6 {
					elapse(time.Duration(random.IntN(30_000)) * time.Millisecond)
					away := random.IntN(4)
					switch random.IntN(4) {
					case 0:
						workers[0].crash()
					case 1:
						workers[0].run.Cancel()
						workers[1].run.Cancel()
					case 2:
						f.topic.SetOutage(away, errors.New("away"))
					}
					for range random.IntN(8) {
						f.topic.Append(random.IntN(4), event{"a", time.Now().UnixMilli(), 1})
						sent++
						elapse(time.Duration(random.IntN(8000)) * time.Millisecond)
					}
					f.topic.SetOutage(away, nil)
					for i, w := range workers {
						if w.run.Ended() || w.wire.IsCut() {
							workers[i] = f.start(f.summing)
						}
					}
				}
				f.start(f.summing)
				elapse(time.Minute)
				f.topic.Append(0, event{"z", time.Now().UnixMilli(), 0})
				elapse(time.Minute)
				for _, total := range f.totals.Rows() {
					sent -= total.Value
				}
				if sent != 0 {
					t.Errorf("%d records are missing", sent)
				}
			})
		})
	}
}

func TestABurstIntoIdleQueuesIsNotLate(t *testing.T) {
	withEachShuffle(t, 3, func(_ *testing.T, f *fixture) {
		f.start(f.summing)
		elapse(20*time.Second + time.Millisecond)
		for q := range 3 {
			f.topic.Append(q, event{"a", 0, 1}, event{"a", 20_000, 0})
			elapse(100 * time.Millisecond)
		}
		elapse(5 * time.Second)
		f.wantTotals(row{"a", 0, 3})
	})
}

func TestHeavyTrafficBesideIdleQueuesStillClosesWindows(t *testing.T) {
	inBubble(t, 3, func(_ *testing.T, f *fixture) {
		f.start(f.summing)
		elapse(1500 * time.Millisecond)
		f.topic.Append(2, event{"a", 0, 1}) // so that the idle queues are confirmed at different times
		elapse(15 * time.Second)
		for at := range int64(15_000) {
			f.topic.Append(0, event{"a", at, 1})
			elapse(time.Millisecond)
		}
		f.wantTotals(row{"a", 0, 10_001})
	})
}
