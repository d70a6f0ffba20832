package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/benchmarks/internal/generated"
	"github.com/sluice/sluice/benchmarks/internal/nexmark"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/source"
)

// query is timed from before the job starts until after its last checkpoint.
func query(name string) func(context.Context, string) error {
	return func(ctx context.Context, folder string) error {
		var m meter
		m.begin()
		answer, err := nexmark.Run(ctx, localConfig(folder), name, int64(*count))
		if err != nil {
			return err
		}
		fmt.Println(answer)
		return m.report()
	}
}

// manyKeys counts records that are scattered over the keys, all in one window.
func manyKeys(ctx context.Context, folder string) error {
	const queues, stride = 8, 7_368_787 // a prime
	numbers := generated.Source[int64]{Queues: queues, Length: int64(*count) / queues, Fill: func(_ context.Context, queue int, batch *source.Batch[int64]) error {
		for range 1024 {
			generated.Add(batch, batch.Next*queues+int64(queue))
		}
		return nil
	}}
	var (
		m             meter
		rows, counted atomic.Int64
	)
	p := pipelines.New(localConfig(folder))
	byKey := operators.KeyBy(pipelines.From(p, "numbers", numbers), func(n int64) int64 { return n * stride % *keys })
	discard(operators.Aggregate(byKey, "count", operators.Tumbling(time.Hour), operators.Count[int64]()), func(w operators.Windowed[int64, int64]) {
		rows.Add(1)
		counted.Add(w.Value)
	})
	m.begin()
	if err := p.Run(ctx); err != nil {
		return err
	}
	if rows.Load() != *keys || counted.Load() != int64(*count) {
		return fmt.Errorf("counted %d records of %d keys, want %d of %d", counted.Load(), rows.Load(), *count, *keys)
	}
	return m.report()
}
