package state

import "unsafe"

// A DueMap is a table with one value for each key, which says when it is due. An entry's index holds until the next [Backend.Trim].
type DueMap[K comparable, V any] struct {
	table *Table[K, V]
	pane  *Pane[K, V]
}

// NewDueMap adds an empty map to a backend. When a value is due must follow from what is saved of it.
func NewDueMap[K comparable, V any](b *Backend, keys Codec[K], form Form[V], due func(*V) Times) *DueMap[K, V] {
	form.due = due
	t := NewTable(b, keys, form)
	t.schedule, t.overhead = newSchedule(b), t.overhead+int(unsafe.Sizeof(scheduled{})+unsafe.Sizeof(dueItem{}))
	return &DueMap[K, V]{t, t.Pane(PaneID{})}
}

// Len counts the keys.
func (m *DueMap[K, V]) Len() int { return m.pane.keys }

// At returns an entry, which may move when another is added or found.
func (m *DueMap[K, V]) At(i int32) *Entry[K, V] { return &m.pane.Entries[i] }

// Find returns [None] for a key that is not there.
func (m *DueMap[K, V]) Find(key K, group Group) (int32, error) {
	return m.table.Find(m.pane, key, group)
}

// Add takes in a key that Find has not found. The caller fills in its value, and then calls Changed.
func (m *DueMap[K, V]) Add(key K, group Group) int32 { return m.table.Add(m.pane, key, group) }

// Changed notes that a value has changed, and when it is now due.
func (m *DueMap[K, V]) Changed(i int32, due Times) {
	m.table.Touch(m.pane, i)
	if inHeap := &m.table.schedule.slots[i].inHeap; due[EventTime] < inHeap[EventTime] || due[WallClock] < inHeap[WallClock] {
		m.table.schedule.bringForward(i, due)
	}
}

// Remove deletes a key.
func (m *DueMap[K, V]) Remove(i int32) {
	m.table.schedule.slots[i].inHeap = never
	m.table.remove(m.pane, i)
}

// Clear deletes every key, without reading any.
func (m *DueMap[K, V]) Clear() {
	t, pane := m.table, m.pane
	for group := range pane.logged.all() {
		t.backend.log(group, t.part, opDropBefore, afterAll, nil)
	}
	t.tree.Clear()
	t.schedule.clear()
	t.schedule.truncate(0)
	*pane = Pane[K, V]{Cache: &Cache[K, V]{index: map[K]int32{}}}
	t.total, t.cacheSize = Size{}, cacheSize{overhead: t.overhead, limit: t.limit, weighAt: t.weighAt}
}

// Earliest is at most the time at which the first key is due.
func (m *DueMap[K, V]) Earliest(by Clock) int64 {
	order := &m.table.schedule.clocks[by]
	if len(order.heap.items) == 0 {
		return order.first
	}
	return min(order.first, order.heap.items[0].at)
}

// NextDue returns the entry that is due first, or [None] if none is before a time. It comes up again until
// it is due later, or is removed.
func (m *DueMap[K, V]) NextDue(by Clock, before int64) (int32, error) {
	s := m.table.schedule
	for h := &s.clocks[by].heap; ; {
		earliest := m.Earliest(by)
		if earliest >= before {
			return None, nil
		}
		if len(h.items) == 0 || h.items[0].at > earliest {
			if err := m.wake(by, before); err != nil {
				return None, m.table.backend.blame(err)
			}
			continue
		}
		first := &h.items[0]
		inHeap := &s.slots[first.entry].inHeap[by]
		if *inHeap != first.at {
			h.pop()
			continue
		}
		switch *inHeap = m.table.form.due(&m.At(first.entry).Value)[by]; *inHeap {
		case first.at:
			return first.entry, nil
		case Never:
			h.pop()
		default:
			first.at = *inHeap
			h.sinkFirst()
		}
	}
}

// wake brings the entries that are due first from the tree into the cache, few enough to stay there until their turn.
func (m *DueMap[K, V]) wake(by Clock, before int64) error {
	const most = 128
	t := m.table
	room := min(minCache, t.backend.host.Budget.allowance(0)) / 8
	keys, err := t.schedule.clocks[by].take(min(1+room/t.cost(0), most), before)
	for _, key := range keys {
		_, group := t.decodeKey(t.read(key))
		i, isCached := m.pane.index[t.key]
		if !isCached && err == nil {
			i, err = t.fetch(m.pane, t.key, group)
			t.decoded += wakeWeight - 1
		}
		if err != nil {
			return err
		} else if i == None {
			return unreadable(errKeyChanges)
		}
		t.schedule.slots[i].inTree[by] = Never
	}
	return err
}

// Reserve lets so many more entries stay decoded, as far as the budget allows. It is for those that will soon be needed again.
func (m *DueMap[K, V]) Reserve(entries int) { m.table.reserved = entries }

// Grew says that an entry has gained so many bytes. Values that are suddenly far larger would otherwise go unseen for long.
func (m *DueMap[K, V]) Grew(size int) {
	t := m.table
	t.unseen += max(size-t.cost(0), 0)
	if t.unseen > minCache {
		t.touches, t.backend.grown = max(t.touches, 1), t.backend.grown+t.unseen
		t.weighAt, t.unseen = t.touches, 0
	}
}

// Rows returns copies of the first few entries from a place on, or none if there are no more. It empties the cache.
func (m *DueMap[K, V]) Rows(from []byte) ([]Row[K, V], error) {
	return m.table.Rows([]PaneID{{}}, from)
}
