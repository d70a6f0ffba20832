package pipelines_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testing/fakes"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/file"
)

// summingAs sums through a record type and a state type of the caller's.
func summingAs[T, S any](f *fixture, convert func(event) T, key func(T) string, add func(S, T) S, sum func(S) int) wiring {
	return func(events pipelines.Stream[event], wire *fakes.Wire) {
		records := operators.Map(events, "records", func(e event) (T, error) { return convert(e), nil })
		fold := operators.Fold(func(s S, record T) (S, error) { return add(s, record), nil })
		windows := operators.Aggregate(operators.KeyBy(records, key), "sum", operators.Tumbling(10*time.Second), fold)
		pipelines.To(operators.Map(windows, "totals", func(w operators.Windowed[string, S]) (total, error) {
			return total{Key: w.Key, Start: w.Start, Value: sum(w.Value)}, nil
		}), "out", f.totals.Via(wire))
	}
}

type (
	narrowSum struct{ Sum int }
	wideSum   struct {
		Note  string
		Sum   int
		Count *int
	}
	wideEvent struct {
		Extra []string
		N     int
		Key   string
		At    int64
	}
)

func (f *fixture) narrow() wiring {
	return summingAs(f, func(e event) event { return e }, keyOf,
		func(s narrowSum, e event) narrowSum { return narrowSum{s.Sum + e.N} }, func(s narrowSum) int { return s.Sum })
}

func (f *fixture) wide() wiring {
	return summingAs(f, func(e event) wideEvent { return wideEvent{[]string{"x"}, e.N, e.Key, e.At} }, func(e wideEvent) string { return e.Key },
		func(s wideSum, e wideEvent) wideSum { return wideSum{"note", s.Sum + e.N, new(1)} }, func(s wideSum) int { return s.Sum })
}

// emptyShuffles lets a stage be dropped. Waiting would not do, since an idle source keeps saying so through the shuffle.
func (f *fixture) emptyShuffles(stages wiring) {
	f.t.Helper()
	if f.config.Shuffle == pipelines.ViaTopic {
		_, err := f.build(stages).Savepoint(f.t.Context())
		testkit.Must(f.t, err)
	}
}

func TestStateAndRecordsInAShuffleMayGainFieldsEvenAfterAKill(t *testing.T) {
	withEachShuffle(t, 2, func(t *testing.T, f *fixture) {
		sums := map[row]int{}
		for i, stages := range []wiring{f.narrow(), f.wide(), f.wide()} {
			first, second := f.start(stages), f.start(stages)
			f.feedSpan(2, 16*i, 16*i+13, sums)
			elapse(9 * time.Second)
			f.feedSpan(2, 16*i+13, 16*i+16, sums)
			elapse(time.Second)
			first.crash()
			second.crash()
		}
		f.start(f.wide())
		f.closeWindows(2, sums)
		if !f.log.Has("upgraded the job") {
			t.Error("the log does not tell of the upgrade")
		}
	})
}

func TestAStatefulChangeNeedsEveryWorkerStopped(t *testing.T) {
	withEachShuffle(t, 1, func(t *testing.T, f *fixture) {
		sums := map[row]int{}
		f.feedSpan(1, 0, 5, sums)
		f.start(f.narrow())
		elapse(time.Second)
		testkit.WantError(t, f.start(f.wide()).run.Wait(), "needs every worker stopped first")
		f.closeWindows(1, sums)
	})
}

func TestStatefulStagesComeAndGo(t *testing.T) {
	withEachShuffle(t, 2, func(t *testing.T, f *fixture) {
		deduplicating := func(events pipelines.Stream[event], wire *fakes.Wire) {
			f.summing(operators.Deduplicate(operators.KeyBy(events, func(e event) int64 { return e.At }), "seen", time.Minute), wire)
		}
		f.topic.Append(0, numbered(0, 2)...)
		f.runFor(3*time.Second, f.copying)

		sums := map[row]int{}
		for i, stages := range []wiring{f.summing, deduplicating, f.summingTwice, deduplicating, f.summing} {
			if i == 2 {
				testkit.WantError(t, f.start(stages).run.Wait(), `stateful stage "seen" is gone; undo the change`, `--drop-state "seen"`)
				f.config.DropState = []string{"seen", "again", "sum"}
			}
			w := f.start(stages)
			f.feedSpan(2, 10+14*i, 24+14*i, sums)
			elapse(1500 * time.Millisecond)
			testkit.Must(t, w.run.Stop())
			if i > 0 && i < 4 {
				f.emptyShuffles(stages)
			}
		}
		w := f.start(f.summing)
		f.closeWindows(2, sums)
		testkit.Must(t, w.run.Stop())
		f.emptyShuffles(f.summing)

		f.topic.Append(1, numbered(2, 4)...)
		f.runFor(3*time.Second, f.copying)
		f.wantNumbers(4)
	})
}

func TestStateThatWouldBeMisreadIsDroppedOnlyOnRequest(t *testing.T) {
	withEachShuffle(t, 1, func(t *testing.T, f *fixture) {
		f.topic.Append(0, event{"a", 0, 1})
		f.runFor(3*time.Second, f.wide())
		f.topic.Append(0, event{"a", 1, 10})
		testkit.WantError(t, f.start(f.narrow()).run.Wait(), `stateful stage "sum" has changed: the field Note was removed`)
		f.config.DropState, f.config.PartialTotals = []string{"sum"}, true
		f.runFor(3*time.Second, f.narrow())
		f.topic.Append(0, event{"a", 2, 100}, event{"a", 20_000, 0})
		f.runFor(5*time.Second, f.narrow())
		f.wantTotals(row{"a", 0, 110})
	})
}

func TestAnInputTypeMayChangeFreelyOnceTheShuffleIsEmpty(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, f *fixture) {
		f.config.Shuffle = pipelines.ViaTopic
		asPairs := summingAs(f, func(e event) [2]int { return [2]int{0, e.N} }, func([2]int) string { return "a" },
			func(s narrowSum, pair [2]int) narrowSum { return narrowSum{s.Sum + pair[1]} }, func(s narrowSum) int { return s.Sum })
		f.topic.Append(0, event{"a", 0, 1})
		f.runLeavingUnread("sum", f.narrow())
		testkit.WantError(t, f.start(asPairs).run.Wait(), "its shuffle topic has not been read to the end; take a savepoint")
		f.emptyShuffles(f.narrow())
		f.topic.Append(0, event{"a", 1, 10}, event{"a", 20_000, 0})
		f.runFor(5*time.Second, asPairs)
		f.wantTotals(row{"a", 0, 11})
	})
}

func TestWorkMovesBetweenTasksOnlyAfterACleanStop(t *testing.T) {
	withEachShuffle(t, 1, func(t *testing.T, f *fixture) {
		f.topic.Append(0, numbered(0, 3)...)
		w := f.start(f.copying)
		elapse(time.Second / 2)
		w.crash()
		testkit.WantError(t, f.start(f.summing).run.Wait(), `unfinished output for ["out (table)"]; run it as it was, stop it cleanly`)
	})
}

type gathering struct{ sink.Sink[event] }

func (g gathering) Describe() (sink.Info, error) {
	info, err := g.Sink.Describe()
	info.Gathers = true
	return info, err
}

func TestASinkMayBeginAndCeaseToGatherItsQueues(t *testing.T) {
	inBubble(t, 2, func(t *testing.T, f *fixture) {
		gathered := func(events pipelines.Stream[event], wire *fakes.Wire) {
			pipelines.To(events, "out", gathering{f.events.Via(wire)})
		}
		for i, stages := range []wiring{f.copying, gathered, f.copying, gathered} {
			f.topic.Append(0, numbered(10*i, 10*i+5)...)
			f.topic.Append(1, numbered(10*i+5, 10*i+10)...)
			f.runFor(2*time.Second, stages)
			f.wantNumbers(10*i + 10)
		}
		f.topic.Append(0, numbered(40, 41)...)
		w := f.start(gathered)
		elapse(time.Second / 2)
		w.crash()
		testkit.WantError(t, f.start(f.copying).run.Wait(), "stop it cleanly")
	})
}

func TestASourceCanBeAddedAndDropped(t *testing.T) {
	withEachShuffle(t, 1, func(t *testing.T, f *fixture) {
		other := fakes.NewTopic[event](2)
		withOther := func(events pipelines.Stream[event], wire *fakes.Wire) {
			more := pipelines.From(f.building, "other", other, pipelines.EventTime(timeOf, time.Second))
			f.summing(operators.Union("both", events, more), wire)
		}
		f.topic.Append(0, event{"a", 0, 1})
		other.Append(1, event{"a", 0, 10})
		f.runFor(3*time.Second, f.summing)
		f.runFor(3*time.Second, withOther)
		testkit.WantError(t, f.start(f.summing).run.Wait(), `source "other" is gone`)
		f.config.DropState = []string{"other"}
		f.topic.Append(0, event{"a", 20_000, 0})
		f.runFor(5*time.Second, f.summing)
		f.wantTotals(row{"a", 0, 11})
	})
}

func TestAStageIsNotDroppedWithRecordsInItsShuffle(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, f *fixture) {
		f.config.Shuffle, f.config.DropState = pipelines.ViaTopic, []string{"seen"}
		unique := func(events pipelines.Stream[event], wire *fakes.Wire) {
			f.copying(operators.Deduplicate(operators.KeyBy(events, func(e event) int { return e.N }), "seen", time.Minute), wire)
		}
		f.topic.Append(0, numbered(0, 10)...)
		f.runLeavingUnread("seen", unique)
		testkit.WantError(t, f.start(f.copying).run.Wait(), "its shuffle topic has not been read to the end")
		f.emptyShuffles(unique)
		f.runFor(time.Second, f.copying)
		f.wantNumbers(10)
	})
}

func TestADroppedStageForgetsItsWatermark(t *testing.T) {
	withEachShuffle(t, 1, func(_ *testing.T, f *fixture) {
		f.topic.Append(0, event{"a", 500_000, 1})
		f.runFor(5*time.Second, f.summing)
		f.topic.Name, f.config.DropState = "other", []string{"in", "sum"}
		f.topic.Append(0, event{"a", 500_001, 10})
		older := func(events pipelines.Stream[event], wire *fakes.Wire) {
			more := fakes.NewTopic[event](1)
			more.Append(0, event{"a", 0, 100}, event{"a", 20_000, 0})
			others := pipelines.From(f.building, "more", more, pipelines.EventTime(timeOf, time.Second))
			byKey := operators.KeyBy(operators.Union("both", events, others), keyOf).WithVersion("2")
			pipelines.To(operators.Aggregate(byKey, "sum", operators.Tumbling(10*time.Second), mergingSum), "out", f.totals.Via(wire))
		}
		f.runFor(5*time.Second, older)
		f.wantTotals(row{"a", 0, 100})
	})
}

func TestAVersionThatCannotStartLeavesTheJobAsItWas(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, f *fixture) {
		f.runFor(time.Second, f.narrow())
		blocked := filepath.Join(t.TempDir(), "file")
		testkit.Must(t, os.WriteFile(blocked, nil, 0o600))
		testkit.WantError(t, f.start(func(events pipelines.Stream[event], wire *fakes.Wire) {
			f.wide()(events, wire)
			pipelines.To(events, "new", file.JSONLines[event](file.Config{Path: blocked}))
		}).run.Wait(), `stage "new"`)
		f.runFor(time.Second, f.narrow())
	})
}

func TestWorkersOfANewVersionMayStartTogether(t *testing.T) {
	withEachShuffle(t, 4, func(t *testing.T, f *fixture) {
		f.runFor(time.Second, f.copying)
		workers, sums := []*worker{f.start(f.summing), f.start(f.summing), f.start(f.summing)}, map[row]int{}
		f.feedSpan(4, 0, 15, sums)
		f.closeWindows(4, sums)
		for _, w := range workers {
			testkit.Must(t, w.run.Stop())
		}
	})
}

func TestAStageWhoseInputHadEndedTakesANewOne(t *testing.T) {
	withEachShuffle(t, 1, func(t *testing.T, f *fixture) {
		history := fakes.NewTopic[event](1)
		history.Bounded = true
		history.Append(0, event{"a", 0, 1})
		summing := func(live bool) wiring {
			return func(events pipelines.Stream[event], wire *fakes.Wire) {
				pipelines.To(events, "raw", f.events.Via(wire))
				summed := pipelines.From(f.building, "history", history, pipelines.EventTime(timeOf, time.Second))
				if live {
					summed = operators.Union("both", summed, events)
				}
				f.summing(summed, wire)
			}
		}
		f.runFor(5*time.Second, summing(false))
		f.topic.Append(0, event{"a", 50_000, 5}, event{"a", 90_000, 0})
		if f.config.Shuffle == pipelines.ViaTopic {
			testkit.WantError(t, f.start(summing(true)).run.Wait(), "has already finished")
			return
		}
		f.runFor(5*time.Second, summing(true))
		f.wantTotals(row{"a", 0, 1}, row{"a", 50_000, 5})
	})
}

func TestSourcesInSeveralGroupsMayBeAddedAndChangePlaces(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, f *fixture) {
		topics := map[string]*fakes.Topic[event]{"old": f.topic, "added": fakes.NewTopic[event](1)}
		topics["old"].Append(0, numbered(0, 3)...)
		topics["added"].Append(0, numbered(3, 5)...)
		for _, order := range [][]string{{"old"}, {"added", "old"}, {"old", "added"}} {
			p := pipelines.New(f.config)
			var streams []pipelines.Stream[event]
			for _, name := range order {
				topics[name].Group = name
				streams = append(streams, pipelines.From(p, name, topics[name].Via(new(fakes.Wire))))
			}
			f.copying(operators.Union("all", streams[0], streams[1:]...), new(fakes.Wire))
			run := testkit.Start(t, p.Run)
			elapse(3 * time.Second)
			testkit.Must(t, run.Stop())
		}
		f.wantNumbers(5)
	})
}
