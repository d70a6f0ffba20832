package pipelines_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testing/fakes"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink"
)

func TestAStandbyTakesOverFromAFrozenWorker(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, f *fixture) {
		first := f.start(f.summing)
		f.topic.Append(0, event{"a", 0, 1})
		elapse(2 * time.Second)
		second := f.start(f.summing)
		elapse(time.Minute)
		if phase := second.Health().Phase; phase != pipelines.Standby || !f.log.Has("shuffle: topic") {
			t.Fatalf("the second worker is %s, want a standby that says how to scale out", phase)
		}
		first.wire.Freeze()
		f.topic.Append(0, event{"a", 1, 2}, event{"a", 20_000, 4})
		elapse(7 * time.Second)
		f.wantTotals(row{"a", 0, 3})
		first.wire.Mend()
		f.topic.Append(0, event{"a", 40_000, 0})
		elapse(5 * time.Second)
		f.wantTotals(row{"a", 0, 3}, row{"a", 20_000, 4})
		if phase := first.Health().Phase; phase != pipelines.Standby {
			t.Errorf("the woken worker is %s, want standby", phase)
		}
		testkit.Must(t, first.run.Stop())
	})
}

func labels(w *worker) (all []string) {
	for _, queue := range w.Health().Queues {
		all = append(all, queue.Queue)
	}
	return all
}

func TestQueuesAreSharedEvenlyAndARegainedOneResumesFromTheStore(t *testing.T) {
	inBubble(t, 8, func(t *testing.T, f *fixture) {
		sent := 0
		step := func(workers []*worker, want ...int) {
			t.Helper()
			for q := range 8 {
				f.topic.Append(q, numbered(sent, sent+125)...)
				sent += 125
			}
			elapse(time.Second) // which is all that a join or a clean stop may take
			var got []int
			for _, w := range workers {
				got = append(got, len(labels(w)))
			}
			slices.Sort(got)
			if !slices.Equal(got, want) {
				t.Fatalf("the workers hold %v queues, want %v", got, want)
			}
		}
		a := f.start(f.copying)
		step([]*worker{a}, 8)
		b := f.start(f.copying)
		step([]*worker{a, b}, 4, 4)
		held := labels(a)
		c := f.start(f.copying)
		step([]*worker{a, b, c}, 2, 3, 3)
		for _, label := range labels(a) {
			if !slices.Contains(held, label) {
				t.Errorf("%s moved for no reason", label)
			}
		}
		testkit.Must(t, b.run.Stop())
		step([]*worker{a, c}, 4, 4)
		c.crash()
		elapse(5 * time.Second)
		step([]*worker{a}, 8)
		testkit.Must(t, a.run.Stop())
		f.wantNumbers(sent)
	})
}

func TestASlowStageDelaysNeitherCheckpointsNorAStop(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, f *fixture) {
		f.config.Interval, f.topic.BatchSize = time.Hour, 1000
		f.topic.Append(0, numbered(0, 1000)...)
		w := f.start(func(events pipelines.Stream[event], wire *fakes.Wire) {
			f.copying(operators.Map(events, "slow", func(e event) (event, error) {
				<-time.After(100 * time.Millisecond)
				return e, nil
			}), wire)
		})
		elapse(2050 * time.Millisecond)
		testkit.Must(t, w.run.Stop())
		f.wantNumbers(21)
	})
}

func TestAHandOverThatCannotFinishIsGivenUp(t *testing.T) {
	inBubble(t, 2, func(t *testing.T, f *fixture) {
		f.topic.Append(0, numbered(0, 5)...)
		f.topic.Append(1, numbered(5, 9)...)
		sinkWire := new(fakes.Wire)
		sinkWire.Cut()
		f.start(func(events pipelines.Stream[event], _ *fakes.Wire) { f.copying(events, sinkWire) })
		elapse(2 * time.Second)
		second := f.start(f.copying)
		elapse(30 * time.Second)
		if got := labels(second); len(got) != 1 || len(f.events.Rows()) != 4 {
			t.Errorf("the second worker holds %v and wrote %v, want queue 1 and its output", got, f.events.Rows())
		}
		sinkWire.Mend()
		elapse(5 * time.Second)
		f.wantNumbers(9)
	})
}

type unopenable struct{ sink.Sink[event] }

func (unopenable) Open(context.Context, sink.Task, []byte) (sink.Writer, error) {
	return nil, errors.New("the disk is away")
}

func TestHandingOverAFailingTaskDoesNotStopTheWorker(t *testing.T) {
	inBubble(t, 2, func(t *testing.T, f *fixture) {
		failing := f.start(func(events pipelines.Stream[event], wire *fakes.Wire) {
			pipelines.To(events, "out", unopenable{f.events.Via(wire)})
		})
		elapse(10 * time.Second)
		healthy := f.start(f.copying)
		elapse(10 * time.Second)
		if failing.run.Ended() {
			t.Fatalf("the worker stopped with: %v", failing.run.Wait())
		}
		if got := labels(healthy); len(got) != 1 {
			t.Errorf("the second worker reads %v, want one queue", got)
		}
	})
}

func TestNoTaskMovesAfterAnOutageOfTheStore(t *testing.T) {
	inBubble(t, 4, func(t *testing.T, f *fixture) {
		first, second := f.start(f.copying), f.start(f.copying)
		elapse(3 * time.Second)
		first.wire.Cut()
		second.wire.Cut()
		elapse(8 * time.Second)
		first.wire.Mend()
		elapse(time.Second)
		if held := labels(first); len(held) != 2 {
			t.Errorf("the first worker back holds %v, want only its own two", held)
		}
		elapse(5 * time.Second)
		if held := labels(first); len(held) != 4 {
			t.Errorf("it holds %v, want all once the other has stayed away for a lease", held)
		}
		second.wire.Mend()
	})
}

func TestANewcomerWhoseSinksLeadElsewhereIsRefused(t *testing.T) {
	inBubble(t, 4, func(t *testing.T, f *fixture) {
		other := fakes.Table[event]{Name: "other"}
		elsewhere := func(events pipelines.Stream[event], wire *fakes.Wire) { pipelines.To(events, "out", other.Via(wire)) }
		first := f.start(f.copying)
		elapse(time.Second)
		newcomer := f.start(elsewhere)
		elapse(2 * time.Second)
		for queue := range 4 {
			f.topic.Append(queue, numbered(queue, queue+1)...)
		}
		testkit.WantError(t, newcomer.run.Wait(), "sinks that lead elsewhere", "its own name and group")
		f.wantNumbers(4)

		// A sink may be added one worker at a time, and the same file may follow a worker that was killed.
		more := f.start(func(events pipelines.Stream[event], wire *fakes.Wire) {
			f.copying(events, wire)
			pipelines.To(events, "more", other.Via(wire))
		})
		elapse(10 * time.Second)
		testkit.Must(t, more.run.Stop())
		elapse(2 * time.Second)
		first.crash()
		successor := f.start(elsewhere)
		elapse(15 * time.Second)
		f.topic.Append(0, numbered(4, 5)...)
		elapse(2 * time.Second)
		testkit.Must(t, successor.run.Stop())
		if got := other.Rows(); len(got) != 1 || got[0].N != 4 {
			t.Errorf("the other table has %v", got)
		}
	})
}
