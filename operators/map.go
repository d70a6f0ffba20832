package operators

import (
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/pipelines"
)

// Map turns each record into one other.
func Map[T, U any](in pipelines.Stream[T], name string, convert func(T) (U, error)) pipelines.Stream[U] {
	return stateless(in, name, convert != nil, func(instance *flow.Instance, batch flow.Batch[T], result *flow.Batch[U], _ flow.Output[U]) error {
		return flow.Each(instance, name, batch, func(row int) error {
			value, err := convert(batch.Values[row])
			if err == nil {
				result.Add(value, batch.Meta[row])
			}
			return err
		})
	})
}
