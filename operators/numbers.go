package operators

import (
	"fmt"
	"math"
	"math/big"
	"reflect"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/flow/aggregate"
	"github.com/sluice/sluice/internal/state"
)

// A Number is what can be added up.
type Number interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64
}

// reduce is the aggregator whose total is made of values of the same type, one for each record.
func reduce[T, S, R any](name string, hasFunction bool, of func(*T, *flow.Meta) S, join func(a, b S) (S, error), result func(S) R) Aggregator[T, R] {
	return Aggregator[T, R](aggregate.Recipe[T, S, S, R]{
		Name:    name,
		Prepare: func(total *S, value *T, meta *flow.Meta) (S, error) { return join(*total, of(value, meta)) },
		Apply:   aggregate.Assign[S],
		Step: func(total *S, value *T, meta *flow.Meta) error {
			next, err := join(*total, of(value, meta))
			if err == nil {
				*total = next
			}
			return err
		},
		Merge: func(total, other *S) error {
			next, err := join(*total, *other)
			if err == nil {
				*total = next
			}
			return err
		},
		Result: func(total *S, _ bool) (R, error) { return result(*total), nil },
	}.Spec(hasFunction))
}

func itself[V any](value V) V { return value }

func plus[N Number](a, b N) (N, error) {
	if sum := a + b; (b <= 0 || sum >= a) && (b >= 0 || sum <= a) || math.IsNaN(float64(sum)) {
		return sum, nil
	}
	return a, fmt.Errorf("the sum of %v and %v does not fit in %T; use a wider type", a, b, a)
}

// Count counts records.
func Count[T any]() Aggregator[T, int64] {
	return reduce("count", needsNoFunction, func(*T, *flow.Meta) int64 { return 1 }, plus, itself).retracting(aggregate.Counting[T]())
}

// Sum adds numbers up. A record that makes a sum of integers overflow is a bad one.
func Sum[T any, N Number](of func(T) N) Aggregator[T, N] {
	return reduce("sum", of != nil, func(value *T, _ *flow.Meta) N { return of(*value) }, plus, itself).retracting(exactly(of, narrowed[N]))
}

// exactly adds up the rows of a table.
func exactly[T any, N Number, R any](of func(T) N, result func(*aggregate.ExactSum) (R, error)) aggregate.Retraction[T, R] {
	kind := reflect.Zero(reflect.TypeFor[N]())
	isFloat, isSigned := kind.CanFloat(), kind.CanInt()
	return aggregate.Converted(aggregate.Retraction[T, *aggregate.ExactSum]{
		Term: func(w *state.Writer, row *T) error {
			switch n := of(*row); {
			case isFloat:
				return aggregate.WriteFloat(w, float64(n))
			case isSigned:
				aggregate.WriteInt(w, int64(n))
			default:
				aggregate.WriteUint(w, uint64(n))
			}
			return nil
		},
		New: func(*int) aggregate.Tally[*aggregate.ExactSum] { return new(aggregate.ExactSum) },
	}, result)
}

func narrowed[N Number](s *aggregate.ExactSum) (n N, _ error) {
	var fits bool
	switch kind := reflect.ValueOf(n); {
	case kind.CanFloat():
		f, _ := s.Sum.Float64()
		n, fits = N(f), true
	case kind.CanInt():
		whole, accuracy := s.Sum.Int64()
		n, fits = N(whole), accuracy == big.Exact && !kind.OverflowInt(whole)
	default:
		whole, accuracy := s.Sum.Uint64()
		n, fits = N(whole), accuracy == big.Exact && !kind.OverflowUint(whole)
	}
	if !fits {
		return 0, fmt.Errorf("the sum %s does not fit in %T; use a wider type", s.Sum.Text('f', 0), n)
	}
	return n, nil
}

type mean struct {
	Sum   float64
	Count int64
}

// Avg gives the arithmetic mean.
func Avg[T any, N Number](of func(T) N) Aggregator[T, float64] {
	return reduce("mean", of != nil,
		func(value *T, _ *flow.Meta) mean { return mean{float64(of(*value)), 1} },
		func(a, b mean) (mean, error) { return mean{a.Sum + b.Sum, a.Count + b.Count}, nil },
		func(m mean) float64 { return m.Sum / float64(m.Count) },
	).retracting(exactly(of, func(s *aggregate.ExactSum) (float64, error) { return s.Mean(), nil }))
}
