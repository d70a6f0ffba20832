package sink

import "context"

// Discard returns a sink that counts records as written, and keeps none. It leaves a job exactly once.
func Discard[T any]() Sink[T] { return discard[T]{} }

// discard is a [Stager], so that its records stay out of checkpoints.
type discard[T any] struct{}

func (discard[T]) Describe() (Info, error)                { return Info{Kind: "discard", ExactlyOnce: true}, nil }
func (discard[T]) Encode(dst []byte, _ T) ([]byte, error) { return dst, nil }
func (discard[T]) Check(context.Context, Job) error       { return nil }

func (d discard[T]) Open(context.Context, Task, []byte) (Writer, error) { return d, nil }

func (discard[T]) Stage(context.Context, [][]byte) error           { return nil }
func (discard[T]) Prepare(context.Context, bool) (Prepared, error) { return Prepared{}, nil }
func (discard[T]) Commit(context.Context, Output) error            { return nil }
func (discard[T]) Close() error                                    { return nil }
