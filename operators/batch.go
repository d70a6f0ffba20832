package operators

import (
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/pipelines"
)

// Batch gathers a key's records until there are size of them, or the first has waited for so long by
// the wall clock. Give all records one key for batches of the whole stream. Waiting records are saved
// in checkpoints, and the end of a bounded input sends them on.
func Batch[K comparable, T any](in Keyed[K, T], name string, size int, wait time.Duration) pipelines.Stream[[]T] {
	in.keyed.Graph().Fail(name, checkLength("the longest wait", wait))
	if size < 1 {
		in.keyed.Graph().Fail(name, fmt.Errorf("the batch size is %d; make it at least one", size))
	}
	waiting, deadline := NewList[T]("waiting"), NewValue[int64]("deadline")
	send := func(c *Context[K, []T]) error {
		at, _ := deadline.Get(c)
		c.DeleteClockTimer(time.UnixMilli(at))
		c.Emit(slices.Collect(waiting.All(c)))
		waiting.Clear(c)
		deadline.Clear(c)
		return nil
	}
	return addProcess(in, name, traits[T]{signature: "batch"}, Handler[K, T, []T]{
		State:   []State{waiting, deadline},
		OnClock: send,
		OnRecord: func(c *Context[K, []T], value T) error {
			if waiting.Append(c, value); waiting.Len(c) >= size {
				return send(c)
			}
			if _, set := deadline.Get(c); !set {
				at := c.Now().Add(wait)
				deadline.Set(c, at.UnixMilli())
				c.SetClockTimer(at)
			}
			return nil
		},
	})
}
