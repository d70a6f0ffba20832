package pipelines_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testing/fakes"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
)

var refusedNumbers = []int{0, 41, 42, 99}

func (f *fixture) refuseSome() {
	f.topic.Bounded = true
	f.topic.Append(0, numbered(0, 100)...)
	f.events.Constraint = func(e event) error {
		if slices.Contains(refusedNumbers, e.N) {
			return errBad
		}
		return nil
	}
}

func (f *fixture) wantAllButRefused() {
	f.t.Helper()
	want := slices.DeleteFunc(numbered(0, 100), func(e event) bool { return slices.Contains(refusedNumbers, e.N) })
	if got := f.events.Rows(); !slices.Equal(got, want) {
		f.t.Fatalf("got %v, want all but %v", got, refusedNumbers)
	}
}

func (f *fixture) startWithLetters(letters *fakes.Table[pipelines.DeadLetter], cutAfter int) *worker {
	w := f.build(f.copying)
	pipelines.DeadLetters(w.Pipeline, "dead", letters.Via(w.wire))
	w.wire.CutAfter(cutAfter)
	w.run = testkit.Start(f.t, w.Run)
	f.t.Cleanup(w.wire.Mend)
	return w
}

func (f *fixture) wantLetters(letters []pipelines.DeadLetter) {
	f.t.Helper()
	var want []pipelines.DeadLetter
	for _, n := range refusedNumbers {
		want = append(want, pipelines.DeadLetter{
			Stage: "out", Error: errBad.Error(), Source: "in", Queue: "queue 0", QueueID: "0", Offset: int64(n),
			Record: fmt.Sprintf(`{"Key":"k","At":%d,"N":%[1]d}`, n),
		})
	}
	if fmt.Sprint(letters) != fmt.Sprint(want) {
		f.t.Fatalf("got the letters %v, want %v", letters, want)
	}
}

func withEachDelivery(t *testing.T, test func(*testing.T, *fixture)) {
	for _, delivery := range []pipelines.Delivery{pipelines.ExactlyOnce, pipelines.AtLeastOnce} {
		t.Run(string(delivery), func(t *testing.T) {
			inBubble(t, 1, func(t *testing.T, f *fixture) {
				f.config.Delivery = delivery
				f.refuseSome()
				test(t, f)
			})
		})
	}
}

func TestARefusedRowStopsTheJobUntilItIsSkipped(t *testing.T) {
	withEachDelivery(t, func(t *testing.T, f *fixture) {
		for range 2 {
			err := f.start(f.copying).run.Wait()
			wantRecordError(t, err, "out", 0)
			testkit.WantError(t, err, "skip bad records")
			if !errors.Is(err, errBad) || f.topic.Committed(0) != 0 {
				t.Fatalf("got %v with offset %d shown, want the table's error and 0", err, f.topic.Committed(0))
			}
		}
		f.config.SkipBadRecords = true
		w := f.start(f.copying)
		testkit.Must(t, w.run.Wait())
		f.wantAllButRefused()
		if w.Health().Failed != int64(len(refusedNumbers)) {
			t.Errorf("health counts %d bad records", w.Health().Failed)
		}
	})
}

func TestARefusedRowIsWrittenOnceTheTargetIsMended(t *testing.T) {
	withEachDelivery(t, func(t *testing.T, f *fixture) {
		wantRecordError(t, f.start(f.copying).run.Wait(), "out", 0)
		f.events.DropConstraint()
		testkit.Must(t, f.start(f.copying).run.Wait())
		f.wantNumbers(100)
	})
}

func TestRefusedRowsBecomeDeadLetters(t *testing.T) {
	withEachDelivery(t, func(t *testing.T, f *fixture) {
		var letters fakes.Table[pipelines.DeadLetter]
		testkit.Must(t, f.startWithLetters(&letters, 0).run.Wait())
		f.wantAllButRefused()
		f.wantLetters(letters.Rows())
	})
}

func TestDeadLettersOfRefusedRowsComeOnceThroughACrashAtEveryStep(t *testing.T) {
	steps := 0
	for crashed := true; crashed; {
		steps++
		inBubble(t, 1, func(t *testing.T, f *fixture) {
			f.refuseSome()
			var letters fakes.Table[pipelines.DeadLetter]
			first := f.startWithLetters(&letters, steps)
			testkit.Await(t, "it has crashed or ended", func() bool { return first.wire.IsCut() || first.run.Ended() })
			crashed = first.wire.IsCut()
			first.crash()
			testkit.Must(t, f.startWithLetters(&letters, 0).run.Wait())
			f.wantAllButRefused()
			f.wantLetters(letters.Rows())
		})
	}
	if steps < 40 {
		t.Errorf("a whole run had only %d steps", steps)
	}
}

func TestARefusedDeadLetterStopsTheJob(t *testing.T) {
	withEachDelivery(t, func(t *testing.T, f *fixture) {
		letters := fakes.Table[pipelines.DeadLetter]{Constraint: func(pipelines.DeadLetter) error { return errors.New("too long") }}
		err := f.startWithLetters(&letters, 0).run.Wait()
		wantRecordError(t, err, "dead", 0)
		testkit.WantError(t, err, "too long", "this is a dead letter")
		letters.DropConstraint()
		testkit.Must(t, f.startWithLetters(&letters, 0).run.Wait())
		f.wantAllButRefused()
		f.wantLetters(letters.Rows())
	})
}

// shifting adds to the numbers that the table refuses, which stands for a mended stage.
func (f *fixture) shifting(by int) wiring {
	return func(events pipelines.Stream[event], wire *fakes.Wire) {
		f.copying(operators.Map(events, "mend", func(e event) (event, error) {
			if e.N == 41 {
				e.N += by
			}
			return e, nil
		}), wire)
	}
}

func (f *fixture) refuse41() {
	f.topic.Bounded = true
	f.topic.Append(0, numbered(0, 100)...)
	f.events.Constraint = func(e event) error {
		if e.N == 41 {
			return errBad
		}
		return nil
	}
}

func TestAMendedStageGetsARefusedRowsMessageAgain(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, f *fixture) {
		f.refuse41()
		err := f.start(f.shifting(0)).run.Wait()
		wantRecordError(t, err, "out", 41)
		testkit.WantError(t, err, "mend the step")
		f.wantNumbers(41)
		testkit.Must(t, f.start(f.shifting(1000)).run.Wait())
		want := numbered(0, 100)
		want[41].N = 1041
		if got := f.events.Rows(); !slices.Equal(got, want) {
			t.Errorf("got %v", got)
		}
	})
}

func TestAResetSkipsOnlyTheMessageOfARefusedRow(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, f *fixture) {
		f.refuse41()
		wantRecordError(t, f.start(f.copying).run.Wait(), "out", 41)
		_, err := f.build(f.copying).Reset(t.Context(), pipelines.Reset{Offsets: map[string]int64{"0": 42}})
		testkit.Must(t, err)
		testkit.Must(t, f.start(f.copying).run.Wait())
		if got := f.events.Rows(); !slices.Equal(got, slices.Delete(numbered(0, 100), 41, 42)) {
			t.Errorf("got %v", got)
		}
	})
}

func TestARefusedTotalIsMadeAgainAndCountsOnce(t *testing.T) {
	withEachShuffle(t, 1, func(t *testing.T, f *fixture) {
		capped := func(most int) wiring {
			return func(events pipelines.Stream[event], wire *fakes.Wire) {
				pipelines.To(operators.Map(sums(events), "cap", func(sum total) (total, error) {
					sum.Value = min(sum.Value, most)
					return sum, nil
				}), "out", f.totals.Via(wire))
			}
		}
		f.totals.Constraint = func(sum total) error {
			if sum.Value > 100 {
				return errBad
			}
			return nil
		}
		f.topic.Append(0, event{"a", 0, 1}, event{"a", 12_000, 500}, event{"b", 12_000, 7})
		f.runFor(3*time.Second, capped(1000))
		f.topic.Append(0, event{"b", 13_000, 2}, event{"a", 30_000, 0})
		testkit.WantError(t, f.start(capped(1000)).run.Wait(), "mend the step")
		f.runFor(3*time.Second, capped(100))
		f.wantTotals(row{"a", 0, 1}, row{"a", 10_000, 100}, row{"b", 10_000, 9})
	})
}

func TestARefusalIsNotTakenBackOnceAnotherSinkHasTheOutput(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, f *fixture) {
		f.refuse41()
		var other fakes.Table[event]
		both := func(events pipelines.Stream[event], wire *fakes.Wire) {
			f.copying(events, wire)
			pipelines.To(events, "other", other.Via(wire))
		}
		testkit.WantError(t, f.start(both).run.Wait(), "a checkpoint holds the row as it is")
		f.events.DropConstraint()
		testkit.Must(t, f.start(both).run.Wait())
		f.wantNumbers(100)
		if got := other.Rows(); !slices.Equal(got, numbered(0, 100)) {
			t.Errorf("the other sink has %v", got)
		}
	})
}

func TestTakingBackARefusedRowLosesNothingThroughACrashAtEveryStep(t *testing.T) {
	steps := 0
	for crashed := true; crashed; {
		steps++
		inBubble(t, 1, func(t *testing.T, f *fixture) {
			f.refuse41()
			f.topic.BatchSize, f.topic.Pace = 30, func(int) time.Duration { return 2 * time.Second }
			first := f.build(f.copying)
			first.wire.CutAfter(steps)
			first.run = testkit.Start(t, first.Run)
			t.Cleanup(first.wire.Mend)
			testkit.Await(t, "it has crashed or ended", func() bool { return first.wire.IsCut() || first.run.Ended() })
			crashed = first.wire.IsCut()
			first.crash()
			f.events.DropConstraint()
			testkit.Must(t, f.start(f.copying).run.Wait())
			f.wantNumbers(100)
		})
	}
	if steps < 20 {
		t.Errorf("a whole run had only %d steps", steps)
	}
}
