package pipelines_test

import (
	"errors"
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testing/fakes"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/source"
)

var errBad = errors.New("a bad record")

func wantRecordError(t *testing.T, err error, stage string, offset int64) {
	t.Helper()
	bad, ok := errors.AsType[*source.RecordError](err)
	if !ok || bad.Stage != stage || bad.Split != "queue 0" || bad.Offset != offset {
		t.Fatalf("got %v, want an error of stage %s at offset %d of queue 0", err, stage, offset)
	}
}

func TestABadRecordStopsTheJobAfterAllBeforeIt(t *testing.T) {
	type check = func(event) error
	stages := map[string]func(pipelines.Stream[event], check) pipelines.Stream[event]{
		"map": func(in pipelines.Stream[event], c check) pipelines.Stream[event] {
			return operators.Map(in, "map", func(e event) (event, error) { return e, c(e) })
		},
		"filter": func(in pipelines.Stream[event], c check) pipelines.Stream[event] {
			return operators.Filter(in, "filter", func(e event) (bool, error) { return true, c(e) })
		},
		"flatmap": func(in pipelines.Stream[event], c check) pipelines.Stream[event] {
			return operators.FlatMap(in, "flatmap", func(e event, emit func(event)) error { emit(e); return c(e) })
		},
	}
	faults := map[string]func() error{"a bad record": func() error { return errBad }, "badrecord_test.go": func() error { panic("boom") }}
	for name, stage := range stages {
		for reason, fault := range faults {
			inBubble(t, 1, func(t *testing.T, f *fixture) {
				f.topic.Bounded = true
				f.topic.Append(0, numbered(0, 500)...)
				run := func(bad int) error {
					return f.start(func(events pipelines.Stream[event], wire *fakes.Wire) {
						f.copying(stage(events, func(e event) error {
							if e.N == bad {
								return fault()
							}
							return nil
						}), wire)
					}).run.Wait()
				}
				for range 2 { // a restart meets the same record
					err := run(250)
					wantRecordError(t, err, name, 250)
					testkit.WantError(t, err, reason)
					f.wantNumbers(250)
				}
				testkit.Must(t, run(-1))
				f.wantNumbers(500)
			})
		}
	}
}

func TestAHalfAppliedBatchIsNeverSaved(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, f *fixture) {
		f.topic.Bounded = true
		f.topic.Append(0, event{"a", 1, 1}, event{"b", 2, 2}, event{"c", 3, 13}, event{"a", 4, 4}, event{"d", 5, 8})
		run := func(bad int) error {
			return f.start(func(events pipelines.Stream[event], wire *fakes.Wire) {
				add := operators.Fold(func(sum int, e event) (int, error) {
					if e.N == bad {
						return 999, errBad
					}
					return sum + e.N, nil
				})
				pipelines.To(operators.Aggregate(operators.KeyBy(events, keyOf), "sum", operators.Tumbling(10*time.Second), add), "out", f.totals.Via(wire))
			}).run.Wait()
		}
		err := run(13)
		wantRecordError(t, err, "sum", 2)
		if !errors.Is(err, errBad) || f.topic.Committed(0) != 2 {
			t.Errorf("got %v with offset %d saved, want the function's error and 2", err, f.topic.Committed(0))
		}
		testkit.Must(t, run(-1))
		f.wantTotals(row{"a", 0, 5}, row{"b", 0, 2}, row{"c", 0, 13}, row{"d", 0, 8})
	})
}

func TestAnErrorAfterAWindowKeepsTheWindow(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, f *fixture) {
		f.topic.Bounded = true
		f.topic.Append(0, event{"a", 1, 5})
		run := func(fault error) error {
			return f.start(func(events pipelines.Stream[event], wire *fakes.Wire) {
				pipelines.To(operators.Map(sums(events), "after", func(t total) (total, error) { return t, fault }), "out", f.totals.Via(wire))
			}).run.Wait()
		}
		testkit.WantError(t, run(errBad), `stage "after": a bad record`)
		testkit.Must(t, run(nil))
		f.wantTotals(row{"a", 0, 5})
	})
}

func TestAnImpossibleEventTimeIsABadRecord(t *testing.T) {
	for reason, at := range map[string]func() time.Time{
		"has no event time":     func() time.Time { return time.Time{} },
		"check the time's unit": func() time.Time { return time.UnixMilli(time.Now().UnixMicro()) },
	} {
		inBubble(t, 1, func(t *testing.T, f *fixture) {
			f.topic.Append(0, append(numbered(0, 3), event{At: at().UnixMilli()}, event{})...)
			err := f.start(f.copying).run.Wait()
			wantRecordError(t, err, "in", 3)
			testkit.WantError(t, err, reason)
			f.wantNumbers(3)
		})
	}
}

func TestARecordBeyondTheEndIsNotLookedAt(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, f *fixture) {
		f.topic.Bounded, f.topic.Pace = true, func(int) time.Duration { return time.Minute }
		f.topic.Append(0, numbered(0, 3)...)
		w := f.start(f.copying)
		elapse(time.Second)
		f.topic.Append(0, event{At: time.Time{}.UnixMilli()})
		testkit.Must(t, w.run.Wait())
		f.wantNumbers(3)
	})
}

func TestARecordHeldSinceAnEarlierCheckpointCanStopTheJobWithoutMovingItBack(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, f *fixture) {
		failing := true
		ordered := func(events pipelines.Stream[event], wire *fakes.Wire) {
			f.copying(operators.Process(operators.KeyBy(events, keyOf).InTimeOrder(), "ordered", operators.Handler[string, event, event]{
				OnRecord: func(c *operators.Context[string, event], e event) error {
					c.Emit(e)
					if failing && e.N == 3 {
						return errors.New("three")
					}
					return nil
				},
			}), wire)
		}
		f.topic.Append(0, numbered(0, 10)...)
		w := f.start(ordered)
		elapse(2 * time.Second)
		f.topic.Append(0, event{"k", 5000, 0})
		testkit.WantError(t, w.run.Wait(), `stage "ordered": queue 0, offset 3: three`)
		failing = false
		f.start(ordered)
		elapse(2 * time.Second)
		f.wantNumbers(10)
	})
}

func TestRetriesComeBeforeThePolicy(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, f *fixture) {
		f.topic.Bounded, f.config.Retries, f.config.Interval = true, 2, time.Hour
		f.topic.Append(0, numbered(0, 5)...)
		tries := map[int]int{}
		w := f.start(func(events pipelines.Stream[event], wire *fakes.Wire) {
			f.copying(operators.FlatMap(events, "flaky", func(e event, emit func(event)) error {
				emit(e)
				tries[e.N]++
				if tries[e.N] <= 2 || e.N == 4 {
					return errors.New("not now")
				}
				return nil
			}), wire)
		})
		testkit.WantError(t, w.run.Wait(), "offset 4: not now")
		f.wantNumbers(4)
		if tries[4] != 3 {
			t.Errorf("got %d tries, want 3", tries[4])
		}
	})
}

// The keys come in runs, and the records that fail are the first, middle and last of one.
func TestARetryThatSucceedsCountsItsRecordOnce(t *testing.T) {
	for name, windows := range map[string]operators.Windows{"tumbling": operators.Tumbling(time.Minute), "sessions": operators.Sessions(time.Minute)} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, 1, func(t *testing.T, f *fixture) {
				f.topic.Bounded, f.config.Retries, f.config.Interval = true, 1, time.Hour
				want := map[string]int{}
				for n := range 80 {
					e := event{Key: fmt.Sprint(n / 5 % 3), At: int64(n), N: n}
					f.topic.Append(0, e)
					want[e.Key] += n
				}
				failingOnce := func() func(event) error {
					failed := map[int]bool{}
					return func(e event) error {
						if e.N%5%2 == 1 || failed[e.N] {
							return nil
						}
						failed[e.N] = true
						if e.N%3 == 0 {
							panic("not now")
						}
						return errors.New("not now")
					}
				}
				inFilter, inKey, inFold := failingOnce(), failingOnce(), failingOnce()
				w := f.start(func(events pipelines.Stream[event], wire *fakes.Wire) {
					kept := operators.Filter(events, "all", func(e event) (bool, error) { return true, inFilter(e) })
					keyed := operators.KeyBy(kept, func(e event) string {
						if err := inKey(e); err != nil {
							panic(err)
						}
						return e.Key
					})
					sum := operators.Fold(func(sum int, e event) (int, error) { return sum + e.N, inFold(e) }).WithMerge(func(a, b int) (int, error) { return a + b, nil })
					pipelines.To(operators.Aggregate(keyed, "sum", windows, sum), "out", f.totals.Via(wire))
				})
				testkit.Must(t, w.run.Wait())
				got := map[string]int{}
				for _, total := range f.totals.Rows() {
					got[total.Key] += total.Value
				}
				if !maps.Equal(got, want) {
					t.Errorf("got %v, want %v", got, want)
				}
			})
		})
	}
}
