package operators

import (
	"time"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/pipelines"
)

// Deduplicate drops a record if one with the same key, less than a span of event time away, has been
// passed on. It remembers a record until the watermark has moved on by that span, and no record is late for it.
func Deduplicate[K comparable, T any](in Keyed[K, T], name string, within time.Duration) pipelines.Stream[T] {
	passed := NewList[int64]("passed").Expiring(within)
	reach := within.Milliseconds() - 1
	recall := flow.Recall{Since: func(at int64) int64 { return at - reach }}
	return addProcess(in, name, traits[T]{signature: "deduplicate", recall: recall}, Handler[K, T, T]{
		State: []State{passed},
		OnRecord: func(c *Context[K, T], value T) error {
			for range passed.between(c, func(at *int64) int64 { return *at }, c.meta.Time-reach, c.meta.Time+reach) {
				if c.in.HadPassed(name, &c.meta) {
					c.pass(value)
				}
				return nil
			}
			passed.Append(c, c.meta.Time)
			c.pass(value)
			return nil
		},
	})
}
