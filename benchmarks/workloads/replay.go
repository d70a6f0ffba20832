package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/benchmarks/internal/generated"
	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/source"
)

const (
	replayQueues  = 8
	eventsPerHour = 3_600_000
	// The first queue gives a batch in this time, and the others as fast as they are asked.
	slowBatch = 5 * time.Millisecond
)

// replay counts the visits of each user in each minute, over some hours of events. One user in four visits is new.
func replay(ctx context.Context) error {
	events := int64(*hours) * eventsPerHour
	visits := generated.Source[int64]{Queues: replayQueues, Length: events / replayQueues, Fill: func(ctx context.Context, queue int, batch *source.Batch[int64]) error {
		for range 1024 {
			generated.Add(batch, batch.Next*replayQueues+int64(queue))
		}
		if queue == 0 {
			return backoff.Sleep(ctx, slowBatch)
		}
		return nil
	}}
	var (
		m       meter
		counted atomic.Int64
	)
	p := pipelines.New(freshConfig("replay"))
	all := pipelines.From(p, "visits", visits, pipelines.EventTime(func(n int64) (time.Time, error) { return time.UnixMilli(n), nil }, time.Second))
	byUser := operators.KeyBy(all, func(n int64) int64 { return n / 4 })
	discard(operators.Aggregate(byUser, "count", operators.Tumbling(time.Minute), operators.Count[int64]()),
		func(w operators.Windowed[int64, int64]) { counted.Add(w.Value) })
	m.begin()
	if err := p.Run(ctx); err != nil {
		return err
	}
	if counted.Load() != events {
		return fmt.Errorf("counted %d events, want %d", counted.Load(), events)
	}
	*count = int(events)
	return m.report()
}
