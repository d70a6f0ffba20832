package main

import (
	"context"
	"fmt"
	"log/slog"
	"strconv"
	"time"

	"github.com/sluice/sluice/checkpoint/redis"
	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink/stdout"
	"github.com/sluice/sluice/source"
)

// A generated source makes its records up, for workloads that are larger than a broker here could hold.
type generated[T any] struct {
	queues int
	length int64 // of each queue
	// fill adds records from the batch's Next on. It may wait.
	fill func(ctx context.Context, queue int, batch *source.Batch[T]) error
}

func add[T any](batch *source.Batch[T], value T) {
	batch.Values, batch.Offsets, batch.Stored = append(batch.Values, value), append(batch.Offsets, batch.Next), append(batch.Stored, 0)
	batch.Next++
}

func (generated[T]) Describe() (source.Info, error) {
	return source.Info{Input: "generated records", Bounded: true}, nil
}
func (g generated[T]) Open(context.Context, source.Job) (source.Conn[T], error) { return g, nil }
func (generated[T]) Err() error                                                 { return nil }
func (generated[T]) Close() error                                               { return nil }

func (g generated[T]) Plan(context.Context, bool) (splits []source.Split, _ error) {
	for queue := range g.queues {
		splits = append(splits, source.Split{ID: strconv.Itoa(queue), Label: fmt.Sprint("queue ", queue), Stop: g.length})
	}
	return splits, nil
}

func (generated[T]) Discover(context.Context, func(string) bool) ([]source.Split, error) {
	return nil, nil
}

func (g generated[T]) Read(_ context.Context, split source.Split, _ int64) (source.Reader[T], error) {
	queue, err := strconv.Atoi(split.ID)
	return generator[T]{g, queue}, err
}

type generator[T any] struct {
	of    generated[T]
	queue int
}

func (g generator[T]) Next(ctx context.Context, batch *source.Batch[T]) error {
	return g.of.fill(ctx, g.queue, batch)
}
func (g generator[T]) Status() source.Status     { return source.Status{End: g.of.length} }
func (generator[T]) Commit(int64)                {}
func (generator[T]) Close(context.Context) error { return nil }

// discard is the sink of a workload that checks its output on the way there.
func discard[T any](results pipelines.Stream[T], see func(T)) {
	none := operators.FlatMap(results, "check", func(value T, _ func(string)) error {
		see(value)
		return nil
	})
	pipelines.To(none, "out", stdout.New(codec.String()))
}

// freshConfig has its checkpoints in Redis, under a name that no other run has.
func freshConfig(name string) pipelines.Config {
	return pipelines.Config{Name: fmt.Sprint(name, "-", time.Now().UnixNano()), Store: redis.New(*store), Logger: slog.New(slog.DiscardHandler)}
}
