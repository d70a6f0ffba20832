package operators

import (
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/pipelines"
)

// FlatMap turns each record into any number of others, which expand passes to emit before it returns.
func FlatMap[T, U any](in pipelines.Stream[T], name string, expand func(value T, emit func(U)) error) pipelines.Stream[U] {
	return stateless(in, name, expand != nil, func(batch flow.Batch[T], result *flow.Batch[U], out flow.Output[U]) error {
		var (
			meta       flow.Meta
			downstream error
		)
		emit := func(value U) {
			if downstream != nil {
				return
			}
			if result.Add(value, meta); len(result.Values) >= flow.BatchSize {
				downstream = result.Send(out)
			}
		}
		err := flow.Each(name, batch.Meta, func(row int) error {
			if downstream != nil {
				return downstream
			}
			meta = batch.Meta[row]
			return expand(batch.Values[row], emit)
		})
		if downstream != nil {
			return downstream
		}
		return err
	})
}
