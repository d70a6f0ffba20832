package pipelines_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/flow/shuffle"
	"github.com/sluice/sluice/internal/testing/fakes"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
)

func viaTopic(t *testing.T, queues int, test func(*testing.T, *fixture)) {
	inBubble(t, queues, func(t *testing.T, f *fixture) {
		f.config.Shuffle = pipelines.ViaTopic
		test(t, f)
	})
}

func (f *fixture) summingEachRecord(events pipelines.Stream[event], wire *fakes.Wire) {
	pipelines.To(sumsBy(events, operators.Fold(addEvent)), "out", f.totals.Via(wire))
}

// everyKey reaches every partition.
func everyKey(at int64, n int) (events []event, rows []row) {
	for key := range 200 {
		events, rows = append(events, event{fmt.Sprint(key), at, n}), append(rows, row{fmt.Sprint(key), at, n})
	}
	return events, sortRows(rows)
}

func TestAJobKeepsItsKindOfShuffle(t *testing.T) {
	viaTopic(t, 1, func(t *testing.T, f *fixture) {
		f.start(f.summing)
		elapse(time.Second)
		f.config.Shuffle = pipelines.InMemory
		testkit.WantError(t, f.start(f.summing).run.Wait(), "the shuffle was topic and is now memory")
	})
}

func TestWhatCannotGoThroughATopicIsRefused(t *testing.T) {
	type opaque struct{ Value any }
	p := pipelines.New(pipelines.Config{Name: "test", Shuffle: pipelines.ViaTopic})
	count := operators.Fold(func(n int, _ opaque) (int, error) { return n + 1, nil })
	keyed := operators.KeyBy(pipelines.From(p, "in", fakes.NewTopic[opaque](1)), func(opaque) int { return 0 })
	operators.Aggregate(keyed, "count", operators.Tumbling(time.Second), count)
	testkit.WantError(t, p.Validate(), "cannot be sent through a topic", "needs a RocketMQ source")

	viaTopic(t, 1, func(t *testing.T, f *fixture) {
		f.topic.Append(0, event{Key: "a"}, event{Key: strings.Repeat("x", 2<<20)}) // as the key and in the record
		err := f.start(f.summingEachRecord).run.Wait()
		wantRecordError(t, err, "sum", 1)
		testkit.WantError(t, err, "carries at most")
	})
}

func TestAnErrorBehindTheShuffleNamesTheOriginalRecord(t *testing.T) {
	viaTopic(t, 1, func(t *testing.T, f *fixture) {
		f.topic.Bounded = true
		f.topic.Append(0, numbered(0, 10)...)
		wantRecordError(t, f.start(func(events pipelines.Stream[event], wire *fakes.Wire) {
			pipelines.To(sumsBy(events, operators.Fold(func(sum int, e event) (int, error) {
				if e.N == 7 {
					return 0, errBad
				}
				return sum + e.N, nil
			})), "out", f.totals.Via(wire))
		}).run.Wait(), "sum", 7)
		testkit.Must(t, f.start(f.summingEachRecord).run.Wait())
		f.wantTotals(row{"k", 0, 45})
	})
}

func TestAReaderStopsAtAGapOrAForeignMessage(t *testing.T) {
	for reason, message := range map[string]func(job string) []byte{
		"chunks 2 to 8 from task split-0 are missing": func(job string) []byte { return shuffle.Chunk{Job: job, Producer: "split-0", Sequence: 9}.Append(nil) },
		"not a whole shuffle chunk":                   func(string) []byte { return []byte("{}") },
		"format version 2":                            func(string) []byte { return []byte("SLSH\x02") },
	} {
		viaTopic(t, 1, func(t *testing.T, f *fixture) {
			f.topic.Append(0, event{Key: "a"})
			w := f.start(f.summing)
			elapse(3 * time.Second)
			f.topic.Shuffle("sum").Append(3, shuffle.Chunk{Job: "an earlier job", Producer: "split-0", Sequence: 9}.Append(nil))
			elapse(3 * time.Second)
			testkit.Must(t, w.Health().Err)

			record, err := f.session().Job(t.Context())
			testkit.Must(t, err)
			f.topic.Shuffle("sum").Append(3, message(strings.Split(string(record.Data), `"`)[3]))
			testkit.WantError(t, w.run.Wait(), `stage "sum": queue 3, offset 2`, reason)
		})
	}
}

func TestAQueueFoundLaterHoldsShuffledWindowsOpen(t *testing.T) {
	viaTopic(t, 1, func(_ *testing.T, f *fixture) {
		f.start(f.summing)
		elapse(time.Second)
		f.topic.AddQueue()
		f.topic.Append(1, event{"a", 0, 1}, event{"a", 20_000, 0})
		f.topic.SetOutage(1, errors.New("away"))
		elapse(6 * time.Second)
		f.topic.Append(0, event{"a", 0, 2}, event{"a", 20_000, 0})
		elapse(time.Minute)
		f.topic.SetOutage(1, nil)
		elapse(4 * time.Second)
		f.wantTotals(row{"a", 0, 3})
	})
}

func TestRetiringABrokerLetsTheJobGoOn(t *testing.T) {
	withEachShuffle(t, 2, func(t *testing.T, f *fixture) {
		before, first := everyKey(0, 1)
		during, second := everyKey(10_000, 2)
		f.topic.Append(1, before...)
		w, operator := f.start(f.summing), f.build(f.summing)
		elapse(5 * time.Second)
		_, err := operator.Retire(t.Context(), "odd")
		testkit.WantError(t, err, "stop the broker first")

		f.topic.LoseBroker("odd")
		f.topic.Append(0, append(during, event{"z", 60_000, 0})...)
		losses, err := operator.PlanRetirement(t.Context(), "odd")
		if err != nil || losses[0].Queue != "queue 1" || !strings.Contains(losses[0].Effect, "from offset 200 on") {
			t.Fatalf("got %v, %v, want the loss of queue 1 from offset 200", losses, err)
		}
		elapse(time.Minute)
		f.wantTotals()
		testkit.WantError(t, w.Health().Err, "the broker is gone")

		for range 2 { // the second time changes nothing
			_, err = operator.Retire(t.Context(), "odd")
			testkit.Must(t, err)
			elapse(5 * time.Second)
			f.wantTotals(slices.Concat(first, second)...)
			testkit.Must(t, w.Health().Err)
		}
		_, err = operator.Retire(t.Context(), "typo")
		testkit.WantError(t, err, "check the name")
		f.topic.LoseBroker("even")
		_, err = operator.Retire(t.Context(), "even")
		testkit.WantError(t, err, "no queue")
	})
}

func TestABoundedJobEndsAlthoughAProducersLastChunkWasLost(t *testing.T) {
	viaTopic(t, 1, func(t *testing.T, f *fixture) {
		events, rows := everyKey(0, 1)
		f.topic.Bounded = true
		f.topic.Append(0, events...)
		f.topic.Shuffle("sum").SetOutage(1, errors.New("unread"))
		w, operator := f.start(f.summing), f.build(f.summing)
		elapse(5 * time.Second)
		f.topic.LoseBroker("odd")
		losses, err := operator.Retire(t.Context(), "odd")
		if err != nil || !strings.HasPrefix(losses[0].Effect, "up to 1 chunks") || !strings.HasPrefix(losses[1].Effect, "up to 0 chunks") {
			t.Fatalf("got %v, %v, want one chunk lost in the first partition and none in the second", losses, err)
		}
		testkit.Must(t, w.run.Wait())
		got := rowsOf(f.totals.Rows())
		if len(got) < len(rows)*3/4 || len(got) == len(rows) || slices.ContainsFunc(got, func(r row) bool { return !slices.Contains(rows, r) }) {
			t.Errorf("got %v, want all but one partition's rows", got)
		}
	})
}

func TestATotalLargerThanAChunkIsSentInParts(t *testing.T) {
	withEachShuffle(t, 1, func(t *testing.T, f *fixture) {
		f.topic.Bounded = true
		f.topic.Append(0, numbered(0, 5000)...)
		w := f.start(func(events pipelines.Stream[event], wire *fakes.Wire) {
			long := operators.CountDistinct(func(e event) string { return fmt.Sprintf("%1000d", e.N) })
			pipelines.To(sumsBy(events, operators.Several(operators.Into(long, func(sum *int, n int64) { *sum = int(n) }))), "out", f.totals.Via(wire))
		})
		testkit.Must(t, w.run.Wait())
		f.wantTotals(row{"k", 0, 5000})
	})
}

func TestTotalsThatCannotBeMergedAreNeverSkipped(t *testing.T) {
	inBubble(t, 2, func(t *testing.T, f *fixture) {
		f.topic.Bounded, f.config.Shuffle, f.config.SkipBadRecords = true, pipelines.ViaTopic, true
		f.topic.Append(0, event{"a", 0, math.MaxInt})
		f.topic.Append(1, event{"a", 0, 1})
		w := f.start(func(events pipelines.Stream[event], wire *fakes.Wire) {
			pipelines.To(sumsBy(events, operators.Sum(func(e event) int { return e.N })), "out", f.totals.Via(wire))
		})
		testkit.WantError(t, w.run.Wait(), `stage "sum"`, "does not fit")
	})
}
