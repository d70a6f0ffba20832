package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/sluice/sluice/benchmarks/internal/generated"
	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/source"
)

const (
	stateKeys     = 5_000_000
	stateInterval = 500 * time.Millisecond
	// changeRounds is enough for the log to double, after which checkpoints also rewrite old parts of it.
	changeRounds = 240
	changes      = changeRounds * stateKeys / 100
	changeEvery  = stateInterval * 100 / stateKeys
	stateLasts   = time.Hour
)

type change struct {
	Key string
	At  int64
	// Due is when the record could first have been read, if its delay is measured.
	Due time.Time
}

// A stateRun fills a stage with keys, changes 1% of them in each checkpoint interval, and then lets
// event time pass them all. Its one queue takes the measurements between those phases.
type stateRun struct {
	store *meteredStore
	began time.Time // the changes

	// delays holds, for each interval, the longest that a record waited to reach the stage's function.
	delays                [changeRounds + 1]time.Duration
	pauses                []time.Duration
	written               []float64
	fullStore, emptyStore int
	fullHeap, emptyHeap   uint64
	seen                  int64
}

func largeState(ctx context.Context) error {
	config := freshConfig("state")
	r := &stateRun{store: &meteredStore{Store: config.Store}}
	config.Store, config.Interval = r.store, stateInterval
	p := pipelines.New(config)
	r.store.job = p
	all := pipelines.From(p, "changes", generated.Source[change]{Queues: 1, Length: stateKeys + changes + 2, Fill: r.fill},
		pipelines.EventTime(func(c change) (time.Time, error) { return time.UnixMilli(c.At), nil }, 0))
	r.wire(operators.KeyBy(all, func(c change) string { return c.Key }))
	if err := p.Run(ctx); err != nil {
		return err
	}
	if r.seen != stateKeys+changes+2 {
		return fmt.Errorf("the state accounts for %d records, want %d", r.seen, stateKeys+changes+2)
	}
	delays, written, full := slices.Sorted(slices.Values(r.delays[:changeRounds])), slices.Sorted(slices.Values(r.written)), float64(r.fullStore)/100
	slices.Sort(r.pauses)
	fmt.Printf("pause_ms=%.1f pause_worst_ms=%.1f ", r.pauses[len(r.pauses)/2].Seconds()*1e3, r.pauses[len(r.pauses)-1].Seconds()*1e3)
	fmt.Printf("delay_ms=%.1f delay_worst_ms=%.1f written_early=%.2f written_late=%.2f written_most=%.2f store_mb=%.1f store_after_kb=%.1f heap_mb=%d heap_after_mb=%d\n",
		delays[len(delays)/2].Seconds()*1e3, delays[len(delays)-1].Seconds()*1e3,
		mean(r.written[:len(written)/4])/full, mean(r.written[len(written)*3/4:])/full, written[len(written)-1]/full,
		float64(r.fullStore)/(1<<20), float64(r.emptyStore)/(1<<10), r.fullHeap>>20, r.emptyHeap>>20)
	return nil
}

func mean(values []float64) (mean float64) {
	for _, value := range values {
		mean += value / float64(len(values))
	}
	return mean
}

func (r *stateRun) wire(keyed operators.Keyed[string, change]) {
	if *windowed {
		add := operators.Fold(func(n int64, c change) (int64, error) { return r.touch(c, n), nil })
		discard(operators.Aggregate(keyed, "state", operators.Tumbling(stateLasts), add), func(w operators.Windowed[string, int64]) { r.seen += w.Value })
		return
	}
	total := operators.NewValue[int64]("total").Expiring(stateLasts)
	discard(operators.Process(keyed, "state", operators.Handler[string, change, int64]{
		State: []operators.State{total},
		OnRecord: func(c *operators.Context[string, int64], record change) error {
			n, _ := total.Get(c)
			total.Set(c, r.touch(record, n))
			c.Emit(1)
			return nil
		},
	}), func(n int64) { r.seen += n })
}

func (r *stateRun) touch(c change, n int64) int64 {
	if !c.Due.IsZero() {
		worst := &r.delays[c.Due.Sub(r.began)/stateInterval]
		*worst = max(*worst, time.Since(c.Due))
	}
	return n + 1
}

func keyName(n int64) string { return "user-" + strconv.FormatInt(1_000_000_000+n%stateKeys, 10) }

func (r *stateRun) fill(ctx context.Context, _ int, batch *source.Batch[change]) (err error) {
	switch n := batch.Next - stateKeys; {
	case n < 0:
		for range min(-n, 1000) {
			generated.Add(batch, change{Key: keyName(batch.Next), At: 1})
		}
	case n < changes:
		if r.began.IsZero() {
			r.fullStore, r.fullHeap, err = r.measure(ctx)
			r.store.take()
			r.began = time.Now()
		}
		r.addDue(batch)
		if len(batch.Values) == 0 {
			time.Sleep(time.Millisecond)
		}
	case n == changes:
		r.written, r.pauses = r.store.take()
		generated.Add(batch, change{Key: "later", At: 2 * stateLasts.Milliseconds()})
	default:
		r.emptyStore, r.emptyHeap, err = r.measure(ctx)
		generated.Add(batch, change{Key: "later", At: 2 * stateLasts.Milliseconds()})
	}
	return err
}

func (r *stateRun) addDue(batch *source.Batch[change]) {
	for now := time.Now(); batch.Next < stateKeys+changes && len(batch.Values) < 1000; {
		n := batch.Next - stateKeys
		due := r.began.Add(time.Duration(n) * changeEvery)
		if due.After(now) {
			return
		}
		// The stride is a prime, so the changes are all over memory and visit every key in turn.
		generated.Add(batch, change{Key: keyName(n * 2_654_435_761), At: 1, Due: due})
	}
}

// measure waits until a checkpoint holds all that has been read.
func (r *stateRun) measure(ctx context.Context) (stored int, heap uint64, err error) {
	if err := backoff.Sleep(ctx, 10*time.Second); err != nil {
		return 0, 0, err
	}
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	stored, err = r.store.size(ctx)
	return stored, memory.HeapAlloc, errors.Join(err, saveHeap())
}
