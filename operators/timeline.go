package operators

import (
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/state"
)

// A timeline is how a stage keeps records until their turn in event time.
type timeline[K comparable, T any] struct {
	// variable is where format 1 kept them, with their keys' state. Its schema still describes them in the stage's signature.
	variable state.Variable
	records  state.Codec[keyedRecord[K, T]]
	isUpdate func(T) bool
}

type heldRecord[T any] struct {
	Value T
	Meta  flow.Meta
	// Overdue is how long after its own time its turn is.
	Overdue int64
}

func (r *heldRecord[T]) turn() int64 { return r.Meta.Time + r.Overdue }

// A keyedRecord begins with the value, since its saved form breaks ties.
type keyedRecord[K comparable, T any] struct {
	Held heldRecord[T]
	Key  K
}

// heldName is no name that a user's state can have.
const heldName = ""

func newTimeline[K comparable, T any](isUpdate func(T) bool) *timeline[K, T] {
	held, err := state.NewCodec[heldRecord[T]]()
	records, _ := state.NewCodec[keyedRecord[K, T]]() // The stage reports an unfit key.
	return &timeline[K, T]{state.NewList(heldName, held, err), records, isUpdate}
}

func (l *timeline[K, T]) open(backend *state.Backend, slots *state.Slots[K]) *state.Queue[keyedRecord[K, T]] {
	queue := state.NewQueue(backend, l.records, l.orderOf)
	state.FromFormat1(slots, heldName, func(r heldRecord[T]) { queue.Push(slots.Group, keyedRecord[K, T]{r, slots.Key}) })
	return queue
}

func (l *timeline[K, T]) orderOf(r *keyedRecord[K, T]) state.Order {
	held, rank := &r.Held, int64(0)
	if l.isUpdate != nil && l.isUpdate(held.Value) {
		rank = -1
	}
	// A lineage has no sign.
	return state.Order{held.turn(), rank, int64(held.Meta.Split), held.Meta.Offset, int64(held.Meta.Lineage >> 1), int64(held.Meta.Lineage & 1)}
}
