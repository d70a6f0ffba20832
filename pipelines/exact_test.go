package pipelines_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/internal/testing/bubble"
	"github.com/sluice/sluice/internal/testing/fakes"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
)

// randomQueues makes input that is skewed and out of order, with late records and empty queues.
func randomQueues(random *rand.Rand, n int) [][]event {
	queues := make([][]event, n)
	keys, padding := 1+random.IntN(300), strings.Repeat("-", random.IntN(2)*300) // long keys force blobs
	for q := range queues {
		at, step := int64(random.IntN(60_000))-30_000, 1+random.IntN(600)
		for range random.IntN(4) * random.IntN(250) {
			at += int64(random.IntN(step))
			disorder := int64(random.IntN(1500))
			if random.IntN(20) == 0 {
				disorder *= 20
			}
			queues[q] = append(queues[q], event{Key: fmt.Sprint(random.IntN(1+random.IntN(keys)), padding), At: at - disorder, N: 1 + random.IntN(99)})
		}
	}
	return queues
}

func floor(at, size int64) int64 { return int64(math.Floor(float64(at)/float64(size))) * size }

// model is the two-stage job as a batch program.
func model(queues [][]event) (first, second []row) {
	type cell struct {
		key   string
		start int64
	}
	small, large := map[cell]int{}, map[cell]int{}
	for _, queue := range queues {
		watermark := int64(math.MinInt64)
		for _, e := range queue {
			if start := floor(e.At, 10_000); e.N%7 != 0 && start+10_000 > watermark {
				small[cell{e.Key, start}] += e.N
				large[cell{e.Key[:1], floor(start, 30_000)}] += e.N
			}
			watermark = max(watermark, e.At-1000)
		}
	}
	for c, sum := range small {
		first = append(first, row{c.key, c.start, sum})
	}
	for c, sum := range large {
		second = append(second, row{c.key, c.start, sum})
	}
	return sortRows(first), sortRows(second)
}

// A trial is a random input for a job of two keyed stages and a stateless branch, and its right answer.
type trial struct {
	*fixture
	random  *rand.Rand
	queues  [][]event
	add     operators.Aggregator[event, int]
	rollups fakes.Table[total]
}

func trials(t *testing.T, seeds uint64, shuffle pipelines.Shuffle, run func(*testing.T, *trial)) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for seed := range testkit.Size((seeds+3)/4, seeds) {
		t.Run(fmt.Sprint(shuffle, " seed ", seed), func(t *testing.T) {
			tr := &trial{random: rand.New(rand.NewPCG(seed, 0)), add: mergingSum}
			tr.queues = randomQueues(tr.random, 1+tr.random.IntN(5))
			if seed%2 == 0 {
				tr.add = operators.Fold(addEvent)
			}
			inBubble(t, len(tr.queues), func(t *testing.T, f *fixture) {
				tr.fixture, f.config.Shuffle = f, shuffle
				paces := make([]time.Duration, len(tr.queues))
				f.config.DropLateRecords = true
				f.topic.Bounded, f.topic.BatchSize = true, 1<<tr.random.IntN(8)
				for q, events := range tr.queues {
					f.topic.Append(q, events...)
					paces[q] = time.Duration(f.topic.BatchSize*(1+tr.random.IntN(30))) * time.Millisecond
				}
				f.topic.Pace = func(q int) time.Duration { return paces[q] }
				run(t, tr)
				tr.check()
			})
		})
	}
}

func (tr *trial) stages(events pipelines.Stream[event], wire *fakes.Wire) {
	tr.copying(events, wire)
	totals := sumsBy(operators.Filter(events, "some", func(e event) (bool, error) { return e.N%7 != 0, nil }), tr.add)
	pipelines.To(totals, "totals", tr.totals.Via(wire))
	byDigit := operators.KeyBy(totals, func(t total) string { return t.Key[:1] })
	add := operators.Fold(func(sum int, t total) (int, error) { return sum + t.Value, nil })
	pipelines.To(operators.Aggregate(byDigit, "rollup", operators.Tumbling(30*time.Second), add), "rollups", tr.rollups.Via(wire))
}

func (tr *trial) check() {
	t := tr.t
	first, second := model(tr.queues)
	tr.wantTotals(first...)
	if got := rowsOf(tr.rollups.Rows()); !slices.Equal(got, second) {
		t.Errorf("got rollups %v, want %v", got, second)
	}
	if got, want := len(tr.events.Rows()), len(slices.Concat(tr.queues...)); got != want {
		t.Errorf("got %d copies, want %d", got, want)
	}
	view, err := tr.session().Renew(t.Context(), checkpoint.Member{ID: "test", Token: "test", TTL: time.Second})
	testkit.Must(t, err)
	for task := range view.Tasks {
		if blobs, err := tr.session().Blobs(t.Context(), task); err != nil || len(blobs) > 0 {
			t.Errorf("the finished task %s left blobs %v, %v", task, blobs, err)
		}
	}
}

func TestResultsAreTheSameThroughAnyCrash(t *testing.T) {
	crashing := func(steps int) func(*testing.T, *trial) {
		return func(t *testing.T, tr *trial) {
			for crashes, finished := 0, false; !finished; crashes++ {
				bubble.SetCores(1 + tr.random.IntN(4)) // which changes the number of partitions
				w := tr.build(tr.stages)
				w.wire.CutAfter(1 + tr.random.IntN(steps+steps*crashes/10))
				w.run = testkit.Start(t, w.Run)
				testkit.Await(t, "the worker ends or crashes", func() bool { return w.run.Ended() || w.wire.IsCut() })
				finished = !w.wire.IsCut()
				if finished {
					testkit.Must(t, w.run.Wait())
				}
				_ = w.run.Stop()
			}
		}
	}
	trials(t, 40, pipelines.InMemory, crashing(60))
	trials(t, 8, pipelines.ViaTopic, crashing(2000))
}

func TestResultsAreTheSameWhileWorkersComeGoAndFreeze(t *testing.T) {
	churning := func(t *testing.T, tr *trial) {
		var live, frozen []*worker
		for range 12 {
			if len(live) == 0 || tr.random.IntN(2) == 0 {
				live = append(live, tr.start(tr.stages))
			} else {
				i := tr.random.IntN(len(live))
				switch w := live[i]; tr.random.IntN(3) {
				case 0:
					w.crash()
				case 1:
					testkit.Must(t, w.run.Stop())
				default:
					w.wire.Freeze()
					frozen = append(frozen, w)
				}
				live = slices.Delete(live, i, i+1)
			}
			elapse(time.Duration(tr.random.IntN(4000)) * time.Millisecond)
			if len(frozen) > 0 && tr.random.IntN(3) == 0 {
				frozen[0].wire.Mend()
				live, frozen = append(live, frozen[0]), frozen[1:]
			}
		}
		for _, w := range frozen {
			w.wire.Mend()
		}
		for _, w := range slices.Concat(live, frozen, []*worker{tr.start(tr.stages)}) {
			testkit.Must(t, w.run.Wait())
		}
	}
	trials(t, 10, pipelines.InMemory, churning)
	trials(t, 10, pipelines.ViaTopic, churning)
}

func TestALostReplyIsRetriedUnchanged(t *testing.T) {
	for step := 1; step < 40; step++ {
		inBubble(t, 2, func(t *testing.T, f *fixture) {
			f.topic.Bounded, f.topic.Pace = true, func(int) time.Duration { return 300 * time.Millisecond }
			f.topic.Append(0, numbered(0, 1000)...)
			f.topic.Append(1, numbered(1000, 1500)...)
			w := f.build(f.copying)
			w.wire.CutAfter(step)
			w.run = testkit.Start(t, w.Run)
			testkit.Await(t, "a call fails", w.wire.IsCut)
			w.wire.Mend()
			testkit.Must(t, w.run.Wait())
			f.wantNumbers(1500)
		})
	}
}

func TestRecordsOfAQueueStayInOrder(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, f *fixture) {
		f.topic.Bounded = true
		f.topic.Append(0, event{N: 0}, event{N: 1}, event{N: 2})
		const each = 3000 // several batches from one record
		testkit.Must(t, f.start(func(events pipelines.Stream[event], wire *fakes.Wire) {
			f.copying(operators.FlatMap(events, "expand", func(e event, emit func(event)) error {
				for _, made := range numbered(e.N*each, (e.N+1)*each) {
					emit(made)
				}
				return nil
			}), wire)
		}).run.Wait())
		if !slices.Equal(f.events.Rows(), numbered(0, 3*each)) {
			t.Error("the records are out of order, or some are missing")
		}
	})
}
