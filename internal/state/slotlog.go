package state

import "slices"

// A section of slots is the keys that were deleted, and then each key that changed, with all its
// timers and the changes to its cells.

// Count implements [Saver]. It counts keys and elements alike.
func (s *Slots[K]) Count(group Group) Count { return s.groups[group].count }

// Save implements [Saver].
func (s *Slots[K]) Save(sections *[Groups]Section) {
	for i := range s.groups {
		g := &s.groups[i]
		if g.slots == nil {
			continue
		}
		w := new(sections[i].Writer) // a copy, since the neighbours in memory belong to other cores
		switch {
		case sections[i].Snapshot:
			w.Uint(0)
			s.writeGroup(w, g)
		case g.count.Changed > 0:
			w.Uint(uint64(len(g.deleted)))
			for j := range g.deleted {
				s.keys.Write(w, &g.deleted[j])
			}
			s.writeAll(w, g.changed, asChanges)
		}
		sections[i].Writer = *w
		g.markSaved()
	}
}

func (k *keyedSlot[K]) markSaved() { k.changed, k.listed, k.saved = 0, false, true }

func (g *slotGroup[K]) markSaved() {
	g.changed, g.deleted, g.count.Changed = nil, nil, 0
	if g.peak > minShrink && len(g.slots) < g.peak/4 {
		g.slots, g.peak = shrunk(g.slots), len(g.slots)
	}
}

func (s *Slots[K]) writeGroup(w *Writer, g *slotGroup[K]) {
	var (
		run [PrefetchRun]*keyedSlot[K]
		n   int
	)
	for _, k := range g.slots {
		run[n], n = k, n+1
		if n == PrefetchRun {
			s.writeAll(w, run[:], asSnapshot)
			n = 0
		}
	}
	s.writeAll(w, run[:n], asSnapshot)
}

func (s *Slots[K]) writeAll(w *Writer, slots []*keyedSlot[K], whole bool) {
	for few := range slices.Chunk(slots, PrefetchRun) {
		for _, k := range few {
			s.prefetched += int(k.timers.expiry) + int(k.live)
		}
		for _, k := range few {
			if k.first != nil {
				s.prefetched += k.first.count().Live
			}
		}
		for _, k := range few {
			s.prefetched += firstByte(&k.key)
		}
		for _, k := range few {
			if k.live > 0 {
				s.write(w, k, whole)
			}
		}
	}
}

func (s *Slots[K]) write(w *Writer, k *keyedSlot[K], whole bool) {
	s.keys.Write(w, &k.key)
	k.timers.write(w)
	k.markSaved()
	for i := range s.variables {
		c := k.at(i)
		w.Bool(c != nil)
		if c != nil {
			c.write(w, whole)
		}
	}
}

// Load implements [Saver].
func (s *Slots[K]) Load(group Group, sections []Reader) error {
	key := new(K)
	enter := func(r *Reader) {
		var zero K
		*key = zero
		s.keys.Read(r, key)
		s.Enter(*key, group)
		a := s.changeTimers()
		a.held, a.expiry, a.lists = Never, Never, nil
	}
	for i := range sections {
		r := &sections[i]
		if !r.More() {
			continue
		}
		for gone := r.count(0); gone > 0 && r.Err == nil; gone-- {
			enter(r)
			s.slot.first, s.slot.others = nil, nil
			s.Leave()
		}
		for r.More() {
			enter(r)
			s.slot.timers.read(r)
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
	for _, k := range s.groups[group].changed {
		k.markSaved()
	}
	s.groups[group].markSaved()
	return nil
}
