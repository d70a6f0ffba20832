package source_test

import (
	"context"
	"time"

	"github.com/sluice/sluice/checkpoint/memory"
	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink/stdout"
	"github.com/sluice/sluice/source"
)

// A countdown is a source with one split, whose offsets count its records.
type countdown struct{ from int64 }

func (countdown) Describe() (source.Info, error) {
	return source.Info{Input: "countdown", Bounded: true}, nil
}

func (c countdown) Open(context.Context, source.Job) (source.Conn[int64], error) { return c, nil }

func (c countdown) Plan(context.Context, bool) ([]source.Split, error) {
	return []source.Split{{ID: "0", Label: "the countdown", Stop: c.from}}, nil
}

func (countdown) Discover(context.Context, func(string) bool) ([]source.Split, error) {
	return nil, nil
}

func (countdown) Read(_ context.Context, split source.Split, offset int64) (source.Reader[int64], error) {
	return &counter{next: offset, stop: split.Stop}, nil
}

func (countdown) Err() error   { return nil }
func (countdown) Close() error { return nil }

type counter struct{ next, stop int64 }

func (c *counter) Next(_ context.Context, batch *source.Batch[int64]) error {
	for ; c.next < c.stop; c.next++ {
		batch.Values = append(batch.Values, c.stop-c.next)
		batch.Offsets = append(batch.Offsets, c.next)
		batch.Stored = append(batch.Stored, time.Now().UnixMilli())
	}
	batch.Next = c.next
	return nil
}

func (c *counter) Status() source.Status     { return source.Status{End: c.stop} }
func (*counter) Commit(int64)                {}
func (*counter) Close(context.Context) error { return nil }

func Example() {
	p := pipelines.New(pipelines.Config{Name: "launch", Store: memory.New()})
	pipelines.To(pipelines.From(p, "in", countdown{from: 3}), "out", stdout.New(codec.JSON[int64]()))
	if err := p.Run(context.Background()); err != nil {
		panic(err)
	}
	// Output:
	// 3
	// 2
	// 1
}
