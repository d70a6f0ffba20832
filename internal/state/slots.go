package state

import "slices"

// Slots is the variables and timers of some key groups of one stage. A caller enters one key at a
// time, works on it through the scope, and leaves. It is not safe for concurrent use.
type Slots[K comparable] struct {
	Scope
	// Key is the key that has been entered.
	Key K

	group   Group
	current *keyedSlot[K]

	keys        Codec[K]
	groups      [Groups]slotGroup[K]
	queues      [2]timerQueue[K]
	pendingKeys int
	prefetched  int // see PrefetchRun
}

type slotGroup[K comparable] struct {
	slots   map[K]*keyedSlot[K]
	peak    int
	changed []*keyedSlot[K]
	deleted []K
	count   Count
}

type keyedSlot[K comparable] struct {
	slot
	key K
	// live and changed are what the slot adds to its group's count.
	live, changed int32
	group         Group
	listed, saved bool
	// pending says that output may come of its timers or held records.
	pending bool
}

// minShrink is the size below which a map or a heap is not worth copying to free memory.
const minShrink = 256

// maxStale is how many deleted keys a group's list of changes may hold, beyond one for each live key.
const maxStale = 16

// NewSlots returns slots that hold no key.
func NewSlots[K comparable](keys Codec[K], variables []Variable) *Slots[K] {
	s := &Slots[K]{keys: keys, queues: [...]timerQueue[K]{{clock: EventTime}, {clock: WallClock}}}
	s.variables = variables
	s.create = func() {
		g := &s.groups[s.group]
		if g.slots == nil {
			g.slots = map[K]*keyedSlot[K]{}
		}
		s.current = &keyedSlot[K]{slot: slot{timers: noTimers}, key: s.Key, group: s.group}
		s.slot, g.slots[s.Key], g.peak = &s.current.slot, s.current, max(g.peak, len(g.slots)+1)
	}
	return s
}

// Enter opens a key's scope. It takes no memory unless something is then stored.
func (s *Slots[K]) Enter(key K, group Group) { s.enter(key, group, s.groups[group].slots[key]) }

func (s *Slots[K]) enter(key K, group Group, k *keyedSlot[K]) {
	s.Key, s.group, s.current, s.slot, s.touched, s.timersChanged = key, group, k, nil, false, false
	if k != nil {
		s.slot = &k.slot
	}
}

// Earliest returns when the first key has something due, or Never.
func (s *Slots[K]) Earliest(by Clock) int64 {
	if len(s.queues[by].entries) == 0 {
		return Never
	}
	return s.queues[by].entries[0].due
}

// EnterEarliest enters the key that [Slots.Earliest] speaks of.
func (s *Slots[K]) EnterEarliest(by Clock) {
	k := s.queues[by].entries[0].keyedSlot
	s.enter(k.key, k.group, k)
}

// HasPending says whether any key has a timer or a held record, short of the input's end.
func (s *Slots[K]) HasPending() bool { return s.pendingKeys > 0 }

// Leave takes note of what has changed, and deletes the key if nothing is left of it.
func (s *Slots[K]) Leave() {
	k := s.current
	if k == nil {
		return
	}
	s.Commit()
	var n Count
	for i := range s.variables {
		if c := k.at(i); c != nil {
			of := c.count()
			n.Live, n.Changed = n.Live+of.Live, n.Changed+of.Changed
		}
	}
	if s.timersChanged || n.Live == 0 {
		s.reschedule(k, n.Live == 0)
	}
	g := &s.groups[k.group]
	switch {
	case n.Live == 0 && k.timers.place == [2]int32{}:
		delete(g.slots, k.key)
		n, k.first, k.others = (Count{}), nil, nil
		if k.saved {
			g.deleted = append(g.deleted, k.key)
			g.count.Changed++
		}
	case s.touched || k.listed:
		n.Live, n.Changed = n.Live+1, n.Changed+1
		if !k.listed {
			k.listed, g.changed = true, append(g.changed, k)
		}
	default:
		return
	}
	g.count.Live, g.count.Changed = g.count.Live+n.Live-int(k.live), g.count.Changed+n.Changed-int(k.changed)
	k.live, k.changed = int32(n.Live), int32(n.Changed)
	// Keys that come and go between checkpoints leave nothing to save, so no save would drop them.
	if len(g.changed) > 2*len(g.slots)+maxStale {
		g.changed = slices.DeleteFunc(g.changed, func(k *keyedSlot[K]) bool { return k.live == 0 })
	}
}

func (s *Slots[K]) reschedule(k *keyedSlot[K], empty bool) {
	a := &k.timers
	if empty {
		a.expiry = Never
	}
	s.queues[EventTime].update(k)
	s.queues[WallClock].update(k)
	if k.pending {
		s.pendingKeys--
	}
	k.pending = min(a.held, a.timer()) < AtEnd || a.clockTimer().At != Never
	if k.pending {
		s.pendingKeys++
	}
	if min(a.timer(), a.clockTimer().At) == Never {
		a.lists = nil
	}
}

// Peek returns a scope for reading a key's state between calls.
func (s *Slots[K]) Peek(key K, group Group, at int64) *Scope {
	scope := &Scope{Time: at, variables: s.variables, create: func() { panic("this state is only to be read") }}
	if k := s.groups[group].slots[key]; k != nil {
		scope.slot = &k.slot
	}
	return scope
}
