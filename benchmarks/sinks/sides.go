package main

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/benchmarks/internal/generated"
	"github.com/sluice/sluice/checkpoint/file"
	"github.com/sluice/sluice/internal/cli/orders"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/source"
)

// lanes is how many queues feed the job, and how many goroutines a plain loop has.
const lanes = 8

// runJob feeds a sink from a job with the default settings, and its checkpoints in a local file. It is
// timed from the first order until the job has ended.
func runJob(ctx context.Context, count int, to sink.Sink[orders.Order]) (time.Duration, error) {
	folder, err := os.MkdirTemp("", "sluice-bench-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(folder)
	began, length := sync.OnceValue(time.Now), int64(count/lanes)
	from := generated.Source[orders.Order]{Queues: lanes, Length: length, Fill: func(_ context.Context, lane int, batch *source.Batch[orders.Order]) error {
		began()
		for batch.Next < length && len(batch.Values) < 1024 {
			generated.Add(batch, orders.Nth(int(batch.Next)*lanes+lane))
		}
		return nil
	}}
	log := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	p := pipelines.New(pipelines.Config{Name: "sinks", Store: file.New(filepath.Join(folder, "state.db")), Logger: log})
	pipelines.To(pipelines.From(p, "orders", from), "out", to)
	err = p.Run(ctx)
	return time.Since(began()), err
}

// runLoop gives the same orders to a plain loop, in batches. Each lane has its own goroutine, and last marks its last batch.
func runLoop(ctx context.Context, count, batchSize int, write func(ctx context.Context, lane int, batch []orders.Order, last bool) error) (time.Duration, error) {
	began, length := time.Now(), count/lanes
	group, ctx := errgroup.WithContext(ctx)
	for lane := range lanes {
		group.Go(func() error {
			batch := make([]orders.Order, 0, batchSize)
			for n := range length {
				batch = append(batch, orders.Nth(n*lanes+lane))
				if len(batch) == batchSize || n == length-1 {
					if err := write(ctx, lane, batch, n == length-1); err != nil {
						return err
					}
					batch = batch[:0]
				}
			}
			return nil
		})
	}
	err := group.Wait()
	return time.Since(began), err
}
