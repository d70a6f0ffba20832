package operators

import (
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/pipelines"
)

// Filter passes on the records for which keep is true. The others still move event time on.
func Filter[T any](in pipelines.Stream[T], name string, keep func(T) (bool, error)) pipelines.Stream[T] {
	return stateless(in, name, keep != nil, func(instance *flow.Instance, batch flow.Batch[T], result *flow.Batch[T], _ flow.Output[T]) error {
		return flow.Each(instance, name, batch, func(row int) error {
			kept, err := keep(batch.Values[row])
			if kept && err == nil {
				result.Add(batch.Values[row], batch.Meta[row])
			}
			return err
		})
	})
}
