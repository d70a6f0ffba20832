package state

// A section of a DueMap is the keys that were deleted, and then each key that changed, with its value.

// Count implements [Saver].
func (r *DueMap[K, V]) Count(group Group) Count {
	g := &r.groups[group]
	return Count{Live: len(g.entries), Changed: g.dirty + len(g.deleted)}
}

// Save implements [Saver].
func (r *DueMap[K, V]) Save(sections *[Groups]Section) {
	for i := range r.groups {
		g := &r.groups[i]
		if g.entries == nil {
			continue
		}
		w := new(sections[i].Writer) // a copy, since the neighbours in memory belong to other cores
		switch {
		case sections[i].Snapshot:
			w.Uint(0)
			for _, m := range g.entries {
				r.write(w, m)
			}
		case g.dirty+len(g.deleted) > 0:
			w.Uint(uint64(len(g.deleted)))
			for j := range g.deleted {
				r.keys.Write(w, &g.deleted[j])
			}
			for _, m := range g.changed {
				if m.dirty {
					r.write(w, m)
				}
			}
		}
		sections[i].Writer = *w
		g.markSaved()
	}
}

func (r *DueMap[K, V]) write(w *Writer, m *DueEntry[K, V]) {
	r.keys.Write(w, &m.Key)
	r.values.Write(w, &m.Value)
	m.dirty, m.saved = false, true
}

func (g *dueGroup[K, V]) markSaved() {
	g.changed, g.dirty, g.deleted = nil, 0, nil
	if g.peak > minShrink && len(g.entries) < g.peak/4 {
		g.entries, g.peak = shrunk(g.entries), len(g.entries)
	}
}

// Load implements [Saver].
func (r *DueMap[K, V]) Load(group Group, sections []Reader) error {
	g, key := &r.groups[group], new(K)
	forgetNext := func(from *Reader) {
		var zero K
		*key = zero
		r.keys.Read(from, key)
		if g.entries[*key] != nil {
			r.Remove(g.entries[*key])
		}
	}
	for _, from := range sections {
		if !from.More() {
			continue
		}
		for deleted := from.Uint(); deleted > 0 && from.More(); deleted-- {
			forgetNext(&from)
		}
		for from.More() {
			forgetNext(&from)
			r.values.Read(&from, &r.Add(*key, group).Value)
		}
		if from.Err != nil {
			return from.Err
		}
	}
	for _, m := range g.entries {
		due := r.dueOf(&m.Value)
		if due == Never {
			return errMalformed
		}
		r.Changed(m, due)
		m.dirty, m.saved = false, true
	}
	g.markSaved()
	return nil
}
