package state

// Format 1 saved a key group as a snapshot or as changes, of a backend's first part. It gave keys and values
// no lengths, so they are decoded here to find where they end, and are then replayed as today's operations.

// FromFormat1 gives a table the way to the present id of a pane that was saved in that format.
func (t *Table[K, V]) FromFormat1(renumber func(PaneID) PaneID) { t.renumber = renumber }

// FromFormat1 has the slots empty a list that only format 1 filled, and hand its elements over with their key entered.
func FromFormat1[K comparable, V any](s *Slots[K], list string, take func(V)) {
	s.backend.parts[0].(*restoredSlots[K]).fromFormat1 = func() {
		DeleteFromList(&s.Scope, list, func(element V) bool {
			take(element)
			return true
		})
	}
}

// IsFormat1 says that a value may be followed by others, so its end cannot be told from that of the data.
func (r *Reader) IsFormat1() bool { return r.isFormat1 }

func (b *Backend) replayFormat1(s Section, r *Reader) {
	r.isFormat1 = true
	if s.form == snapshotOfFormat1 {
		b.replay.inFormat1.add(s.Group)
		b.replayOne(s.Group, 0, opDropBefore, afterAll, nil)
	} else if !b.replay.inFormat1.has(s.Group) {
		r.Data = nil // Its snapshot has been dropped, so a later one follows, or the group is empty.
	}
	if table, ok := b.parts[0].(interface{ replayFormat1(Group, *Reader) }); ok && r.More() {
		table.replayFormat1(s.Group, r)
	}
}

// A section of panes was a series of these operations.
const (
	opPane1 = iota // its id: the puts that follow belong to it
	opPut1         // a key and a value
	opDrop1        // the id of a pane
)

func (t *Table[K, V]) replayFormat1(group Group, r *Reader) {
	var id PaneID
	readKey := func() []byte {
		t.key = *new(K)
		t.keys.Read(r, &t.key)
		return t.encodeKey(id, &t.key, group)
	}
	readEntry := func(verb uint64) {
		key := readKey()
		rest := r.Data
		t.form.Read(r, new(V))
		t.backend.replayOne(group, 0, verb, key, rest[:len(rest)-len(r.Data)])
	}
	if t.schedule != nil { // The keys that were deleted, and then those that changed.
		for n := r.count(0); n > 0 && r.Err == nil; n-- {
			t.backend.replayOne(group, 0, opDelete, readKey(), nil)
		}
		for r.More() {
			readEntry(map[bool]uint64{false: opPut, true: opAppend}[t.form.writeChanges != nil])
		}
	}
	for r.More() {
		switch op := r.Uint(); op {
		case opPane1, opDrop1:
			id.First = r.Int()
			id.Last = id.First + r.Int()
			if t.renumber != nil {
				id = t.renumber(id)
			}
			if op == opDrop1 {
				t.backend.replayOne(group, 0, opDropBefore, AppendOrdered(nil, id.Last+1), nil)
			}
		case opPut1:
			readEntry(opPut)
		default:
			r.fail(ErrMalformed)
		}
	}
}
