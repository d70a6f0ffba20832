package operators

import (
	"cmp"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/state"
)

// A timeline keeps a key's records until their turn in event time.
type timeline[T any] struct {
	variable state.Variable
	compare  func(a, b *heldRecord[T]) int
}

type heldRecord[T any] struct {
	Value T
	Meta  flow.Meta
}

// heldName is no name that a user's state can have.
const heldName = ""

func newTimeline[T any](rank func(T) int) *timeline[T] {
	values, _ := state.NewCodec[T]()
	records, err := state.NewCodec[heldRecord[T]]()
	return &timeline[T]{state.NewList(heldName, records, err), func(a, b *heldRecord[T]) int {
		order := cmp.Compare(a.Meta.Time, b.Meta.Time)
		if order == 0 && rank != nil {
			order = cmp.Compare(rank(a.Value), rank(b.Value))
		}
		order = cmp.Or(order, cmp.Compare(a.Meta.Split, b.Meta.Split), cmp.Compare(a.Meta.Offset, b.Meta.Offset), cmp.Compare(a.Meta.Lineage, b.Meta.Lineage))
		if order == 0 {
			return values.Compare(a.Value, b.Value)
		}
		return order
	}}
}

func (*timeline[T]) hold(s *state.Scope, value T, meta flow.Meta) {
	state.Append(s, heldName, heldRecord[T]{value, meta})
	if earliest, _, _ := s.Due(); meta.Time < earliest {
		s.SetHeld(meta.Time)
	}
}

// takeEarliest removes the records that share the earliest time.
func (l *timeline[T]) takeEarliest(s *state.Scope) []state.Item[heldRecord[T]] {
	earliest, _, _ := s.Due()
	taken, next := state.TakeLowest(s, heldName, l.compare, func(r *heldRecord[T]) bool { return r.Meta.Time <= earliest })
	if s.SetHeld(state.Never); next != nil {
		s.SetHeld(next.Meta.Time)
	}
	return taken
}
