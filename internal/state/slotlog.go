package state

// A section of slots is the keys that were deleted, and then each key that changed, with its whole
// agenda and the changes to its cells.

// Count implements [Saver]. It counts keys and elements alike.
func (s *Slots[K]) Count(group Group) Count { return s.groups[group].count }

// Save implements [Saver].
func (s *Slots[K]) Save(sections *[Groups]Section) {
	for i := range s.groups {
		g, w := &s.groups[i], &sections[i].Writer
		switch {
		case g.slots == nil:
			continue
		case sections[i].Snapshot:
			w.Uint(0)
			for _, k := range g.slots {
				s.write(w, k, true)
			}
		case g.count.Changed > 0:
			w.Uint(uint64(len(g.deleted)))
			for j := range g.deleted {
				s.keys.Write(w, &g.deleted[j])
			}
			for _, k := range g.changed {
				if k.live > 0 {
					s.write(w, k, false)
				}
			}
		}
		g.markSaved()
	}
}

func (g *slotGroup[K]) markSaved() {
	for _, k := range g.changed {
		k.changed, k.listed, k.saved = 0, false, true
	}
	g.changed, g.deleted, g.count.Changed = nil, nil, 0
	if g.peak > minShrink && len(g.slots) < g.peak/4 {
		g.slots, g.peak = shrunk(g.slots), len(g.slots)
	}
}

func (s *Slots[K]) write(w *Writer, k *keyedSlot[K], whole bool) {
	s.keys.Write(w, &k.key)
	if w.Bool(k.agenda != nil); k.agenda != nil {
		k.agenda.write(w)
	}
	for _, c := range k.cells {
		if w.Bool(c != nil); c != nil {
			c.write(w, whole)
		}
	}
}

// Load implements [Saver].
func (s *Slots[K]) Load(group Group, sections [][]byte) error {
	key := new(K)
	enter := func(r *Reader) {
		var zero K
		*key = zero
		s.keys.Read(r, key)
		if s.Enter(*key, group); s.slot == nil {
			s.create()
		}
		if s.touched = true; s.slot.agenda != nil {
			a := s.slot.agenda
			a.Held, a.sweep, a.timers, a.alarms = Never, Never, nil, nil
		}
	}
	for _, section := range sections {
		if len(section) == 0 {
			continue
		}
		r := &Reader{Data: section}
		for range r.count(0) {
			enter(r)
			clear(s.slot.cells)
			s.Leave()
		}
		for r.More() {
			if enter(r); r.Bool() {
				s.Agenda().read(r)
			}
			for i := range s.variables {
				if r.Bool() {
					s.cell(i).read(r)
				}
			}
			s.Leave()
		}
		if r.Err != nil {
			return r.Err
		}
	}
	s.groups[group].markSaved()
	return nil
}
