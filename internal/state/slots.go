package state

// Slots is the variables and timers of keys. A caller enters one key at a time, works on it through the scope, and leaves.
type Slots[K comparable] struct {
	Scope
	// Key is the key that has been entered.
	Key   K
	Group Group

	backend *Backend
	keys    *DueMap[K, slot]
	entry   int32
	// pendingKeys counts those that output may come of, and wasPending says that it includes the one in hand.
	pendingKeys int
	wasPending  bool
}

// NewSlots adds slots that hold no key to a backend.
func NewSlots[K comparable](b *Backend, keys Codec[K], variables []Variable) *Slots[K] {
	s := &Slots[K]{backend: b, entry: None}
	s.variables = variables
	s.keys = NewDueMap(b, keys, Form[slot]{
		Write:        func(w *Writer, k *slot) { k.write(w, len(variables), whole) },
		writeChanges: func(w *Writer, k *slot) { k.write(w, len(variables), onlyChanges) },
		Read:         func(r *Reader, k *slot) { k.read(r, variables) },
		elements:     func(k *slot) int { return k.elements(len(variables)) },
	}, func(k *slot) Times { return k.timers.due() })
	s.keys.table.Prefetch = func(k *slot) int {
		if k.first == nil {
			return 0
		}
		return k.first.len()
	}
	s.create = func() {
		s.entry = s.keys.Add(s.Key, s.Group)
		s.slot = &s.keys.At(s.entry).Value
		s.slot.timers = noTimers
	}
	b.parts[s.keys.table.part] = &restoredSlots[K]{Table: s.keys.table, slots: s}
	return s
}

// Enter opens a key's scope. It takes no memory unless something is then stored.
func (s *Slots[K]) Enter(key K, group Group) error {
	i, err := s.keys.Find(key, group)
	s.enter(key, group, i)
	return err
}

func (s *Slots[K]) enter(key K, group Group, i int32) {
	s.Key, s.Group, s.entry, s.slot, s.touched, s.wasPending = key, group, i, nil, false, false
	if i != None {
		s.slot = &s.keys.At(i).Value
		s.wasPending = s.slot.timers.arePending()
	}
}

// Earliest is at most the time at which the first key has something due.
func (s *Slots[K]) Earliest(by Clock) int64 { return s.keys.Earliest(by) }

// EnterDue enters the key that is due first, if one is before a time.
func (s *Slots[K]) EnterDue(by Clock, before int64) (found bool, _ error) {
	i, err := s.keys.NextDue(by, before)
	if i != None {
		s.enter(s.keys.At(i).Key, s.keys.At(i).Group, i)
	}
	return i != None, err
}

// Clear deletes every key, of which none may have a timer.
func (s *Slots[K]) Clear() { s.keys.Clear() }

// HasPending says whether any key has a timer, short of the input's end.
func (s *Slots[K]) HasPending() bool { return s.pendingKeys > 0 }

// Leave takes note of what has changed, deletes the key if nothing is left of it, and trims the backend.
func (s *Slots[K]) Leave() error {
	s.leave()
	return s.backend.Trim()
}

func (s *Slots[K]) leave() {
	k := s.slot
	s.slot = nil
	if k == nil || !s.touched {
		return
	}
	s.Commit()
	if s.wasPending {
		s.pendingKeys--
	}
	if k.timers.arePending() {
		s.pendingKeys++
	}
	if min(k.timers.timer(), k.timers.clockTimer().At) == Never {
		k.timers.lists = nil
	}
	if k.timers.lists == nil && k.elements(len(s.variables)) == 0 {
		s.keys.Remove(s.entry)
	} else {
		s.keys.Changed(s.entry, k.timers.due())
	}
}

// Peek returns a scope for reading a key's state between calls.
func Peek[K comparable](b *Backend, key K, at int64) (_ *Scope, ok bool) {
	restored, ok := b.parts[0].(*restoredSlots[K])
	if !ok {
		return nil, false
	}
	s := restored.slots
	scope := &Scope{Time: at, variables: s.variables, create: func() { panic("this state is only to be read") }}
	i, err := s.keys.Find(key, NewGrouper(restored.keys)(&key))
	if i != None {
		scope.slot = new(s.keys.At(i).Value)
	}
	return scope, err == nil
}

// restoredSlots is the table of some slots, which also counts the pending keys that it loads.
type restoredSlots[K comparable] struct {
	*Table[K, slot]
	slots *Slots[K]
	// fromFormat1 is called for each key of that format, which has been entered.
	fromFormat1 func()
}

func (r *restoredSlots[K]) load(group Group, key Reader, pieces []Reader) error {
	if err := r.Table.load(group, key, pieces); err != nil {
		return err
	}
	s := r.slots
	s.enter(r.key, group, s.keys.pane.index[r.key])
	if s.wasPending {
		s.pendingKeys++
	}
	if key.isFormat1 && r.fromFormat1 != nil {
		r.fromFormat1()
	}
	s.leave()
	return nil
}

const whole, onlyChanges = true, false

// write saves all the timers, and each cell that the key has.
func (k *slot) write(w *Writer, variables int, whole bool) {
	k.timers.write(w)
	for i := range variables {
		c := k.at(i)
		w.Bool(c != nil)
		if c != nil {
			c.write(w, whole)
		}
	}
}

func (k *slot) read(r *Reader, variables []Variable) {
	k.timers.read(r)
	for i := range variables {
		if r.Bool() {
			k.cell(i, variables).read(r)
		}
	}
}

func (k *slot) elements(variables int) (n int) {
	for i := range variables {
		if c := k.at(i); c != nil {
			n += c.len()
		}
	}
	if lists := k.timers.lists; lists != nil {
		n += len(lists.event) + len(lists.clock)
	}
	return n
}
