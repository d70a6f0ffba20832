package state

import (
	"bytes"
	"slices"

	"github.com/sluice/sluice/internal/state/lsm"
)

// A Clock is one of the two kinds of time by which something is due.
type Clock int

// The clocks.
const (
	EventTime Clock = iota
	WallClock
)

// Times holds one by each clock, which may be [Never].
type Times [2]int64

var never = Times{Never, Never}

// A schedule orders a table's entries by when they are due. Cached entries are in a heap. Each of the
// others has a key in a tree, which is its time followed by its own key.
type schedule struct {
	slots  []scheduled // by the index of the entry
	clocks [2]timeOrder
	key    []byte
}

type scheduled struct {
	// inHeap may be before the entry is due, since most keep putting their time off, and moving them each time
	// would cost more than waking them early. An item of the heap that has another time is stale.
	inHeap, inTree Times
	growth
}

type timeOrder struct {
	heap  heap[dueItem]
	tree  *lsm.Tree
	batch lsm.Batch
	// first is at most the earliest time in the tree.
	first int64
}

type dueItem struct {
	at    int64
	entry int32
}

func newSchedule(b *Backend) *schedule {
	s := new(schedule)
	for i := range s.clocks {
		s.clocks[i] = timeOrder{heap: heap[dueItem]{less: func(a, b *dueItem) bool { return a.at < b.at }}, tree: b.newTree(), first: Never}
	}
	return s
}

func (s *schedule) reset(i int32) {
	if int(i) == len(s.slots) {
		s.slots = append(s.slots, scheduled{})
	}
	s.slots[i] = scheduled{inHeap: never, inTree: never}
}

func (s *schedule) bringForward(i int32, due Times) {
	for by, at := range due {
		if at >= s.slots[i].inHeap[by] {
			continue
		}
		s.slots[i].inHeap[by] = at
		if h := &s.clocks[by].heap; len(h.items) > 2*len(s.slots)+minShrink {
			s.refill(by) // Timers that were deleted long before their time would pile up.
		} else {
			h.push(dueItem{at, i})
		}
	}
}

func (s *schedule) refill(by int) {
	h := &s.clocks[by].heap
	if h.items = h.items[:0]; cap(h.items) > max(4*len(s.slots), maxSpare) {
		h.items = nil
	}
	for i := range s.slots {
		if at := s.slots[i].inHeap[by]; at != Never {
			h.push(dueItem{at, int32(i)})
		}
	}
}

// truncate follows an eviction, which has moved the slots.
func (s *schedule) truncate(n int) {
	if s.slots = s.slots[:n]; n == 0 || cap(s.slots) > max(4*n, maxSpare) {
		s.slots = slices.Clone(s.slots)
	}
	for by := range s.clocks {
		s.refill(by)
	}
}

func (s *schedule) moveToTree(i int32, key []byte, due Times) {
	for by, at := range due {
		order, was := &s.clocks[by], s.slots[i].inTree[by]
		if at != was && was != Never {
			order.batch.Delete(s.timeKey(was, key))
		}
		if at != was && at != Never {
			order.batch.Put(s.timeKey(at, key), nil)
			order.first = min(order.first, at)
		}
	}
}

func (s *schedule) timeKey(at int64, key []byte) []byte {
	s.key = append(AppendOrdered(s.key[:0], at), key...)
	return s.key
}

func (s *schedule) write() error {
	for by := range s.clocks {
		if err := s.clocks[by].tree.Write(&s.clocks[by].batch); err != nil {
			return err
		}
	}
	return nil
}

func (s *schedule) clear() {
	for by := range s.clocks {
		s.clocks[by].tree.Clear()
		s.clocks[by].batch, s.clocks[by].first = lsm.Batch{}, Never
	}
}

// take removes the earliest from the tree, so many at most and all before a time. It returns their entries' keys.
func (o *timeOrder) take(n int, before int64) (keys [][]byte, _ error) {
	o.first = Never
	next := afterAll
	err := o.tree.Scan(nil, func(key, _ []byte) bool {
		r := Reader{Data: bytes.Clone(key)}
		whole := r.Data
		if at := r.Ordered(); len(keys) == n || at >= before {
			o.first, next = at, whole
			return false
		}
		keys = append(keys, r.Data)
		return true
	})
	o.tree.DropBefore(next)
	return keys, err
}
