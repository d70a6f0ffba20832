package operators

import (
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/pipelines"
)

// Filter passes on the records for which keep is true. The others still move event time on.
func Filter[T any](in pipelines.Stream[T], name string, keep func(T) (bool, error)) pipelines.Stream[T] {
	return stateless(in, name, keep != nil, func(instance *flow.Instance, batch flow.Batch[T], result *flow.Batch[T], out flow.Output[T]) error {
		var row, from, to int // from and to hold a run of kept records, which is copied in one go
		err := flow.EachRange(instance, name, batch, &row, func(end int) error {
			for ; row < end; row++ {
				if kept, err := keep(batch.Values[row]); err != nil {
					return err
				} else if !kept {
					continue
				}
				if row != to {
					result.AddAll(batch.Slice(from, to))
					from = row
				}
				to = row + 1
			}
			return nil
		})
		switch {
		case err != nil || from == to:
			return err
		case len(result.Values) == 0:
			return out.Process(batch.Slice(from, to))
		}
		result.AddAll(batch.Slice(from, to))
		return nil
	})
}
