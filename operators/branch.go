package operators

import (
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/flow/aggregate"
	"github.com/sluice/sluice/pipelines"
)

// Branch sends each record to one of two streams. Branch the second again for more ways.
func Branch[T any](in pipelines.Stream[T], name string, matches func(T) (bool, error)) (matching, rest pipelines.Stream[T]) {
	type judged struct {
		value   T
		matched bool
	}
	if matches == nil {
		flow.Stream[T](in).Graph().Fail(name, aggregate.ErrNilFunction)
	}
	all := Map(in, name, func(value T) (judged, error) {
		matched, err := matches(value)
		return judged{value, matched}, err
	})
	side := func(suffix string, matched bool) pipelines.Stream[T] {
		return stateless(all, name+suffix, needsNoFunction, func(_ *flow.Instance, batch flow.Batch[judged], result *flow.Batch[T], _ flow.Output[T]) error {
			for row, j := range batch.Values {
				if j.matched == matched {
					result.Add(j.value, batch.Meta[row])
				}
			}
			return nil
		})
	}
	return side(" (matching)", true), side(" (rest)", false)
}
