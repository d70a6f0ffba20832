package operators

import (
	"cmp"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/flow/aggregate"
	"github.com/sluice/sluice/internal/state"
)

// Min gives the lowest value.
func Min[T any, V cmp.Ordered](of func(T) V) Aggregator[T, V] {
	return best("min", of != nil, func(value *T, _ *flow.Meta) V { return of(*value) }, func(a, b V) V { return min(a, b) }, itself).retracting(extreme(of, false))
}

// Max gives the highest value.
func Max[T any, V cmp.Ordered](of func(T) V) Aggregator[T, V] {
	return best("max", of != nil, func(value *T, _ *flow.Meta) V { return of(*value) }, func(a, b V) V { return max(a, b) }, itself).retracting(extreme(of, true))
}

// extreme keeps every value of a table's group, since any may come to be the best.
func extreme[T any, V cmp.Ordered](of func(T) V, highest bool) aggregate.Retraction[T, V] {
	return aggregate.Converted(aggregate.Ranking(1, func(row *T) ([]byte, V, error) {
		value := of(*row)
		return aggregate.RankOf(value, highest), value, nil
	}), func(first []V) (V, error) { return first[0], nil })
}

// First gives the value of the earliest record in event time. Ties go as they do for [Keyed.InTimeOrder].
func First[T, V any](of func(T) V) Aggregator[T, V] { return byTime("first", of, keepEarliest) }

// Last gives the value of the latest record in event time. Ties go as they do for [Keyed.InTimeOrder].
func Last[T, V any](of func(T) V) Aggregator[T, V] { return byTime("last", of, keepLatest) }

type optional[V any] struct {
	Value V
	Set   bool
}

func best[T, S, R any](name string, hasFunction bool, of func(*T, *flow.Meta) S, pick func(a, b S) S, result func(S) R) Aggregator[T, R] {
	return reduce(name, hasFunction,
		func(value *T, meta *flow.Meta) optional[S] { return optional[S]{of(value, meta), true} },
		func(a, b optional[S]) (optional[S], error) {
			if a.Set {
				b.Value = pick(a.Value, b.Value)
			}
			return b, nil
		},
		func(o optional[S]) R { return result(o.Value) })
}

// A dated value has a place in one order of all records, which does not depend on when they arrive.
type dated[V any] struct {
	Value        V
	Time, Offset int64
	Split        int
	Lineage      flow.Lineage
}

const keepEarliest, keepLatest = false, true

func byTime[T, V any](name string, of func(T) V, latest bool) Aggregator[T, V] {
	values, _ := state.NewCodec[V]() // the recipe reports its error
	return best(name, of != nil,
		func(value *T, meta *flow.Meta) dated[V] {
			return dated[V]{of(*value), meta.Time, meta.Offset, meta.Split, meta.Lineage}
		},
		func(a, b dated[V]) dated[V] {
			order := cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.Split, b.Split), cmp.Compare(a.Offset, b.Offset), cmp.Compare(a.Lineage, b.Lineage))
			if order == 0 {
				order = values.Compare(a.Value, b.Value)
			}
			if (order <= 0) == latest {
				return b
			}
			return a
		},
		func(d dated[V]) V { return d.Value })
}
