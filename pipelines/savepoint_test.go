package pipelines_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/sluice/sluice/checkpoint/memory"
	"github.com/sluice/sluice/internal/testing/fakes"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
)

var shuffles = []pipelines.Shuffle{pipelines.InMemory, pipelines.ViaTopic}

// feedSpan adds events of 40 keys for some seconds of event time, and adds them to the sums of their windows.
func (f *fixture) feedSpan(queues, from, to int, sums map[row]int) {
	random := rand.New(rand.NewPCG(uint64(from), 1))
	for at := int64(from) * 1000; at < int64(to)*1000; at += 50 {
		e := event{Key: fmt.Sprint("k", random.IntN(40)), At: at, N: random.IntN(100)}
		f.topic.Append(int(at/50)%queues, e)
		sums[row{key: e.Key, start: at / 10_000 * 10_000}] += e.N
	}
}

// closeWindows moves every queue far on, and checks the totals.
func (f *fixture) closeWindows(queues int, sums map[row]int) {
	f.t.Helper()
	for queue := range queues {
		f.topic.Append(queue, event{Key: "end", At: 1_000_000})
	}
	elapse(20 * time.Second)
	var want []row
	for r, sum := range sums {
		want = append(want, row{r.key, r.start, sum})
	}
	f.wantTotals(sortRows(want)...)
}

// summingTwice has a second keyed stage, which passes each sum on as it is.
func (f *fixture) summingTwice(events pipelines.Stream[event], wire *fakes.Wire) {
	byKey := operators.KeyBy(sums(events), func(t total) string { return t.Key })
	again := operators.Fold(func(sum int, t total) (int, error) { return sum + t.Value, nil })
	pipelines.To(operators.Aggregate(byKey, "again", operators.Tumbling(10*time.Second), again), "out", f.totals.Via(wire))
}

func TestASavepointMovesAJobBetweenStoresAndShuffles(t *testing.T) {
	for _, from := range shuffles {
		for _, to := range shuffles {
			for _, killed := range []bool{false, true} {
				t.Run(fmt.Sprint(from, " to ", to, ", killed ", killed), func(t *testing.T) {
					inBubble(t, 3, func(t *testing.T, f *fixture) {
						sums := map[row]int{}
						f.config.Shuffle = from
						f.feedSpan(3, 0, 25, sums)
						first := f.start(f.summingTwice)
						elapse(5 * time.Second)
						f.feedSpan(3, 25, 45, sums)
						elapse(time.Second)
						if killed {
							first.crash()
						} else {
							f.feedSpan(3, 45, 55, sums)
							elapse(time.Millisecond)
							testkit.Must(t, first.run.Stop())
						}
						saved, err := f.build(f.summingTwice).Savepoint(t.Context())
						testkit.Must(t, err)

						f.config.Store, f.config.Shuffle = memory.New(), to
						testkit.Must(t, f.build(f.summingTwice).Restore(t.Context(), saved, pipelines.RestoreOptions{}))
						f.feedSpan(3, 55, 70, sums)
						for range 3 {
							f.start(f.summingTwice)
						}
						f.closeWindows(3, sums)
					})
				})
			}
		}
	}
}

// summingWithTimers gives the rows of summing, through state and timers of its own.
func (f *fixture) summingWithTimers(events pipelines.Stream[event], wire *fakes.Wire) {
	const window = 10 * time.Second
	open := operators.NewMap[int64, int]("open")
	pipelines.To(operators.Process(operators.KeyBy(events, keyOf), "sum", operators.Handler[string, event, total]{
		State: []operators.State{open},
		OnRecord: func(c *operators.Context[string, total], e event) error {
			end := c.Time().Truncate(window).Add(window)
			sum, _ := open.Get(c, end.UnixMilli())
			open.Set(c, end.UnixMilli(), sum+e.N)
			c.SetTimer(end)
			return nil
		},
		OnTimer: func(c *operators.Context[string, total]) error {
			sum, _ := open.Get(c, c.Time().UnixMilli())
			c.Emit(total{Key: c.Key(), Start: c.Time().Add(-window), Value: sum})
			return nil
		},
	}), "out", f.totals.Via(wire))
}

func TestASavepointKeepsTimersWithEitherDelivery(t *testing.T) {
	for _, delivery := range []pipelines.Delivery{pipelines.ExactlyOnce, pipelines.AtLeastOnce} {
		t.Run(string(delivery), func(t *testing.T) {
			withEachShuffle(t, 2, func(t *testing.T, f *fixture) {
				sums := map[row]int{}
				f.config.Delivery = delivery
				f.feedSpan(2, 0, 25, sums)
				f.runFor(5*time.Second, f.summingWithTimers)
				saved, err := f.build(f.summingWithTimers).Savepoint(t.Context())
				testkit.Must(t, err)

				f.config.Store, f.config.Shuffle = memory.New(), shuffles[1-slices.Index(shuffles, f.config.Shuffle)]
				testkit.Must(t, f.build(f.summingWithTimers).Restore(t.Context(), saved, pipelines.RestoreOptions{}))
				f.start(f.summingWithTimers)
				f.closeWindows(2, sums)
			})
		})
	}
}

func TestAJobGoesOnAfterItsSavepointAndCanGoBackToIt(t *testing.T) {
	withEachShuffle(t, 2, func(t *testing.T, f *fixture) {
		sums := map[row]int{}
		f.feedSpan(2, 0, 5, sums)
		f.runFor(3*time.Second, f.summing)
		saved, err := f.build(f.summing).Savepoint(t.Context())
		testkit.Must(t, err)
		f.feedSpan(2, 5, 15, sums)
		w := f.start(f.summing)
		f.closeWindows(2, sums)

		restore := func(options pipelines.RestoreOptions) error {
			return f.build(f.summing).Restore(t.Context(), saved, options)
		}
		testkit.WantError(t, restore(pipelines.RestoreOptions{}), "already holds this job")
		testkit.WantError(t, restore(pipelines.RestoreOptions{Replace: true}), "has running workers")
		_, err = f.build(f.summing).Savepoint(t.Context())
		testkit.WantError(t, err, "stop them all first")
		testkit.Must(t, w.run.Stop())
		testkit.Must(t, restore(pipelines.RestoreOptions{Replace: true}))

		once := f.totals.Rows()
		f.runFor(20*time.Second, f.summing)
		f.wantTotals(rowsOf(append(once, once...))...)
		for task := range f.tasks() {
			if blobs, _ := f.session().Blobs(t.Context(), task); len(blobs) > 0 && (task == "all" || task[:6] == "split-") {
				t.Errorf("the replaced task %s still has blobs %v", task, blobs)
			}
		}
	})
}

func TestADamagedOrForeignSavepointIsRefused(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, f *fixture) {
		_, err := f.build(f.summing).Savepoint(t.Context())
		testkit.WantError(t, err, "holds no job")
		f.feedSpan(1, 0, 5, map[row]int{})
		f.runFor(3*time.Second, f.summing)
		saved, err := f.build(f.summing).Savepoint(t.Context())
		testkit.Must(t, err)

		f.config.Store = memory.New()
		for n := range saved {
			flipped := append([]byte{}, saved...)
			flipped[n] ^= 1
			for _, data := range [][]byte{saved[:n], flipped} {
				testkit.WantError(t, f.build(f.summing).Restore(t.Context(), data, pipelines.RestoreOptions{}), "not a savepoint")
			}
		}
		testkit.WantError(t, f.build(f.copying).Restore(t.Context(), saved, pipelines.RestoreOptions{}), `stateful stage "sum" is gone`)
		f.config.DropState = []string{"sum"}
		testkit.Must(t, f.build(f.copying).Restore(t.Context(), saved, pipelines.RestoreOptions{}))
		f.topic.Append(0, numbered(0, 2)...)
		f.runFor(3*time.Second, f.copying)
		f.wantNumbers(2)
	})
}

func TestAFinishedBackfillGoesLiveThroughASavepoint(t *testing.T) {
	withEachShuffle(t, 2, func(t *testing.T, f *fixture) {
		sums := map[row]int{}
		f.topic.Bounded = true
		f.feedSpan(2, 0, 20, sums)
		testkit.Must(t, f.start(f.summing).run.Wait())
		saved, err := f.build(f.summing).Savepoint(t.Context())
		testkit.Must(t, err)
		f.topic.Bounded = false
		testkit.Must(t, f.build(f.summing).Restore(t.Context(), saved, pipelines.RestoreOptions{Replace: true}))
		f.feedSpan(2, 20, 40, sums)
		f.start(f.summing)
		f.closeWindows(2, sums)
	})
}

func TestARestoreThatGainsAnEndReadsTheQueuesAddedSince(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, f *fixture) {
		f.topic.Append(0, numbered(0, 5)...)
		f.runFor(time.Second, f.copying)
		saved, err := f.build(f.copying).Savepoint(t.Context())
		testkit.Must(t, err)
		f.topic.AddQueue()
		f.topic.Append(1, numbered(5, 8)...)
		f.topic.Bounded = true
		testkit.Must(t, f.build(f.copying).Restore(t.Context(), saved, pipelines.RestoreOptions{Replace: true}))
		testkit.Must(t, f.start(f.copying).run.Wait())
		f.wantNumbers(8)
	})
}

func TestACommandGivesWayToAWorkerThatStartsMeanwhile(t *testing.T) {
	inBubble(t, 2, func(t *testing.T, f *fixture) {
		sums := map[row]int{}
		f.config.Shuffle = pipelines.ViaTopic
		f.feedSpan(2, 0, 15, sums)
		f.runLeavingUnread("sum", f.summing)
		saving := f.build(f.summing)
		command := testkit.Start(t, func(ctx context.Context) error {
			_, err := saving.Savepoint(ctx)
			return err
		})
		elapse(50 * time.Millisecond)
		f.start(f.summing)
		testkit.WantError(t, command.Wait(), "has running workers")
		f.closeWindows(2, sums)
	})
}
