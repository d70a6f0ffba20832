package pipelines_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/testing/fakes"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/operators/tables"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/stdout"
)

// betweenIntervals is a time at which a job has started, and its next interval is far off.
const betweenIntervals = 10*time.Second + 300*time.Millisecond

// saves counts the checkpoints of all tasks.
func (f *fixture) saves() (n int64) {
	for _, task := range f.tasks() {
		n += task.Number
	}
	return n
}

// trickle sends an event each millisecond, to the queues in turn.
func (f *fixture) trickle(queues, events int) {
	for i, e := range numbered(0, events) {
		f.topic.Append(i%queues, e)
		elapse(time.Millisecond)
	}
}

func TestOutputIsCommittedWithoutWaitingForAnInterval(t *testing.T) {
	keyed := func(events pipelines.Stream[event]) pipelines.Stream[event] {
		return operators.Deduplicate(operators.KeyBy(events, func(e event) int { return e.N }), "once", time.Hour)
	}
	withEachShuffle(t, 4, func(_ *testing.T, f *fixture) {
		f.start(func(events pipelines.Stream[event], wire *fakes.Wire) { f.copying(keyed(events), wire) })
		elapse(betweenIntervals)
		for i, e := range numbered(0, 5) {
			f.topic.Append(i%4, e)
			elapse(30 * time.Millisecond)
			f.wantNumbers(i + 1)
		}
	})
}

func TestAJobThatCommitsAtOnceWritesNothingWhenIdle(t *testing.T) {
	inBubble(t, 4, func(t *testing.T, f *fixture) {
		f.start(f.copying)
		elapse(betweenIntervals)
		f.trickle(4, 100)
		elapse(2 * time.Second)
		before := f.saves()
		elapse(time.Minute)
		if n := f.saves() - before; n > 0 {
			t.Errorf("the idle job saved %d checkpoints", n)
		}
	})
}

func TestAnIdleJobSavesNothingWhileItsEventTimeFollowsTheClock(t *testing.T) {
	inBubble(t, 4, func(t *testing.T, f *fixture) {
		p := pipelines.New(f.config)
		f.summing(pipelines.From(p, "in", f.topic.Via(nil)), nil)
		testkit.Start(t, p.Run)
		f.topic.Append(0, event{"a", 0, 7})
		elapse(time.Minute)
		before := f.saves()
		elapse(time.Minute)
		if n, rows := f.saves()-before, f.totals.Rows(); n > 0 || len(rows) != 1 {
			t.Errorf("the idle job saved %d checkpoints, and wrote %v", n, rows)
		}
	})
}

func TestAWindowIsCommittedAsItCloses(t *testing.T) {
	withEachShuffle(t, 1, func(_ *testing.T, f *fixture) {
		f.start(f.summing)
		elapse(betweenIntervals)
		f.topic.Append(0, event{"a", 0, 1}, event{"b", 10_999, 2})
		elapse(30 * time.Millisecond)
		f.wantTotals()
		f.topic.Append(0, event{"b", 11_000, 2})
		elapse(30 * time.Millisecond)
		f.wantTotals(row{"a", 0, 1})
	})
}

func TestAChangeToATableIsCommittedAtOnce(t *testing.T) {
	withEachShuffle(t, 1, func(t *testing.T, f *fixture) {
		var changes fakes.Table[codec.Upsert[string, int]]
		f.start(func(events pipelines.Stream[event], wire *fakes.Wire) {
			rows := tables.From(events, "rows", tables.Rows[int64, event]{Key: func(e event) int64 { return e.At }})
			tables.To(tables.Aggregate(rows, "sum", keyOf, operators.Sum(func(e event) int { return e.N })), "out", changes.Via(wire))
		})
		elapse(betweenIntervals)
		for n := 1; n <= 3; n++ {
			f.topic.Append(0, event{"a", 0, n})
			elapse(40 * time.Millisecond)
			if got := changes.Rows(); len(got) != n || got[n-1].Row != n {
				t.Fatalf("after change %d: got %v", n, got)
			}
		}
	})
}

type askingSink struct{ sink.Sink[event] }

func (s askingSink) Describe() (sink.Info, error) {
	info, err := s.Sink.Describe()
	info.Interval = time.Second
	return info, err
}

func TestAnIntervalThatAJobOrASinkAsksForIsKept(t *testing.T) {
	for _, asker := range []string{"job", "sink"} {
		t.Run(asker, func(t *testing.T) {
			inBubble(t, 1, func(_ *testing.T, f *fixture) {
				if asker == "job" {
					f.config.Interval = time.Second
					f.start(f.copying)
				} else {
					f.start(func(events pipelines.Stream[event], wire *fakes.Wire) {
						pipelines.To(events, "out", askingSink{f.events.Via(wire)})
					})
				}
				elapse(betweenIntervals)
				f.trickle(1, 500)
				f.wantNumbers(0)
				elapse(time.Second / 2)
				f.wantNumbers(500)
			})
		})
	}
}

func TestAWorkerBoundsItsWritesToTheStore(t *testing.T) {
	for queues, most := range map[int]int64{1: 101, 64: 2_100} {
		inBubble(t, queues, func(t *testing.T, f *fixture) {
			f.start(f.copying)
			elapse(betweenIntervals)
			before, events := f.saves(), numbered(0, 500*queues)
			for some := range slices.Chunk(events, queues) {
				for queue, e := range some {
					f.topic.Append(queue, e)
				}
				elapse(time.Millisecond)
			}
			elapse(100 * time.Millisecond)
			f.wantNumbers(len(events))
			if n := f.saves() - before; 2*n > most*6/5 {
				t.Errorf("%d queues saved %d checkpoints in 0.6 s", queues, n)
			}
		})
	}
}

// A lastingSink takes 100 ms to commit any records.
type lastingSink struct {
	sink.Sink[event]
	sink.Writer
}

func (s lastingSink) Open(ctx context.Context, task sink.Task, saved []byte) (_ sink.Writer, err error) {
	s.Writer, err = s.Sink.Open(ctx, task, saved)
	return s, err
}

func (s lastingSink) Commit(ctx context.Context, output sink.Output) error {
	if len(output.Records) > 0 {
		<-time.After(100 * time.Millisecond)
	}
	return s.Writer.Commit(ctx, output)
}

func TestASlowSinkGetsLargerCommitsAndTimeToRest(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, f *fixture) {
		f.start(func(events pipelines.Stream[event], wire *fakes.Wire) {
			pipelines.To(events, "out", lastingSink{Sink: f.events.Via(wire)})
		})
		elapse(betweenIntervals)
		f.trickle(1, 4000)
		elapse(300 * time.Millisecond)
		f.wantNumbers(4000)
		if n := len(slices.Compact(f.events.Commits())); n < 15 || n > 26 {
			t.Errorf("it took %d commits in 4 s", n)
		}
	})
}

func TestSinksCommitSideBySide(t *testing.T) {
	inBubble(t, 1, func(_ *testing.T, f *fixture) {
		f.start(func(events pipelines.Stream[event], wire *fakes.Wire) {
			pipelines.To(events, "slow", lastingSink{Sink: new(fakes.Table[event]).Via(wire)})
			f.copying(events, wire)
		})
		elapse(betweenIntervals)
		f.trickle(1, 1)
		f.wantNumbers(1)
	})
}

func TestATaskWithABacklogKeepsToTheIntervalUntilItHasCaughtUp(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, f *fixture) {
		f.topic.BatchSize, f.topic.Pace = 1, func(int) time.Duration { return time.Millisecond }
		f.topic.Append(0, numbered(0, 5300)...)
		f.start(f.copying)
		elapse(5350 * time.Millisecond)
		f.wantNumbers(5300)
		if n := len(slices.Compact(f.events.Commits())); n > 15 {
			t.Errorf("it took %d commits", n)
		}
	})
}

func TestAShuffleTopicIsNotToldOfEachMoveOfEventTime(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, f *fixture) {
		f.config.Shuffle = pipelines.ViaTopic
		f.start(func(events pipelines.Stream[event], wire *fakes.Wire) {
			f.copying(operators.Deduplicate(operators.KeyBy(events, keyOf), "once", time.Hour), wire)
		})
		elapse(betweenIntervals)
		before := f.topic.Shuffle("once").Len()
		f.trickle(1, 3000)
		// One partition has the key. The other 15 hear of each second and of each interval.
		if n := f.topic.Shuffle("once").Len() - before; n < 300 || n > 310+15*7 {
			t.Errorf("got %d chunks", n)
		}
	})
}

// lastTotals runs a table of totals into a sink, and returns what that has been sent.
func (f *fixture) lastTotals(to func(totalsSink) totalsSink, meanwhile func()) []codec.Upsert[string, int] {
	var changes fakes.Table[codec.Upsert[string, int]]
	f.start(func(events pipelines.Stream[event], wire *fakes.Wire) {
		rows := tables.From(events, "rows", tables.Rows[int, event]{Key: func(e event) int { return e.N }})
		tables.To(tables.Aggregate(rows, "count", func(event) string { return "all" }, operators.Sum(func(event) int { return 1 })), "out", to(changes.Via(wire)))
	})
	meanwhile()
	return changes.Rows()
}

type totalsSink = sink.Sink[codec.Upsert[string, int]]

type rollingSink struct{ totalsSink }

func (s rollingSink) Describe() (sink.Info, error) {
	info, err := s.totalsSink.Describe()
	info.Rolls = true
	return info, err
}

func TestATableThatGoesOnlyToFilesIsNettedOverTheInterval(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, f *fixture) {
		got := f.lastTotals(func(s totalsSink) totalsSink { return rollingSink{s} }, func() {
			elapse(betweenIntervals)
			f.trickle(1, 500)
			elapse(time.Second)
		})
		if len(got) != 1 || got[0].Row != 500 {
			t.Errorf("got %v", got)
		}
	})
}

func TestAShortBoundedRunWritesOnlyItsFinalTotals(t *testing.T) {
	inBubble(t, 2, func(t *testing.T, f *fixture) {
		f.topic.Bounded, f.topic.BatchSize, f.topic.Pace = true, 1, func(queue int) time.Duration { return time.Duration(1+30*queue) * time.Millisecond }
		f.topic.Append(0, numbered(0, 10)...)
		f.topic.Append(1, numbered(10, 20)...)
		if got := f.lastTotals(func(s totalsSink) totalsSink { return s }, func() { elapse(2 * time.Second) }); len(got) != 1 || got[0].Row != 20 {
			t.Errorf("got %v", got)
		}
	})
}

// A failingSink answers each commit of records with its error.
type failingSink struct {
	sink.Sink[event]
	sink.Writer
	err error
}

func (s failingSink) Open(ctx context.Context, task sink.Task, saved []byte) (_ sink.Writer, err error) {
	s.Writer, err = s.Sink.Open(ctx, task, saved)
	return s, err
}

func (s failingSink) Commit(ctx context.Context, output sink.Output) error {
	if len(output.Records) > 0 {
		return s.err
	}
	return s.Writer.Commit(ctx, output)
}

func TestOneSinksOutageDoesNotHideAnothersFailure(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, f *fixture) {
		f.topic.Append(0, numbered(0, 1)...)
		w := f.build(func(events pipelines.Stream[event], wire *fakes.Wire) {
			pipelines.To(events, "away", failingSink{Sink: new(fakes.Table[event]).Via(wire), err: errors.New("connection refused")})
			pipelines.To(events, "out", failingSink{Sink: f.events.Via(wire), err: fmt.Errorf("%w: no such table", sink.ErrPermanent)})
		})
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if err := w.Run(ctx); ctx.Err() != nil || !errors.Is(err, sink.ErrPermanent) {
			t.Errorf("got %v, and the time is up: %v", err, ctx.Err() != nil)
		}
	})
}

func TestStoppingAtABadRecordRepeatsNothingInASinkThatIsAtLeastOnce(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, f *fixture) {
		var out testkit.Log
		w := f.build(func(events pipelines.Stream[event], _ *fakes.Wire) {
			pipelines.To(operators.Map(events, "step", func(e event) (int, error) {
				if e.N == 3 {
					return 0, errors.New("unlucky")
				}
				return e.N, nil
			}), "out", stdout.NewWriter(&out, codec.JSON[int]()))
		})
		f.topic.Append(0, numbered(0, 2)...)
		time.AfterFunc(300*time.Millisecond, func() { f.topic.Append(0, numbered(2, 4)...) })
		testkit.WantError(t, w.Run(t.Context()), "unlucky")
		if got := out.String(); got != "0\n1\n2\n" {
			t.Errorf("got %q", got)
		}
	})
}
