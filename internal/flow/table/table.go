// Package table is the stages that tables are made of. They deal in saved keys and rows, and know no type.
//
// A table travels as updates, each of which sets or deletes a key's row and says nothing of the row before.
// A stage that must take something back remembers what it was given. So no function is asked about the
// same row twice, and one that gives another answer tomorrow cannot leave a total wrong for ever.
package table

import (
	"cmp"
	"math/bits"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/state"
)

// An Ordering says which of a key's updates is the last.
type Ordering int

// The orderings.
const (
	// ByArrival is for updates that come from one place for each key.
	ByArrival Ordering = iota
	// ByVersion is for those of a source, which may be on any of its queues.
	ByVersion
	// ByOrigin is for those of a join. A row moves between its keys, so the deletion by one may overtake the update by the next.
	ByOrigin
)

// A Stamp is all of an update but its key and row. It is part of the shuffle's format.
type Stamp struct {
	Deletes bool
	// Truncates deletes every row of the key's group that has an earlier version.
	Truncates bool
	// Dates only tells the key's group that the input has come to the update's event time.
	Dates   bool
	Version Version
	// Origin is the key of the join that made the update.
	Origin string
}

// A Stamper is a record of a change feed, which has its own version.
type Stamper interface{ Stamped() Stamp }

// A Version orders the updates of one key. Event time, offset and queue break ties.
type Version struct {
	Number int64
	// Batch, unless it is 0, is one that its sender has spread over several queues at once, so that Number
	// cannot order those. Committed is then when the change was made, and Moves says that the row took another key.
	Batch, Committed int64
	Moves            bool
}

// An order is a version with all that breaks its ties.
type order struct {
	Version
	time, offset int64
	split        int
	lineage      flow.Lineage
}

func orderOf(v Version, meta *flow.Meta) order {
	return order{v, meta.Time, meta.Offset, meta.Split, meta.Lineage}
}

func (a *order) isBefore(b *order) bool {
	if a.Batch != 0 && a.Batch == b.Batch && a.split != b.split {
		if a.Committed != b.Committed {
			return a.Committed < b.Committed
		} else if a.Moves != b.Moves {
			return b.Moves
		}
	}
	return cmp.Or(cmp.Compare(a.Number, b.Number), cmp.Compare(a.Batch, b.Batch), cmp.Compare(a.time, b.time),
		cmp.Compare(a.offset, b.offset), cmp.Compare(a.split, b.split), cmp.Compare(a.lineage, b.lineage)) < 0
}

// lineageTurn brings the bits of a short lineage, which lie at both its ends, together.
const lineageTurn = 8

func (a *order) write(w *state.Writer) {
	w.Int(a.Number)
	w.Int(a.Batch)
	if a.Batch != 0 {
		w.Int(a.Committed - a.time)
		w.Bool(a.Moves)
	}
	w.Int(a.time)
	w.Int(a.offset)
	w.Int(int64(a.split))
	w.Uint(bits.RotateLeft64(uint64(a.lineage), lineageTurn))
}

func (a *order) read(r *state.Reader) {
	if a.Number, a.Batch = r.Int(), r.Int(); a.Batch != 0 {
		a.Committed, a.Moves = r.Int(), r.Bool()
	}
	a.time, a.offset, a.split = r.Int(), r.Int(), int(r.Int())
	a.lineage = flow.Lineage(bits.RotateLeft64(r.Uint(), -lineageTurn))
	if a.Batch != 0 {
		a.Committed += a.time
	}
}

// An Image is a key's row at one moment, in two parts. A stage remembers Kept, and only passes on Passed.
type Image struct {
	Exists       bool
	Kept, Passed string
}

// A Change is a key's row before and after.
type Change struct {
	Key           string
	Before, After Image
	// Sequence rises with each change of a key, in a stage that numbers them.
	Sequence int64
}

var textCodec, _ = state.NewCodec[string]()

// due is when an entry that holds something back is due, by the clock that tables have no other use for. Those of a lower rank go first.
func due(isHeld bool, rank int64) state.Times {
	if isHeld {
		return state.Times{state.Never, rank}
	}
	return state.Times{state.Never, state.Never}
}
