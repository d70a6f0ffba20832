package operators

import (
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/flow/aggregate"
	"github.com/sluice/sluice/internal/state"
)

// CountDistinct counts different values exactly, and so keeps them all. They are of a type that could
// be a key. Package sketch has an estimate that takes little room.
func CountDistinct[T any, V comparable](of func(T) V) Aggregator[T, int64] {
	type set = map[V]struct{}
	insert := func(seen *set, value V) {
		if *seen == nil {
			*seen = set{}
		}
		(*seen)[value] = struct{}{}
	}
	values, err := state.NewKeyCodec[V]()
	return Aggregator[T, int64](aggregate.Recipe[T, set, V, int64]{
		Name:    "distinct",
		Prepare: func(_ *set, value *T, _ *flow.Meta) (V, error) { return of(*value), nil },
		Apply:   insert,
		Merge: func(seen, other *set) error {
			for value := range *other {
				insert(seen, value)
			}
			return nil
		},
		Result: func(seen *set, _ bool) (int64, error) { return int64(len(*seen)), nil },
	}.Spec(of != nil).Failed(err).Retracting(aggregate.Distinct(func(row *T) (string, error) { return values.Encode(new(of(*row))) })))
}
