package operators

import (
	"time"

	"github.com/sluice/sluice/pipelines"
)

// Deduplicate drops a record if one with the same key, less than a span of event time away, has been
// passed on. A record is late for it when its own queue has passed its time.
func Deduplicate[K comparable, T any](in Keyed[K, T], name string, within time.Duration) pipelines.Stream[T] {
	passed := NewList[int64]("passed").Expiring(within)
	return addProcess(in, name, traits[T]{signature: "deduplicate"}, Handler[K, T, T]{
		State: []State{passed},
		OnRecord: func(c *Context[K, T], value T) error {
			// Those that are too early have expired.
			for at := range passed.All(c) {
				if at-c.meta.Time < within.Milliseconds() {
					return nil
				}
			}
			passed.Append(c, c.meta.Time)
			c.pass(value)
			return nil
		},
	})
}
