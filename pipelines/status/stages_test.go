package status_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/observe"
	"github.com/sluice/sluice/internal/testing/fakes"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink"
)

func (w *worker) wantStages(want ...string) {
	w.t.Helper()
	var got []string
	for _, s := range w.status().Stages {
		got = append(got, fmt.Sprintf("%s %s from %v: %d in, %d out", s.Role, s.Name, s.Inputs, s.In, s.Out))
	}
	if !slices.Equal(got, want) {
		w.t.Errorf("got  %q\nwant %q", got, want)
	}
}

func lastDigit(n int) int { return n % 10 }

func totals(in pipelines.Stream[int], add func(total, n int) (int, error)) pipelines.Stream[int] {
	updates := operators.Running(operators.KeyBy(in, lastDigit), "sum", operators.Fold(add))
	return operators.Map(updates, "sum (output)", func(u operators.Update[int, int]) (int, error) { return u.Value, nil })
}

func sum(total, n int) (int, error) { return total + n, nil }

func TestStagesCountTheirRecordsAndTakeInTheirHelpers(t *testing.T) {
	for _, shuffle := range []pipelines.Shuffle{pipelines.InMemory, pipelines.ViaTopic} {
		inBubble(t, func(t *testing.T, r *rig) {
			r.config.Shuffle, r.topic.Bounded = shuffle, true
			r.topic.Append(0, numbers(0, 600)...)
			r.topic.Append(1, numbers(600, 1000)...)
			w := r.start(func(in pipelines.Stream[int]) {
				even := evens(in)
				pipelines.To(totals(even, sum), "totals", r.table.Via(nil))
				// Another stage comes between this helper and its sink.
				small := operators.Filter(even, "copy (when)", func(n int) (bool, error) { return n < 100, nil })
				pipelines.To(operators.Map(small, "half", func(n int) (int, error) { return n / 2, nil }), "copy", r.table.Via(nil))
			})
			testkit.Must(t, w.run.Wait())
			w.wantStages(
				"source in from []: 1000 in, 1000 out",
				"stateless even from [in]: 1000 in, 500 out",
				"stateful sum from [even]: 500 in, 500 out",
				"sink totals from [sum]: 500 in, 500 out",
				"stateless copy (when) from [even]: 500 in, 50 out",
				"stateless half from [copy (when)]: 50 in, 50 out",
				"sink copy from [half]: 50 in, 50 out",
			)
		})
	}
}

func TestLateBadAndRetriedRecordsAreCountedWhereTheyHappen(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.config.Retries, r.topic.Bounded = 2, true
		r.topic.Append(0, 1, 13, 100, 2, 3)
		p := pipelines.New(r.config)
		in := pipelines.From(p, "in", r.topic, pipelines.EventTime(func(n int) (time.Time, error) { return time.Unix(int64(n), 0), nil }, 0))
		lucky := operators.Filter(in, "lucky", func(n int) (bool, error) { return true, map[int]error{13: errors.New("unlucky")}[n] })
		keyed, late := operators.KeyBy(lucky, lastDigit).WithLate("stragglers")
		pipelines.To(operators.Aggregate(keyed, "sum", operators.Tumbling(10*time.Second), operators.Fold(sum)), "out", new(fakes.Table[operators.Windowed[int, int]]).Via(nil))
		pipelines.To(late, "aside", r.table.Via(nil))
		pipelines.DeadLetters(p, "letters", new(fakes.Table[pipelines.DeadLetter]).Via(nil))
		w := startWatched(t, p)
		testkit.Must(t, w.run.Wait())
		w.wantStages(
			"source in from []: 5 in, 5 out",
			"stateless lucky from [in]: 5 in, 4 out",
			"stateless stragglers from [sum]: 2 in, 2 out",
			"stateful sum from [lucky]: 4 in, 2 out",
			"sink out from [sum]: 2 in, 2 out",
			"sink aside from [stragglers]: 2 in, 2 out",
			"sink letters from []: 1 in, 1 out",
		)
		w.wantMetrics(
			`sluice_stage_records_late_total{sluice_job="test",sluice_stage="sum"} 2`,
			`sluice_stage_records_failed_total{sluice_job="test",sluice_outcome="dead_letter",sluice_stage="lucky"} 1`,
			`sluice_stage_retries_total{sluice_job="test",sluice_stage="lucky"} 2`,
		)
		if got := w.status().Errors; len(got) != 2 || got[0].Text != `stage "lucky": queue 0, offset 1: unlucky` || got[1].Subject != "late records at sum" {
			t.Errorf("got errors %+v", got)
		}
	})
}

func TestRepeatedCallsToAnotherSystemAreCounted(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.config.SkipBadRecords, r.topic.Bounded = true, true
		r.topic.Append(0, 1, 13)
		w := r.start(func(in pipelines.Stream[int]) {
			r.copying(operators.AsyncMap(in, "ask", operators.Calls{Retries: 3}, func(_ context.Context, n int) (int, error) {
				return n, map[int]error{13: errors.New("unlucky")}[n]
			}))
		})
		testkit.Must(t, w.run.Wait())
		w.wantMetrics(`sluice_stage_retries_total{sluice_job="test",sluice_stage="ask"} 3`)
	})
}

func taking[T any](delay time.Duration) func(T) (T, error) {
	return func(value T) (T, error) {
		<-time.After(delay)
		return value, nil
	}
}

func TestBusyTimeLeavesOutTheStagesThatFollow(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.topic.Bounded, r.config.Interval = true, time.Hour
		r.topic.Append(0, numbers(0, 100)...)
		w := r.start(func(in pipelines.Stream[int]) {
			r.copying(operators.Map(operators.Map(in, "first", taking[int](time.Millisecond)), "second", taking[int](3*time.Millisecond)))
		})
		testkit.Must(t, w.run.Wait())
		for name, want := range map[string]float64{"first": 0.1, "second": 0.3, "out": 0} {
			if got := float64(w.stage(name).Busy); math.Abs(got-want) > 1e-6 {
				t.Errorf("%s was busy for %v s, want %v", name, got, want)
			}
		}
	})
}

func TestTheBottleneckIsNamed(t *testing.T) {
	for name, c := range map[string]struct {
		want   string
		tune   func(*rig)
		stages func(*rig, pipelines.Stream[int])
	}{
		"nothing is slow": {stages: (*rig).copying},
		"a sink's commits": {want: "out", stages: func(r *rig, in pipelines.Stream[int]) {
			pipelines.To(evens(in), "out", slowSink{r.table.Via(nil), always(3 * time.Second)})
		}},
		"the source": {want: "in", stages: (*rig).copying, tune: func(r *rig) {
			r.topic.BatchSize, r.topic.Pace = 1, func(int) time.Duration { return 100 * time.Millisecond }
		}},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T, r *rig) {
				if c.tune != nil {
					c.tune(r)
				}
				r.flow()
				w := r.start(func(in pipelines.Stream[int]) { c.stages(r, in) })
				elapse(20 * time.Second)
				s := w.status()
				if (s.Bottleneck == nil) != (c.want == "") || s.Bottleneck != nil && s.Bottleneck.Stage != c.want {
					t.Errorf("got %+v, want %q, with stages %+v", s.Bottleneck, c.want, s.Stages)
				}
			})
		})
	}
}

// These take real time, since a bubble's clock stands still while a goroutine waits for a lock.
func TestASlowStageIsTheBottleneck(t *testing.T) {
	t.Parallel()
	type stages func(in pipelines.Stream[int], dawdle func(int) (int, error)) pipelines.Stream[int]
	testkit.Together(t, map[string]stages{
		"calls in flight": func(in pipelines.Stream[int], dawdle func(int) (int, error)) pipelines.Stream[int] {
			return operators.AsyncMap(in, "sum", operators.Calls{Concurrency: 2}, func(_ context.Context, n int) (int, error) { return dawdle(n) })
		},
		"behind a shuffle": func(in pipelines.Stream[int], dawdle func(int) (int, error)) pipelines.Stream[int] {
			return totals(in, func(total, n int) (int, error) { return dawdle(total + n) })
		},
		"after a stage that waits for it at a lock": func(in pipelines.Stream[int], dawdle func(int) (int, error)) pipelines.Stream[int] {
			updates := operators.Running(operators.KeyBy(in, func(int) bool { return true }), "count", operators.Fold(sum))
			return operators.Map(updates, "sum", func(u operators.Update[bool, int]) (int, error) { return dawdle(u.Value) })
		},
	}, func(t *testing.T, slow stages) {
		r := newRig(t)
		if strings.HasSuffix(t.Name(), "shuffle") {
			r.config.Shuffle = pipelines.ViaTopic
		}
		r.flow()
		w := r.start(func(in pipelines.Stream[int]) {
			r.copying(slow(in, func(n int) (int, error) {
				select {
				case <-time.After(100 * time.Millisecond):
				case <-t.Context().Done():
				}
				return n, nil
			}))
		})
		var found *observe.Bottleneck
		testkit.Await(t, "there is a bottleneck", func() bool { found = w.status().Bottleneck; return found != nil })
		if found.Stage != "sum" {
			t.Errorf("got %+v, with stages %+v", found, w.status().Stages)
		}
	})
}

func TestRatesAndLag(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.flow()
		w := r.start(func(in pipelines.Stream[int]) { r.copying(evens(in)) })
		elapse(20*time.Second + 50*time.Millisecond)
		if s := w.status(); math.Abs(s.ReadRate-200) > 5 || math.Abs(s.WrittenRate-100) > 15 || s.Lag != 0 || s.Behind != 0 || len(s.History) != 21 {
			t.Errorf("got %v read and %v written a second, lag %d and %v s, and %d points", s.ReadRate, s.WrittenRate, s.Lag, s.Behind, len(s.History))
		}
		r.topic.SetOutage(1, errors.New("down"))
		elapse(10 * time.Second)
		if queues := w.status().Queues; queues[0].Behind != 0 || queues[1].Lag != 1000 || math.Abs(float64(queues[1].Behind)-10) > 0.2 {
			t.Errorf("got %+v and %+v", queues[0].Progress, queues[1].Progress)
		}
	})
}

// An unpreparedSink fails each checkpoint, which makes its task start again.
type unpreparedSink struct{ sink.Sink[int] }

func (s unpreparedSink) Open(ctx context.Context, task sink.Task, saved []byte) (sink.Writer, error) {
	writer, err := s.Sink.Open(ctx, task, saved)
	return unpreparedWriter{writer}, err
}

type unpreparedWriter struct{ sink.Writer }

func (unpreparedWriter) Prepare(context.Context, bool) (sink.Prepared, error) {
	return sink.Prepared{}, errors.New("the disk is full")
}

func TestLagShowsBetweenTheAttemptsOfAFailingTask(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.topic.BatchSize, r.topic.Pace = 1, func(int) time.Duration { return 300 * time.Millisecond }
		r.topic.Append(0, numbers(0, 100)...)
		w := r.start(func(in pipelines.Stream[int]) { pipelines.To(in, "out", unpreparedSink{r.table.Via(nil)}) })
		elapse(10 * time.Second)
		for range 100 {
			elapse(100 * time.Millisecond)
			if s := w.status(); s.Lag < 95 {
				t.Fatalf("got a lag of %d, with the troubles %q", s.Lag, s.Troubles)
			}
		}
	})
}

func TestQueuesNameTheirOwners(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		first := r.start(r.copying)
		elapse(time.Second)
		second := r.start(r.copying)
		elapse(5 * time.Second)
		s, other := first.status(), second.status()
		mine, theirs := s.Queues[0], s.Queues[1]
		if mine.Progress == nil {
			mine, theirs = theirs, mine
		}
		if mine.Owner != s.Worker || mine.Progress == nil || theirs.Owner != other.Worker || theirs.Progress != nil || len(s.Workers) != 2 {
			t.Errorf("%s, beside %s, got %+v", s.Worker, other.Worker, s.Queues)
		}
		first.wantMetrics(`sluice_rebalances_total{sluice_job="test"} 2`, `sluice_tasks{sluice_job="test"} 1`)
	})
}
