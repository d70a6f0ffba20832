package pipelines_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/pipelines"
)

// partitions counts the tasks that workers own besides that of the source's one queue, and those workers.
func (f *fixture) partitions() (tasks, workers int) {
	owners := map[string]bool{}
	for name, task := range f.tasks() {
		if task.Owner != "" && !strings.HasSuffix(name, "split-0") {
			tasks, owners[task.Owner] = tasks+1, true
		}
	}
	return tasks, len(owners)
}

type renewalCounter struct {
	checkpoint.Store
	count *atomic.Int64
}

func (c renewalCounter) Open(ctx context.Context, job checkpoint.Job) (checkpoint.Session, error) {
	session, err := c.Store.Open(ctx, job)
	return countedRenewals{session, c.count}, err
}

type countedRenewals struct {
	checkpoint.Session
	count *atomic.Int64
}

func (c countedRenewals) Renew(ctx context.Context, member checkpoint.Member) (checkpoint.View, error) {
	c.count.Add(1)
	return c.Session.Renew(ctx, member)
}

func TestAKeyedStageSpreadsOver128Workers(t *testing.T) {
	viaTopic(t, 1, func(t *testing.T, f *fixture) {
		renewals := new(atomic.Int64)
		f.config.ShufflePartitions, f.config.Store = 128, renewalCounter{f.config.Store, renewals}
		var events []event
		var want []row
		for key := range 2000 { // which reach every key group
			events, want = append(events, event{fmt.Sprint(key), 0, 1}), append(want, row{fmt.Sprint(key), 0, 2})
		}
		f.topic.Append(0, events...)
		var workers []*worker
		for range 128 {
			workers = append(workers, f.start(f.summing))
		}
		testkit.Await(t, "each worker has a partition", func() bool {
			tasks, owners := f.partitions()
			return tasks == 128 && owners == 128
		})
		elapse(2 * time.Second)
		renewals.Store(0)
		elapse(2 * time.Second)
		if got := renewals.Load(); got > 3*128 {
			t.Errorf("the workers renewed %d times in 2 s, want about once a second each", got)
		}
		for _, w := range workers[:100] {
			w.crash()
		}
		f.topic.Append(0, append(events, event{"z", 60_000, 0})...)
		testkit.Await(t, "the window closes", func() bool { return len(f.totals.Rows()) >= len(want) })
		f.wantTotals(sortRows(want)...)
	})
}

func TestAnotherNumberOfPartitionsTakesASavepoint(t *testing.T) {
	viaTopic(t, 1, func(t *testing.T, f *fixture) {
		events, _ := everyKey(0, 1)
		f.topic.Append(0, events...)
		f.runFor(2*time.Second, f.summing)
		f.config.ShufflePartitions = 16
		f.runFor(time.Second, f.summing)

		had := 16
		for _, step := range []struct{ asked, gets int }{{128, 128}, {7, 7}, {0, 16}, {1, 1}} {
			f.config.ShufflePartitions = step.asked
			change := fmt.Sprintf("the number of shuffle partitions was %d and is now %d", had, step.gets)
			testkit.WantError(t, f.start(f.summing).run.Wait(), change, "take a savepoint")
			testkit.WantError(t, f.start(f.summingTwice).run.Wait(), change) // an upgrade does not let it in
			point, err := f.build(f.summing).Savepoint(t.Context())
			testkit.Must(t, err)
			testkit.Must(t, f.build(f.summing).Restore(t.Context(), point, pipelines.RestoreOptions{Replace: true}))
			f.topic.Append(0, events...)
			w := f.start(f.summing)
			elapse(3 * time.Second)
			if had, _ = f.partitions(); had != step.gets {
				t.Fatalf("the job has %d partitions, want %d", had, step.gets)
			}
			testkit.Must(t, w.run.Stop())
		}
		f.topic.Append(0, event{"z", 60_000, 0})
		f.runFor(3*time.Second, f.summing)
		_, want := everyKey(0, 5)
		f.wantTotals(want...)
	})
}

func TestRetiringABrokerMovesHalfOf128Partitions(t *testing.T) {
	viaTopic(t, 1, func(t *testing.T, f *fixture) {
		f.config.ShufflePartitions = 128
		before, first := everyKey(0, 1)
		after, second := everyKey(10_000, 2)
		f.topic.Append(0, before...)
		f.start(f.summing)
		elapse(3 * time.Second)
		f.topic.LoseBroker("odd")
		losses, err := f.build(f.summing).Retire(t.Context(), "odd")
		if err != nil || len(losses) != 64 {
			t.Fatalf("got %d losses and %v, want 64", len(losses), err)
		}
		f.topic.Append(0, append(after, event{"z", 60_000, 0})...)
		elapse(5 * time.Second)
		f.wantTotals(slices.Concat(first, second)...)
	})
}

func TestTheNumberOfPartitionsIsBounded(t *testing.T) {
	for _, n := range []int{-1, 129} {
		testkit.WantError(t, pipelines.New(pipelines.Config{Name: "test", ShufflePartitions: n}).Validate(), "from 1 to 128")
	}
}
