package pipelines_test

import (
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

// startWith runs a job whose source has other options than the fixture's.
func (f *fixture) startWith(stages wiring, options ...pipelines.SourceOption[event]) *worker {
	w := &worker{Pipeline: pipelines.New(f.config)}
	f.building = w.Pipeline
	stages(pipelines.From(w.Pipeline, "in", f.topic.Via(nil), options...), nil)
	w.run = testkit.Start(f.t, w.Run)
	return w
}

func (f *fixture) feedOneLate() {
	f.topic.Bounded = true
	f.topic.Append(0, event{"a", 1000, 1}, event{"a", 13_000, 2}, event{"a", 9000, 4})
}

func TestALateRecordStopsTheJobAndSaysHowToGoOn(t *testing.T) {
	withEachShuffle(t, 1, func(t *testing.T, f *fixture) {
		f.feedOneLate()
		err := f.start(f.summing).run.Wait()
		wantRecordError(t, err, "sum", 2)
		testkit.WantError(t, err, "it came 2.001s too late", "a max_delay of 4s would have kept it", "late_records: {action: drop}", "DropLateRecords")
		f.wantTotals()
		f.config.DropLateRecords = true
		testkit.Must(t, f.start(f.summing).run.Wait())
		f.wantTotals(row{"a", 0, 1}, row{"a", 10_000, 2})
	})
}

func TestTheDelayThatTheErrorNamesKeepsTheRecord(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, f *fixture) {
		f.feedOneLate()
		testkit.WantError(t, f.start(f.summing).run.Wait(), "a max_delay of 4s")
		testkit.Must(t, f.startWith(f.summing, pipelines.EventTime(timeOf, 4*time.Second)).run.Wait())
		f.wantTotals(row{"a", 0, 5}, row{"a", 10_000, 2})
	})
}

func TestALateRecordFollowsThePolicyForBadOnes(t *testing.T) {
	withEachShuffle(t, 1, func(t *testing.T, f *fixture) {
		f.feedOneLate()
		f.topic.Append(0, event{"a", 9001, 8})
		var letters fakes.Table[pipelines.DeadLetter]
		w := f.start(func(events pipelines.Stream[event], wire *fakes.Wire) {
			f.summing(events, wire)
			pipelines.DeadLetters(f.building, "letters", letters.Via(wire))
		})
		testkit.Must(t, w.run.Wait())
		f.wantTotals(row{"a", 0, 1}, row{"a", 10_000, 2})
		got, health := letters.Rows(), w.Health()
		if len(got) != 2 || got[0].Offset != 2 || got[1].Offset != 3 || !strings.HasSuffix(got[0].Error, "would have kept it") || health.Late != 2 || health.Failed != 2 {
			t.Errorf("got the letters %+v, and %d late and %d bad", got, health.Late, health.Failed)
		}
	})
}

func TestWithAnyDelayNoRecordIsLate(t *testing.T) {
	withEachShuffle(t, 1, func(t *testing.T, f *fixture) {
		anyDelay := pipelines.EventTime(timeOf, pipelines.AnyDelay)
		testkit.WantError(t, f.startWith(f.summing, anyDelay).run.Wait(), "only when the input ends")
		f.feedOneLate()
		f.topic.BatchSize, f.topic.Pace = 1, func(int) time.Duration { return time.Minute }
		testkit.Must(t, f.startWith(f.summing, anyDelay).run.Wait())
		f.wantTotals(row{"a", 0, 5}, row{"a", 10_000, 2})
	})
}

func TestASourceHasItsOwnIdleTimeout(t *testing.T) {
	inBubble(t, 2, func(_ *testing.T, f *fixture) {
		f.config.IdleAfter = time.Second
		f.topic.Append(0, event{"a", 0, 1}, event{"a", 25_000, 2})
		f.startWith(f.summing, pipelines.IdleAfter[event](time.Minute), pipelines.EventTime(timeOf, time.Second))
		elapse(59 * time.Second)
		f.wantTotals()
		elapse(5 * time.Second)
		f.wantTotals(row{"a", 0, 1})
	})
}

func TestOneWrongClockHarmsOnlyItsOwnRecord(t *testing.T) {
	for name, lag := range map[string]time.Duration{"prompt senders": 0, "slow senders": time.Minute} {
		t.Run(name, func(t *testing.T) {
			withEachShuffle(t, 2, func(t *testing.T, f *fixture) {
				f.config.Interval = 5 * time.Second
				ahead := time.Now().Add(30 * time.Minute).UnixMilli()
				f.topic.Append(0, event{"wrong", ahead, 1})
				f.runFor(30*time.Second, f.summing)
				w := f.start(f.summing)
				var want []row
				for range 3 {
					at := time.Now().Add(-lag).UnixMilli()
					f.topic.Append(0, event{"a", at, 1}, event{"wrong", ahead, 1})
					f.topic.Append(1, event{"a", at, 2})
					want = append(want, row{"a", at, 3})
					elapse(30 * time.Second)
				}
				testkit.Must(t, w.Health().Err)
				f.wantTotals(want[:2]...)
				testkit.Must(t, w.run.Stop())
				elapse(time.Hour)
				f.topic.Append(0, event{"end", time.Now().UnixMilli(), 0})
				f.runFor(time.Minute, f.summing)
				f.wantTotals(append(want, row{"wrong", ahead, 4})...)
			})
		})
	}
}

func TestTimeFollowsTheBrokerIfEverySenderIsAhead(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, f *fixture) {
		first := time.Now().Add(2 * time.Minute).UnixMilli()
		for range 27 {
			f.topic.Append(0, event{"a", time.Now().Add(2 * time.Minute).UnixMilli(), 1})
			f.runFor(5*time.Second, f.summing) // each run goes on counting where the last left off
		}
		f.wantTotals()
		f.topic.Append(0, event{"a", time.Now().Add(2 * time.Minute).UnixMilli(), 1})
		f.runFor(5*time.Second, f.summing)
		f.wantTotals(row{"a", first, 2})
		if !f.log.Has("ahead=2m0s") {
			t.Error("the log does not say that the senders are ahead")
		}
	})
}

func TestJoinsCountWhatTheyLeaveUnmatched(t *testing.T) {
	type side = operators.Keyed[string, event]
	for _, kind := range []operators.JoinKind{operators.Inner, operators.Left} {
		for name, join := range map[string]func(left, right side) pipelines.Stream[string]{
			"interval": func(l, r side) pipelines.Stream[string] {
				return printed(operators.IntervalJoin(l, r, "join", kind, -time.Second, time.Second), "pair")
			},
			"window": func(l, r side) pipelines.Stream[string] {
				return printed(operators.WindowJoin(l, r, "join", kind, operators.Tumbling(time.Second)), "pair")
			},
			"latest": func(l, r side) pipelines.Stream[string] {
				return printed(operators.LatestJoin(l, r, "join", kind), "pair")
			},
		} {
			inBubble(t, 1, func(t *testing.T, f *fixture) {
				f.topic.Bounded = true
				f.topic.Append(0, event{"a", 2, 1}, event{"b", 2, 1}, event{"b", 3, 1}, event{"a", 1, -1}, event{"c", 1, -1})
				w := f.start(func(events pipelines.Stream[event], wire *fakes.Wire) {
					lefts, rights := operators.Branch(events, "side", func(e event) (bool, error) { return e.N > 0, nil })
					pipelines.To(join(operators.KeyBy(lefts, keyOf), operators.KeyBy(rights, keyOf)), "out", new(fakes.Table[string]).Via(wire))
				})
				testkit.Must(t, w.run.Wait())
				if w.Health().Unmatched != 2 {
					t.Errorf("%s join of kind %d: got %d unmatched, want 2", name, kind, w.Health().Unmatched)
				}
			})
		}
	}
}

func TestAQuietQueueKeepsItsDistanceWhileOnlyAWrongClockSends(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, f *fixture) {
		w := f.start(f.summing)
		for _, offset := range []time.Duration{-time.Minute, time.Hour, time.Hour, time.Hour, -time.Minute} {
			f.topic.Append(0, event{"a", time.Now().Add(offset).UnixMilli(), 1})
			elapse(11 * time.Second)
		}
		if health := w.Health(); health.Err != nil || health.Read != 5 {
			t.Errorf("read %d records, and then: %v", health.Read, health.Err)
		}
	})
}

func (f *fixture) joining(join func(left, right operators.Keyed[string, event]) pipelines.Stream[operators.Joined[event, event]], out *fakes.Table[string]) wiring {
	return func(events pipelines.Stream[event], wire *fakes.Wire) {
		lefts, rights := operators.Branch(events, "side", func(e event) (bool, error) { return e.N > 0, nil })
		pipelines.To(printed(join(operators.KeyBy(lefts, keyOf), operators.KeyBy(rights, keyOf)), "pair"), "out", out.Via(wire))
	}
}

func TestAKeysFirstRowIsLateIfALatestJoinHasGoneWithoutIt(t *testing.T) {
	withEachShuffle(t, 2, func(t *testing.T, f *fixture) {
		w := f.start(f.joining(func(l, r operators.Keyed[string, event]) pipelines.Stream[operators.Joined[event, event]] {
			return operators.LatestJoin(l, r, "join", operators.Inner)
		}, new(fakes.Table[string])))
		f.topic.Append(0, event{"a", 1000, 1}, event{"b", 1000, 1}, event{"c", 20_000, 1})
		elapse(30 * time.Second)
		f.topic.Append(1, event{"b", 1001, -1}, event{"a", 900, -1})
		f.topic.Append(0, event{"c", 40_000, 1})
		elapse(30 * time.Second)
		testkit.WantError(t, w.run.Wait(), "queue 1, offset 1: late record", "idle_after")
	})
}

func TestAnIntervalJoinOfOneLongKeyFindsEveryPair(t *testing.T) {
	withEachShuffle(t, 1, func(t *testing.T, f *fixture) {
		random, want := rand.New(rand.NewPCG(1, 2)), []string(nil)
		var lefts, rights []event
		for n := range 600 {
			left, right := event{"a", int64(n*100+random.IntN(900)) - 30_000, n + 1}, event{"a", int64(n*100+random.IntN(900)) - 30_000, -n}
			lefts, rights = append(lefts, left), append(rights, right)
			f.topic.Append(0, left, right)
		}
		for _, left := range lefts {
			before := len(want)
			for _, right := range rights {
				if gap := right.At - left.At; gap >= 4000 && gap <= 4100 {
					want = append(want, fmt.Sprint("pair ", operators.Joined[event, event]{Left: left, Right: right, Matched: true}))
				}
			}
			if len(want) == before {
				want = append(want, fmt.Sprint("pair ", operators.Joined[event, event]{Left: left}))
			}
		}
		var out fakes.Table[string]
		join := f.joining(func(l, r operators.Keyed[string, event]) pipelines.Stream[operators.Joined[event, event]] {
			return operators.IntervalJoin(l, r, "join", operators.Left, 4*time.Second, 4100*time.Millisecond)
		}, &out)
		f.topic.Bounded, f.topic.BatchSize, f.topic.Pace = true, 50, func(int) time.Duration { return time.Second }
		f.runFor(6*time.Second, join)
		testkit.Must(t, f.start(join).run.Wait())
		if got := out.Rows(); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
			t.Errorf("got %d rows that differ from the %d expected", len(got), len(want))
		}
	})
}

func TestEachRecordThatStoppedAJobGetsItsOwnLetterAndIsNotRedriven(t *testing.T) {
	withEachShuffle(t, 1, func(t *testing.T, f *fixture) {
		f.topic.Append(0, event{"a", 13_000, 2}, event{"a", 9000, 4}, event{"a", 9001, 8})
		testkit.WantError(t, f.start(f.summing).run.Wait(), "sluice reset")
		var letters fakes.Table[pipelines.DeadLetter]
		f.runFor(time.Minute, f.refusing(&letters))
		got, err := f.build(f.refusing(&letters)).Redrive(t.Context(), letters.Rows())
		if err != nil || got != (pipelines.Redriven{Late: 2}) || len(letters.Rows()) != 2 {
			t.Errorf("got %+v and %v, with the letters %+v", got, err, letters.Rows())
		}
	})
}
