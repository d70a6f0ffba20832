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

// A timerQueue is the keys that have something due by one clock, as a heap.
type timerQueue[K comparable] struct {
	clock   Clock
	entries []queuedKey[K]
}

type queuedKey[K comparable] struct {
	due int64
	*keyedSlot[K]
}

// update puts a key in its place, or takes it out.
func (q *timerQueue[K]) update(k *keyedSlot[K]) {
	due, i := k.timers.due(q.clock), int(k.timers.place[q.clock])-1
	switch {
	case i < 0 && due == Never:
	case i < 0:
		q.entries = append(q.entries, queuedKey[K]{due, k})
		k.timers.place[q.clock] = int32(len(q.entries))
		heap.Fix(q, len(q.entries)-1)
	case due == Never:
		heap.Remove(q, i)
		k.timers.place[q.clock] = 0
	case due != q.entries[i].due:
		q.entries[i].due = due
		heap.Fix(q, i)
	}
}

func (q *timerQueue[K]) Len() int           { return len(q.entries) }
func (q *timerQueue[K]) Less(i, j int) bool { return q.entries[i].due < q.entries[j].due }

func (q *timerQueue[K]) Swap(i, j int) {
	q.entries[i], q.entries[j] = q.entries[j], q.entries[i]
	q.entries[i].timers.place[q.clock], q.entries[j].timers.place[q.clock] = int32(i+1), int32(j+1)
}

// Push and Pop carry no values, which would be boxed.
func (*timerQueue[K]) Push(any) {}

func (q *timerQueue[K]) Pop() any {
	last := len(q.entries) - 1
	q.entries[last] = queuedKey[K]{}
	q.entries = q.entries[:last]
	if cap(q.entries) > minShrink && last < cap(q.entries)/4 {
		q.entries = slices.Clone(q.entries)
	}
	return nil
}
