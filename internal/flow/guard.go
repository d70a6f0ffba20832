package flow

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/sluice/sluice/internal/panics"
	"github.com/sluice/sluice/source"
)

// ErrPanic marks the panic of a source or a sink. Its state is then unknown, so the call is not repeated.
var ErrPanic = errors.New("its connector cannot go on")

type connectorPanic struct{ error }

func (connectorPanic) Is(target error) bool { return target == ErrPanic }

// A panicTrap stops a run at the first panic of a connector, even in a call that has no way to fail.
type panicTrap struct {
	stop  context.CancelFunc
	first atomic.Pointer[error]
}

// TrapPanics returns a context that ends when a connector panics, and a function that gives the run's error in the end.
func (g *Graph) TrapPanics(ctx context.Context) (_ context.Context, end func(error) error) {
	trap := new(panicTrap)
	ctx, trap.stop = context.WithCancel(ctx)
	g.trap.Store(trap)
	return ctx, func(err error) error {
		trap.stop()
		if first := trap.first.Load(); first != nil && !errors.Is(err, ErrPanic) {
			return errors.Join(*first, err)
		}
		return err
	}
}

// Guard makes a call into a stage's source or sink.
func (g *Graph) Guard(stage string, call func() error) (err error) {
	caught := panics.Caught(func() { err = call() })
	if caught == nil {
		return err
	}
	err = connectorPanic{caught}
	if trap := g.trap.Load(); trap != nil {
		trap.first.CompareAndSwap(nil, new(InStage(stage, err)))
		trap.stop()
	}
	return err
}

// guardSilent is for a call that returns no error. The trap reports its panic.
func (g *Graph) guardSilent(stage string, call func()) {
	_ = g.Guard(stage, func() error {
		call()
		return nil
	})
}

type guardedConn[T any] struct {
	inner source.Conn[T]
	graph *Graph
	stage string
}

func (c guardedConn[T]) Plan(ctx context.Context, fresh bool) (splits []source.Split, err error) {
	err = c.graph.Guard(c.stage, func() (err error) {
		splits, err = c.inner.Plan(ctx, fresh)
		return err
	})
	return splits, err
}

func (c guardedConn[T]) Discover(ctx context.Context, known func(string) bool) (splits []source.Split, err error) {
	err = c.graph.Guard(c.stage, func() (err error) {
		splits, err = c.inner.Discover(ctx, known)
		return err
	})
	return splits, err
}

func (c guardedConn[T]) read(ctx context.Context, split source.Split, offset int64) (guardedReader[T], error) {
	reader := guardedReader[T]{graph: c.graph, stage: c.stage}
	err := c.graph.Guard(c.stage, func() (err error) {
		reader.inner, err = c.inner.Read(ctx, split, offset)
		return err
	})
	return reader, err
}

func (c guardedConn[T]) Err() error {
	return c.graph.Guard(c.stage, func() error { return c.inner.Err() })
}

func (c guardedConn[T]) Close() error {
	return c.graph.Guard(c.stage, func() error { return c.inner.Close() })
}

type guardedReader[T any] struct {
	inner source.Reader[T]
	graph *Graph
	stage string
}

// Next drops a batch that a panic has left half filled.
func (r guardedReader[T]) Next(ctx context.Context, batch *source.Batch[T]) error {
	from := batch.Next
	err := r.graph.Guard(r.stage, func() error { return r.inner.Next(ctx, batch) })
	if errors.Is(err, ErrPanic) {
		resetBatch(batch, from)
		return InStage(r.stage, err)
	}
	return err
}

func (r guardedReader[T]) Status() (status source.Status) {
	r.graph.guardSilent(r.stage, func() { status = r.inner.Status() })
	return status
}

func (r guardedReader[T]) Commit(offset int64) {
	r.graph.guardSilent(r.stage, func() { r.inner.Commit(offset) })
}

func (r guardedReader[T]) Close(ctx context.Context) error {
	return r.graph.Guard(r.stage, func() error { return r.inner.Close(ctx) })
}
