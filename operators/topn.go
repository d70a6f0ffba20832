package operators

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/flow/aggregate"
	"github.com/sluice/sluice/internal/state"
)

type scored[T any, S cmp.Ordered] struct {
	Value T
	Score S
}

// TopN gives the n records with the highest scores, highest first. Ties are broken in a way that
// is arbitrary, but the same in every run.
func TopN[T any, S cmp.Ordered](n int, score func(T) S) Aggregator[T, []T] {
	type entry = scored[T, S]
	records, _ := state.NewCodec[T]() // the recipe reports its error
	insert := func(top *[]entry, e entry) {
		at, _ := slices.BinarySearchFunc(*top, e, func(a, b entry) int {
			if order := cmp.Compare(b.Score, a.Score); order != 0 {
				return order
			}
			return records.Compare(a.Value, b.Value)
		})
		if at < n {
			*top = slices.Insert((*top)[:min(len(*top), n-1)], at, e)
		}
	}
	spec := aggregate.Recipe[T, []entry, entry, []T]{
		Name:    fmt.Sprint("top ", n),
		Prepare: func(_ *[]entry, value *T, _ *flow.Meta) (entry, error) { return entry{*value, score(*value)}, nil },
		Apply:   insert,
		Merge: func(top, other *[]entry) error {
			for _, e := range *other {
				insert(top, e)
			}
			return nil
		},
		Result: func(top *[]entry, _ bool) ([]T, error) {
			values := make([]T, len(*top))
			for i, e := range *top {
				values[i] = e.Value
			}
			return values, nil
		},
	}.Spec(score != nil).Retracting(aggregate.Ranking(n, func(row *T) ([]byte, T, error) { return aggregate.RankOf(score(*row), true), *row, nil }))
	if n < 1 {
		spec = spec.Failed(fmt.Errorf("TopN is asked for %d records; ask for at least one", n))
	}
	return Aggregator[T, []T](spec)
}
