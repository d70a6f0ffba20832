package pipelines_test

import (
	"testing"
	"time"

	"github.com/sluice/sluice/internal/cli/orders"
	"github.com/sluice/sluice/internal/testing/fakes"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink/file"
)

func TestAPipelineThatDisagreesWithItsCheckpointsIsRefused(t *testing.T) {
	aggregating := func(f *fixture, name string, size time.Duration, add operators.Aggregator[event, int]) wiring {
		return func(events pipelines.Stream[event], wire *fakes.Wire) {
			pipelines.To(operators.Aggregate(operators.KeyBy(events, keyOf), name, operators.Tumbling(size), add), "out", f.totals.Via(wire))
		}
	}
	add := operators.Fold(addEvent)
	for difference, change := range map[string]func(*fixture) wiring{
		"was topic fake with no end and is now topic other": func(f *fixture) wiring { f.topic.Name = "other"; return f.summing },
		"is now topic fake up to a fixed end":               func(f *fixture) wiring { f.topic.Bounded = true; return f.summing },
		`stateful stage "sum" is gone`:                      func(f *fixture) wiring { return f.copying },
		`--drop-state "sum"`:                                func(f *fixture) wiring { return aggregating(f, "add", 10*time.Second, add) },
		"tumbling windows of 1m":                            func(f *fixture) wiring { return aggregating(f, "sum", time.Minute, add) },
		"by city": func(f *fixture) wiring {
			return func(events pipelines.Stream[event], wire *fakes.Wire) {
				byCity := operators.KeyBy(events, keyOf).WithVersion("by city")
				pipelines.To(operators.Aggregate(byCity, "sum", operators.Tumbling(10*time.Second), add), "out", f.totals.Via(wire))
			}
		},
		"the shuffle was memory and is now topic; undo the change, or take a savepoint": func(f *fixture) wiring { f.config.Shuffle = pipelines.ViaTopic; return f.summing },
		"in euros": func(f *fixture) wiring { return aggregating(f, "sum", 10*time.Second, add.WithVersion("in euros")) },
	} {
		inBubble(t, 1, func(t *testing.T, f *fixture) {
			first := f.start(f.summing)
			elapse(time.Second)
			testkit.Must(t, first.run.Stop())
			testkit.WantError(t, f.start(change(f)).run.Wait(), difference)
		})
	}
}

func TestASinkWithUnfinishedOutputCannotBeRemoved(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, f *fixture) {
		f.topic.Append(0, numbered(0, 3)...)
		away := new(fakes.Wire)
		away.Cut()
		w := f.start(func(events pipelines.Stream[event], _ *fakes.Wire) { pipelines.To(events, "old", f.events.Via(away)) })
		elapse(3 * time.Second)
		w.crash()
		testkit.WantError(t, f.start(f.copying).run.Wait(), `unfinished output for "old (table)"`)
	})
}

func TestASinkChangesKindOnlyAfterACleanStop(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, f *fixture) {
		folder := t.TempDir()
		toFiles := func(events pipelines.Stream[event], _ *fakes.Wire) {
			pipelines.To(events, "out", file.JSONLines[event](file.Config{Path: folder}))
		}
		for i, stages := range []wiring{f.copying, toFiles, toFiles, f.copying, toFiles} {
			f.topic.Append(0, numbered(i, i+1)...)
			w := f.start(stages)
			elapse(8 * time.Second)
			if i == 1 {
				w.crash()
				testkit.WantError(t, f.start(f.copying).run.Wait(), `unfinished output for "out (file)"`)
			} else {
				testkit.Must(t, w.run.Stop())
			}
		}
		if lines, err := orders.Published(folder); err != nil || len(lines) != 3 || len(f.events.Rows()) != 2 {
			t.Errorf("got %q, %v and rows %v, want 3 lines and 2 rows", lines, err, f.events.Rows())
		}
	})
}

func TestAKeyedJobKeepsItsKindOfTime(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, f *fixture) {
		f.start(f.summing)
		elapse(time.Second)
		p := pipelines.New(f.config)
		f.summing(pipelines.From(p, "in", f.topic), nil)
		testkit.WantError(t, p.Run(t.Context()), "was taken from the records and is now the broker's store time")
	})
}
