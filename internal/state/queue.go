package state

import (
	"container/heap"
	"slices"
)

// A Clock is one of the two kinds of time by which something is due.
type Clock int

// The clocks.
const (
	EventTime Clock = iota
	WallClock
)

// A queue is the keys that have something due by one clock, as a heap.
type queue[K comparable] struct {
	clock   Clock
	entries []queued[K]
}

type queued[K comparable] struct {
	due int64
	*keyedSlot[K]
}

// update puts a key in its place, or takes it out.
func (q *queue[K]) update(k *keyedSlot[K]) {
	due, i := k.agenda.due(q.clock), int(k.agenda.place[q.clock])-1
	switch {
	case i < 0 && due == Never:
	case i < 0:
		q.entries = append(q.entries, queued[K]{due, k})
		k.agenda.place[q.clock] = int32(len(q.entries))
		heap.Fix(q, len(q.entries)-1)
	case due == Never:
		heap.Remove(q, i)
		k.agenda.place[q.clock] = 0
	case due != q.entries[i].due:
		q.entries[i].due = due
		heap.Fix(q, i)
	}
}

func (q *queue[K]) Len() int           { return len(q.entries) }
func (q *queue[K]) Less(i, j int) bool { return q.entries[i].due < q.entries[j].due }

func (q *queue[K]) Swap(i, j int) {
	q.entries[i], q.entries[j] = q.entries[j], q.entries[i]
	q.entries[i].agenda.place[q.clock], q.entries[j].agenda.place[q.clock] = int32(i+1), int32(j+1)
}

// Push and Pop carry no values, which would be boxed.
func (*queue[K]) Push(any) {}

func (q *queue[K]) Pop() any {
	last := len(q.entries) - 1
	q.entries[last] = queued[K]{}
	if q.entries = q.entries[:last]; cap(q.entries) > minShrink && last < cap(q.entries)/4 {
		q.entries = slices.Clone(q.entries)
	}
	return nil
}
