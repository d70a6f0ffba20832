package state

import (
	"container/heap"
	"iter"
	"maps"
	"slices"
)

// A Roster is the state of some key groups of one stage: one value for each key, due at an event time.
// A key is one object, where [Slots] needs several. It is not safe for concurrent use.
type Roster[K comparable, V any] struct {
	keys   Codec[K]
	values Codec[V]
	dueOf  func(*V) int64

	groups [Groups]rosterGroup[K, V]
	size   int
	turns  turns[K, V]
}

type rosterGroup[K comparable, V any] struct {
	members map[K]*Member[K, V]
	peak    int
	changed []*Member[K, V]
	// dirty counts those in changed that have not been removed since.
	dirty   int
	deleted []K
}

// A Member is one key of a roster.
type Member[K comparable, V any] struct {
	Key   K
	Value V

	// turn is the time of its place in the heap. It may be before the value is due, since most values
	// keep putting their time off, and moving them each time would cost more than waking them early.
	turn         int64
	group        Group
	dirty, saved bool
}

// NewRoster returns an empty roster.
func NewRoster[K comparable, V any](keys Codec[K], values Codec[V], dueOf func(*V) int64) *Roster[K, V] {
	return &Roster[K, V]{keys: keys, values: values, dueOf: dueOf}
}

// Len counts the keys.
func (r *Roster[K, V]) Len() int { return r.size }

// Find returns nil for a key that is not there.
func (r *Roster[K, V]) Find(key K, group Group) *Member[K, V] { return r.groups[group].members[key] }

// All yields the members in no fixed order.
func (r *Roster[K, V]) All() iter.Seq[*Member[K, V]] {
	return func(yield func(*Member[K, V]) bool) {
		for i := range r.groups {
			for member := range maps.Values(r.groups[i].members) {
				if !yield(member) {
					return
				}
			}
		}
	}
}

// Add takes in a key that is not there. The caller fills in its value, and then calls Changed.
func (r *Roster[K, V]) Add(key K, group Group) *Member[K, V] {
	g, m := &r.groups[group], &Member[K, V]{Key: key, turn: Never, group: group}
	if g.members == nil {
		g.members = map[K]*Member[K, V]{}
	}
	g.members[key] = m
	g.peak, r.size = max(g.peak, len(g.members)), r.size+1
	return m
}

// Changed notes that a value has changed, and is now due at a time.
func (r *Roster[K, V]) Changed(m *Member[K, V], due int64) {
	if !m.dirty {
		g := &r.groups[m.group]
		m.dirty, g.changed, g.dirty = true, append(g.changed, m), g.dirty+1
	}
	if due < m.turn {
		m.turn, r.turns = due, append(r.turns, turn[K, V]{due, m})
		heap.Fix(&r.turns, len(r.turns)-1)
	}
}

// Remove deletes a key.
func (r *Roster[K, V]) Remove(m *Member[K, V]) {
	g := &r.groups[m.group]
	delete(g.members, m.Key)
	if r.size--; m.dirty {
		g.dirty--
	}
	if m.saved {
		g.deleted = append(g.deleted, m.Key)
	}
	*m = Member[K, V]{turn: Never}
	// Keys that come and go between checkpoints leave nothing to save, so no save would drop them.
	if len(g.changed) > 2*g.dirty+maxStale {
		g.changed = slices.DeleteFunc(g.changed, func(m *Member[K, V]) bool { return !m.dirty })
	}
}

// NextDue returns the member that is due first, or nil if none is before a time. The caller must make it
// due later, or remove it.
func (r *Roster[K, V]) NextDue(before int64) *Member[K, V] {
	for len(r.turns) > 0 && r.turns[0].at < before {
		first := &r.turns[0]
		if first.at != first.member.turn {
			heap.Pop(&r.turns)
			continue
		}
		due := r.dueOf(&first.member.Value)
		if due == first.at {
			return first.member
		}
		first.at, first.member.turn = due, due
		heap.Fix(&r.turns, 0)
	}
	return nil
}

// turns is a heap. A turn whose member names another time is stale, and is dropped when it comes up.
type turns[K comparable, V any] []turn[K, V]

type turn[K comparable, V any] struct {
	at     int64
	member *Member[K, V]
}

func (t *turns[K, V]) Len() int           { return len(*t) }
func (t *turns[K, V]) Less(i, j int) bool { return (*t)[i].at < (*t)[j].at }
func (t *turns[K, V]) Swap(i, j int)      { (*t)[i], (*t)[j] = (*t)[j], (*t)[i] }

// Push and Pop carry no values, which would be boxed.
func (*turns[K, V]) Push(any) {}

func (t *turns[K, V]) Pop() any {
	if *t = slices.Delete(*t, len(*t)-1, len(*t)); cap(*t) > minShrink && len(*t) < cap(*t)/4 {
		*t = slices.Clone(*t)
	}
	return nil
}
