package operators

// An Aggregator reduces the records of one key and window to a value.
type Aggregator[T, A any] struct {
	add     func(A, T) (A, error)
	merge   func(A, A) (A, error)
	version string
}

// Fold starts from the zero A, and calls add for each record. Calls for one key never overlap, but
// records from different queues come in no fixed order.
//
// The value is saved in checkpoints, so its type must survive that: no unexported fields or
// interfaces, unless it has MarshalBinary and UnmarshalBinary methods.
func Fold[T, A any](add func(total A, value T) (A, error)) Aggregator[T, A] {
	return Aggregator[T, A]{add: add}
}

// WithMerge says how to join two totals, of which the first may be the zero A. A shuffle through a
// topic then carries a total for each key and window at each checkpoint, and not every record.
func (a Aggregator[T, A]) WithMerge(merge func(a, b A) (A, error)) Aggregator[T, A] {
	a.merge = merge
	return a
}

// WithVersion labels what the value means. A job refuses saved state of another type by itself;
// change the version so that it also refuses state of the same type that was computed another way.
func (a Aggregator[T, A]) WithVersion(version string) Aggregator[T, A] {
	a.version = version
	return a
}
