package operators

import (
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/pipelines"
)

// FlatMap turns each record into any number of others, which expand passes to emit before it returns.
// A call that fails emits nothing.
func FlatMap[T, U any](in pipelines.Stream[T], name string, expand func(value T, emit func(U)) error) pipelines.Stream[U] {
	return stateless(in, name, expand != nil, func(instance *flow.Instance, batch flow.Batch[T], result *flow.Batch[U], out flow.Output[U]) error {
		var (
			meta       flow.Meta
			made       int // by this call
			downstream error
			whole      int // the results of calls that have succeeded
		)
		spill := func() {
			if len(result.Values) >= flow.BatchSize {
				downstream, whole = result.Send(out), 0
			}
		}
		// If a failure ends the job, there is no need to hold a call's results back until it returns.
		hold := instance.Graph().NeedsUndo()
		emit := func(value U) {
			if downstream == nil {
				result.Add(value, meta.Child(made))
				made++
				if !hold {
					spill()
				}
			}
		}
		err := flow.Each(instance, name, batch, func(row int) error {
			result.Truncate(whole)
			meta, made = batch.Meta[row], 0
			if err := expand(batch.Values[row], emit); err != nil && downstream == nil {
				return err
			}
			whole = len(result.Values)
			spill()
			return flow.Downstream(downstream)
		})
		result.Truncate(whole)
		return err
	})
}
