package operators

import (
	"cmp"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/state"
)

// A timeline keeps a key's records until their turn in event time.
type timeline[T any] struct {
	variable state.Variable
	isUpdate func(T) bool
	compare  func(a, b *heldRecord[T]) int
}

type heldRecord[T any] struct {
	Value T
	Meta  flow.Meta
	// Overdue is how long after its own time its turn is.
	Overdue int64
}

func (r *heldRecord[T]) turn() int64 { return r.Meta.Time + r.Overdue }

// heldName is no name that a user's state can have.
const heldName = ""

func newTimeline[T any](isUpdate func(T) bool) *timeline[T] {
	values, _ := state.NewCodec[T]()
	records, err := state.NewCodec[heldRecord[T]]()
	return &timeline[T]{state.NewList(heldName, records, err), isUpdate, func(a, b *heldRecord[T]) int {
		order := cmp.Compare(a.turn(), b.turn())
		if order == 0 && isUpdate != nil && isUpdate(a.Value) != isUpdate(b.Value) {
			order = 1
			if isUpdate(a.Value) {
				order = -1
			}
		}
		order = cmp.Or(order, cmp.Compare(a.Meta.Split, b.Meta.Split), cmp.Compare(a.Meta.Offset, b.Meta.Offset), cmp.Compare(a.Meta.Lineage, b.Meta.Lineage))
		if order == 0 {
			return values.Compare(a.Value, b.Value)
		}
		return order
	}}
}

func (*timeline[T]) hold(s *state.Scope, r heldRecord[T]) {
	state.Append(s, heldName, r)
	if earliest, _, _ := s.Due(); r.turn() < earliest {
		s.SetHeld(r.turn())
	}
}

// takeEarliest removes the records that share the earliest time.
func (l *timeline[T]) takeEarliest(s *state.Scope) []state.Item[heldRecord[T]] {
	earliest, _, _ := s.Due()
	taken, next := state.TakeLowest(s, heldName, l.compare, func(r *heldRecord[T]) bool { return r.turn() <= earliest })
	s.SetHeld(state.Never)
	if next != nil {
		s.SetHeld(next.turn())
	}
	return taken
}
