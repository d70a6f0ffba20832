package operators

import (
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/pipelines"
)

// Batch gathers a key's records until there are size of them, or the first has waited for so long by
// the wall clock. Give all records one key for batches of the whole stream. Waiting records are saved
// in checkpoints, and the end of a bounded input sends them on. A batch has the event time of its
// latest record, or the stage's watermark if that is later.
func Batch[K comparable, T any](in Keyed[K, T], name string, size int, wait time.Duration) pipelines.Stream[[]T] {
	in.keyed.Graph().Fail(name, checkLength("the longest wait", wait))
	if size < 1 {
		in.keyed.Graph().Fail(name, fmt.Errorf("the batch size is %d; make it at least one", size))
	}
	type times struct{ Deadline, Latest int64 }
	waiting, open := NewList[T]("waiting"), NewValue[times]("times")
	send := func(c *Context[K, []T]) error {
		t, _ := open.Get(c)
		c.DeleteClockTimer(time.UnixMilli(t.Deadline))
		c.results.Add(slices.Collect(waiting.All(c)), flow.ComputedAt(max(t.Latest, c.watermark)))
		waiting.Clear(c)
		open.Clear(c)
		return nil
	}
	return addProcess(in, name, traits[T]{signature: "batch"}, Handler[K, T, []T]{
		State:   []State{waiting, open},
		OnClock: send,
		OnRecord: func(c *Context[K, []T], value T) error {
			t, found := open.Get(c)
			if !found {
				t = times{c.Now().Add(wait).UnixMilli(), c.meta.Time}
				c.SetClockTimer(time.UnixMilli(t.Deadline))
			}
			open.Set(c, times{t.Deadline, max(t.Latest, c.meta.Time)})
			waiting.Append(c, value)
			if waiting.Len(c) < size {
				return nil
			}
			return send(c)
		},
	})
}
