package state

import (
	"container/heap"
	"iter"
	"maps"
	"slices"
)

// A DueMap is the state of some key groups of one stage: one value for each key, due at an event time.
// A key is one object, where [Slots] needs several. It is not safe for concurrent use.
type DueMap[K comparable, V any] struct {
	keys   Codec[K]
	values Codec[V]
	dueOf  func(*V) int64

	groups [Groups]dueGroup[K, V]
	size   int
	heap   dueHeap[K, V]
}

type dueGroup[K comparable, V any] struct {
	entries map[K]*DueEntry[K, V]
	peak    int
	changed []*DueEntry[K, V]
	// dirty counts those in changed that have not been removed since.
	dirty   int
	deleted []K
}

// A DueEntry is one key of a DueMap.
type DueEntry[K comparable, V any] struct {
	Key   K
	Value V

	// scheduled is the time of its place in the heap. It may be before the value is due, since most values
	// keep putting their time off, and moving them each time would cost more than waking them early.
	scheduled    int64
	group        Group
	dirty, saved bool
}

// NewDueMap returns an empty map.
func NewDueMap[K comparable, V any](keys Codec[K], values Codec[V], dueOf func(*V) int64) *DueMap[K, V] {
	return &DueMap[K, V]{keys: keys, values: values, dueOf: dueOf}
}

// Len counts the keys.
func (r *DueMap[K, V]) Len() int { return r.size }

// Find returns nil for a key that is not there.
func (r *DueMap[K, V]) Find(key K, group Group) *DueEntry[K, V] { return r.groups[group].entries[key] }

// All yields the entries in no fixed order.
func (r *DueMap[K, V]) All() iter.Seq[*DueEntry[K, V]] {
	return func(yield func(*DueEntry[K, V]) bool) {
		for i := range r.groups {
			for member := range maps.Values(r.groups[i].entries) {
				if !yield(member) {
					return
				}
			}
		}
	}
}

// Add takes in a key that is not there. The caller fills in its value, and then calls Changed.
func (r *DueMap[K, V]) Add(key K, group Group) *DueEntry[K, V] {
	g, m := &r.groups[group], &DueEntry[K, V]{Key: key, scheduled: Never, group: group}
	if g.entries == nil {
		g.entries = map[K]*DueEntry[K, V]{}
	}
	g.entries[key] = m
	g.peak, r.size = max(g.peak, len(g.entries)), r.size+1
	return m
}

// Changed notes that a value has changed, and is now due at a time.
func (r *DueMap[K, V]) Changed(m *DueEntry[K, V], due int64) {
	if !m.dirty {
		g := &r.groups[m.group]
		m.dirty, g.changed, g.dirty = true, append(g.changed, m), g.dirty+1
	}
	if due < m.scheduled {
		m.scheduled, r.heap = due, append(r.heap, dueItem[K, V]{due, m})
		heap.Fix(&r.heap, len(r.heap)-1)
	}
}

// Remove deletes a key.
func (r *DueMap[K, V]) Remove(m *DueEntry[K, V]) {
	g := &r.groups[m.group]
	delete(g.entries, m.Key)
	r.size--
	if m.dirty {
		g.dirty--
	}
	if m.saved {
		g.deleted = append(g.deleted, m.Key)
	}
	*m = DueEntry[K, V]{scheduled: Never}
	// Keys that come and go between checkpoints leave nothing to save, so no save would drop them.
	if len(g.changed) > 2*g.dirty+maxStale {
		g.changed = slices.DeleteFunc(g.changed, func(m *DueEntry[K, V]) bool { return !m.dirty })
	}
}

// NextDue returns the entry that is due first, or nil if none is before a time. The caller must make it
// due later, or remove it.
func (r *DueMap[K, V]) NextDue(before int64) *DueEntry[K, V] {
	for len(r.heap) > 0 && r.heap[0].at < before {
		first := &r.heap[0]
		if first.at != first.entry.scheduled {
			heap.Pop(&r.heap)
			continue
		}
		due := r.dueOf(&first.entry.Value)
		if due == first.at {
			return first.entry
		}
		first.at, first.entry.scheduled = due, due
		heap.Fix(&r.heap, 0)
	}
	return nil
}

// A dueHeap has the earliest item first. One whose entry is scheduled for another time is stale, and is dropped when it comes up.
type dueHeap[K comparable, V any] []dueItem[K, V]

type dueItem[K comparable, V any] struct {
	at    int64
	entry *DueEntry[K, V]
}

func (t *dueHeap[K, V]) Len() int           { return len(*t) }
func (t *dueHeap[K, V]) Less(i, j int) bool { return (*t)[i].at < (*t)[j].at }
func (t *dueHeap[K, V]) Swap(i, j int)      { (*t)[i], (*t)[j] = (*t)[j], (*t)[i] }

// Push and Pop carry no values, which would be boxed.
func (*dueHeap[K, V]) Push(any) {}

func (t *dueHeap[K, V]) Pop() any {
	*t = slices.Delete(*t, len(*t)-1, len(*t))
	if cap(*t) > minShrink && len(*t) < cap(*t)/4 {
		*t = slices.Clone(*t)
	}
	return nil
}
