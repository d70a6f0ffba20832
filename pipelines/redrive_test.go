package pipelines_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testing/fakes"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
)

// refusing sums the events but for those of some numbers, which become dead letters.
func (f *fixture) refusing(letters *fakes.Table[pipelines.DeadLetter], numbers ...int) wiring {
	return func(events pipelines.Stream[event], wire *fakes.Wire) {
		pipelines.DeadLetters(f.building, "letters", letters.Via(wire))
		f.summing(operators.Filter(events, "check", func(e event) (bool, error) {
			if slices.Contains(numbers, e.N) {
				return false, errors.New("not yet")
			}
			return true, nil
		}), wire)
	}
}

func TestDeadLettersJoinTheStateOfAMendedJobOnce(t *testing.T) {
	withEachShuffle(t, 2, func(t *testing.T, f *fixture) {
		var letters fakes.Table[pipelines.DeadLetter]
		redrive := func(stages wiring, sent []pipelines.DeadLetter, want pipelines.Redriven) {
			t.Helper()
			if got, err := f.build(stages).Redrive(t.Context(), sent); err != nil || got != want {
				t.Fatalf("got %+v, %v, want %+v", got, err, want)
			}
		}
		f.topic.Append(0, numbered(0, 3000)...)
		f.topic.Append(1, numbered(3000, 3010)...)
		w := f.start(f.refusing(&letters, 5, 6, 2900, 3003))
		elapse(3 * time.Second)
		first := letters.Rows()
		_, err := f.build(f.summing).Redrive(t.Context(), first)
		testkit.WantError(t, err, "has running workers")
		testkit.Must(t, w.run.Stop())

		sent := slices.Concat(first, []pipelines.DeadLetter{first[0], {Stage: "sum"}})
		redrive(f.refusing(&letters, 6), sent, pipelines.Redriven{Sent: 4, Failed: 1, Computed: 1})
		redrive(f.refusing(&letters, 6), sent, pipelines.Redriven{Repeated: 4, Computed: 1})
		again := letters.Rows()[len(first):]
		if len(again) != 1 || again[0].Offset != 6 {
			t.Fatalf("got the new letters %v", again)
		}
		redrive(f.refusing(&letters), letters.Rows(), pipelines.Redriven{Repeated: 4})
		f.runFor(3*time.Second, f.refusing(&letters))
		redrive(f.refusing(&letters), again, pipelines.Redriven{Sent: 1})

		f.start(f.summing)
		f.closeWindows(2, map[row]int{{key: "k"}: 3009 * 3010 / 2})
	})
}

func TestOnlyWhatARunningTotalHasHadIsLeftOutOfARedrive(t *testing.T) {
	withEachShuffle(t, 1, func(t *testing.T, f *fixture) {
		var letters fakes.Table[pipelines.DeadLetter]
		others := fakes.NewTopic[event](1)
		stages := func(isMended bool) wiring {
			return func(events pipelines.Stream[event], wire *fakes.Wire) {
				pipelines.DeadLetters(f.building, "letters", letters.Via(wire))
				totals := operators.Running(operators.KeyBy(events, keyOf), "total", operators.Several(operators.Into(mergingSum, func(e *event, sum int) {
					if sum == 1 {
						panic("no result")
					}
					e.N = sum
				})))
				rows := operators.Map(totals, "row", func(u operators.Update[string, event]) (event, error) { return u.Value, nil })
				both := operators.Union("both", rows, pipelines.From(f.building, "others", others.Via(wire), pipelines.EventTime(timeOf, time.Second)))
				f.copying(operators.Filter(both, "check", func(event) (bool, error) {
					if !isMended {
						return false, errors.New("not yet")
					}
					return true, nil
				}), wire)
			}
		}
		f.topic.Append(0, event{"k", 0, 1}, event{"k", 0, 2})
		others.Append(0, event{"other", 0, 7})
		f.runFor(3*time.Second, stages(false))

		unmarked := pipelines.DeadLetter{Stage: "check", Source: "in", QueueID: letters.Rows()[0].QueueID, Offset: 1}
		_, err := f.build(stages(true)).Redrive(t.Context(), []pipelines.DeadLetter{unmarked})
		testkit.WantError(t, err, `the total of "total"`)
		got, err := f.build(stages(true)).Redrive(t.Context(), letters.Rows())
		if want := (pipelines.Redriven{Sent: 1, Computed: 2}); err != nil || got != want {
			t.Fatalf("got %+v, %v, want %+v", got, err, want)
		}
		f.topic.Append(0, event{"k", 0, 10})
		f.runFor(3*time.Second, stages(true))
		if got, want := f.events.Rows(), []event{{"other", 0, 7}, {N: 13}}; !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}

func TestALetterThatMayHaveGoneAroundATotalIsRefusedAndNotDropped(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, f *fixture) {
		var letters fakes.Table[pipelines.DeadLetter]
		stages := func(events pipelines.Stream[event], wire *fakes.Wire) {
			pipelines.DeadLetters(f.building, "letters", letters.Via(wire))
			large := operators.Filter(events, "large", func(e event) (bool, error) { return e.N > 100, nil })
			totals := operators.Running(operators.KeyBy(large, keyOf), "total", mergingSum)
			rows := operators.Map(totals, "row", func(u operators.Update[string, int]) (event, error) { return event{N: u.Value}, nil })
			f.copying(operators.Filter(operators.Union("both", rows, events), "check", func(event) (bool, error) { return false, errors.New("not yet") }), wire)
		}
		f.topic.Append(0, event{"k", 0, 1})
		f.runFor(3*time.Second, stages)
		_, err := f.build(stages).Redrive(t.Context(), letters.Rows())
		testkit.WantError(t, err, `the total of "total"`, "anew")
	})
}

func TestARedriveThatFailsOrIsNotTheJobsOwnChangesNothing(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, f *fixture) {
		var letters fakes.Table[pipelines.DeadLetter]
		f.topic.Append(0, numbered(0, 10)...)
		f.runFor(3*time.Second, f.refusing(&letters, 3, 4))
		for _, letter := range []pipelines.DeadLetter{{Source: "in", QueueID: "0", Offset: 10}, {Source: "in", QueueID: "1"}, {Source: "other", QueueID: "0"}} {
			_, err := f.build(f.summing).Redrive(t.Context(), append(letters.Rows(), letter))
			testkit.WantError(t, err, "check that the letters are its own")
		}
		strict := func(events pipelines.Stream[event], wire *fakes.Wire) {
			f.summing(operators.Map(events, "check", func(e event) (event, error) { return e, map[int]error{4: errors.New("still bad")}[e.N] }), wire)
		}
		_, err := f.build(strict).Redrive(t.Context(), letters.Rows())
		testkit.WantError(t, err, "offset 4: still bad")
		f.start(f.summing)
		f.closeWindows(1, map[row]int{{key: "k"}: 45 - 3 - 4})
	})
}
