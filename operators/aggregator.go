package operators

import "github.com/sluice/sluice/internal/flow/aggregate"

// An Aggregator reduces records to a result. Its running total is saved in checkpoints.
type Aggregator[T, R any] aggregate.Spec[T, R]

func (a Aggregator[T, R]) spec() aggregate.Spec[T, R] { return aggregate.Spec[T, R](a) }

func (a Aggregator[T, R]) retracting(r aggregate.Retraction[T, R]) Aggregator[T, R] {
	return Aggregator[T, R](a.spec().Retracting(r))
}

// Fold starts from the zero A, and calls add for each record. Calls for one key never overlap, but
// records from different queues come in no fixed order. A call that fails should leave alone what the
// total points to, since the job may go on with it.
//
// The total's type must survive saving: no unexported fields or interfaces, unless it has
// MarshalBinary and UnmarshalBinary methods.
func Fold[T, A any](add func(total A, value T) (A, error)) Aggregator[T, A] {
	return Aggregator[T, A](aggregate.Fold(add))
}

// WithMerge tells a [Fold] how to join two totals, of which the first may be the zero value. Sliding
// windows and sessions need that, and a shuffle through a topic then carries a total for each key and
// window at each checkpoint, and not every record. The other aggregators merge by themselves.
func (a Aggregator[T, R]) WithMerge(merge func(a, b R) (R, error)) Aggregator[T, R] {
	return Aggregator[T, R](a.spec().WithMerge(merge))
}

// WithRemove tells a [Fold] how to take back a row that it has added, which a table needs. The rows' type must
// survive saving. A table cannot go on without one row, so there an error from either function stops the job.
func (a Aggregator[T, R]) WithRemove(remove func(total R, value T) (R, error)) Aggregator[T, R] {
	return Aggregator[T, R](a.spec().WithRemove(remove))
}

// WithVersion labels what the total means. A job refuses saved state of another type by itself;
// change the version so that it also refuses state of the same type that was computed another way.
func (a Aggregator[T, R]) WithVersion(version string) Aggregator[T, R] {
	return Aggregator[T, R](a.spec().Labelled(version))
}

// Several runs aggregators side by side, and puts their results together in one R. A record that one
// refuses is in none. So if more than one is a [Fold] whose total holds a map, slice or pointer, all but
// the first of those copy their total for each record.
func Several[T, R any](fields ...Field[T, R]) Aggregator[T, R] {
	inner := make([]aggregate.Field[T, R], len(fields))
	for i, field := range fields {
		inner[i] = aggregate.Field[T, R](field)
	}
	return Aggregator[T, R](aggregate.Several(inner))
}

// A Field is one of [Several] aggregators.
type Field[T, R any] aggregate.Field[T, R]

// Into says where an aggregator's result goes.
func Into[T, V, R any](aggregator Aggregator[T, V], set func(result *R, value V)) Field[T, R] {
	return Field[T, R](aggregate.Into(aggregator.spec(), set))
}
