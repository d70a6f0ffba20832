package pipelines_test

import (
	"slices"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testing/fakes"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/pipelines"
)

func TestAResetMovesToEachKindOfPosition(t *testing.T) {
	for name, test := range map[string]struct {
		to   func(middle time.Time) pipelines.Reset
		want []int
	}{
		"earliest": {func(time.Time) pipelines.Reset { return pipelines.Reset{Earliest: true} }, []int{0, 1, 2, 3, 4, 5}},
		"latest":   {func(time.Time) pipelines.Reset { return pipelines.Reset{Latest: true} }, nil},
		"time":     {func(middle time.Time) pipelines.Reset { return pipelines.Reset{Time: middle} }, []int{2, 3, 4, 5}},
		"offsets":  {func(time.Time) pipelines.Reset { return pipelines.Reset{Offsets: map[string]int64{"0": 1}} }, []int{2, 4, 5}},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, 2, func(t *testing.T, f *fixture) {
				appendPair := func(n int) {
					f.topic.Append(0, numbered(n, n+1)...)
					f.topic.Append(1, numbered(n+1, n+2)...)
				}
				appendPair(0)
				elapse(time.Second)
				to := test.to(time.Now())
				appendPair(2)
				f.runFor(3*time.Second, f.copying)
				appendPair(4)

				planned, err := f.build(f.copying).PlanReset(t.Context(), to)
				testkit.Must(t, err)
				made, err := f.build(f.copying).Reset(t.Context(), to)
				testkit.Must(t, err)
				if !slices.Equal(made.Moves, planned.Moves) || len(made.Moves) != 2 || made.Moves[1].From != 2 {
					t.Errorf("planned %v and made %v", planned, made)
				}
				f.runFor(3*time.Second, f.copying)
				var got []int
				for _, e := range f.events.Rows()[4:] {
					got = append(got, e.N)
				}
				slices.Sort(got)
				if !slices.Equal(got, test.want) {
					t.Errorf("got %v after the reset, want %v", got, test.want)
				}
			})
		})
	}
}

func TestAResetDropsStateOnlyWhenItGoesBack(t *testing.T) {
	withEachShuffle(t, 1, func(t *testing.T, f *fixture) {
		reset := func(to pipelines.Reset, kept, dropped int) {
			t.Helper()
			plan, err := f.build(f.summing).Reset(t.Context(), to)
			testkit.Must(t, err)
			if len(plan.Kept) != kept || len(plan.Dropped) != dropped {
				t.Errorf("got the plan %+v", plan)
			}
		}
		f.topic.Append(0, event{"a", 0, 1})
		f.runFor(3*time.Second, f.summing)
		f.topic.Append(0, event{"a", 1, 10}, event{"a", 2, 100}, event{"a", 20_000, 0})
		reset(pipelines.Reset{Offsets: map[string]int64{"in:0": 2}}, 1, 0)
		f.runFor(5*time.Second, f.summing)
		f.wantTotals(row{"a", 0, 101})

		reset(pipelines.Reset{Earliest: true}, 0, 1)
		f.runFor(5*time.Second, f.summing)
		if rows := f.totals.Rows(); len(rows) != 2 || rows[1].Value != 111 {
			t.Errorf("got %v, want 101 and then 111", rows)
		}
		reset(pipelines.Reset{Earliest: true, State: pipelines.KeepAll}, 1, 0)
		_, err := f.build(f.summing).Reset(t.Context(), pipelines.Reset{Latest: true, State: pipelines.DropAll})
		testkit.WantError(t, err, `"sum"`, "partial totals would replace whole ones", "PartialTotals")
		reset(pipelines.Reset{Latest: true, State: pipelines.DropAll, PartialTotals: true}, 0, 1)
		_, err = f.build(f.summing).Reset(t.Context(), pipelines.Reset{Latest: true, State: "clear"})
		testkit.WantError(t, err, `the state of a reset is "clear"`)
	})
}

func TestAResetFirstWritesWhatAKillLeftUnwritten(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, f *fixture) {
		f.topic.Append(0, numbered(0, 3)...)
		away := new(fakes.Wire)
		away.Cut()
		stuck := func(events pipelines.Stream[event], _ *fakes.Wire) { pipelines.To(events, "out", f.events.Via(away)) }
		w := f.start(stuck)
		elapse(3 * time.Second)
		w.crash()
		_, err := f.build(stuck).Reset(t.Context(), pipelines.Reset{Latest: true})
		testkit.WantError(t, err, "has work under way")
		_, err = f.build(f.copying).Reset(t.Context(), pipelines.Reset{Latest: true})
		testkit.Must(t, err)
		f.wantNumbers(3)
	})
}

func TestAResetThatMakesNoSenseChangesNothing(t *testing.T) {
	inBubble(t, 2, func(t *testing.T, f *fixture) {
		refused := func(to pipelines.Reset, want string) {
			t.Helper()
			_, err := f.build(f.copying).Reset(t.Context(), to)
			testkit.WantError(t, err, want)
		}
		refused(pipelines.Reset{Earliest: true}, "holds no job")
		f.topic.Append(0, numbered(0, 3)...)
		w := f.start(f.copying)
		elapse(3 * time.Second)
		refused(pipelines.Reset{Earliest: true}, "has running workers")
		testkit.Must(t, w.run.Stop())
		refused(pipelines.Reset{}, "exactly one")
		refused(pipelines.Reset{Earliest: true, Latest: true}, "exactly one")
		refused(pipelines.Reset{Offsets: map[string]int64{"0": 4}}, "give one from 0 to 3")
		refused(pipelines.Reset{Offsets: map[string]int64{"0": 0, "7": 0}}, `no queue "7"; its queues are 0, 1`)
		f.topic.LoseBroker("odd")
		refused(pipelines.Reset{Earliest: true}, "queue 1 cannot be found")
		f.runFor(3*time.Second, f.copying)
		f.wantNumbers(3)
	})
}

func TestAFinishedJobRunsAgainToTheNewEndAfterAReset(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, f *fixture) {
		f.topic.Bounded = true
		f.topic.Append(0, numbered(0, 3)...)
		testkit.Must(t, f.start(f.copying).run.Wait())
		f.topic.Append(0, numbered(3, 5)...)
		_, err := f.build(f.copying).Reset(t.Context(), pipelines.Reset{Offsets: map[string]int64{"0": 3}})
		testkit.Must(t, err)
		testkit.Must(t, f.start(f.copying).run.Wait())
		f.wantNumbers(5)
	})
}
