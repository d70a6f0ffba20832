package state

import (
	"cmp"
	"slices"
)

// maxBatch bounds the bytes that wait to be written to a tree.
const maxBatch = 1 << 20

// encodeKey returns an entry's key in the tree and the log, which holds until the next call.
func (t *Table[K, V]) encodeKey(id PaneID, key *K, group Group) []byte {
	w := &t.encodedKey
	w.Data = append(t.appendPane(w.Data[:0], id), byte(group))
	t.keys.Write(w, key)
	return w.Data
}

func (t *Table[K, V]) appendPane(to []byte, id PaneID) []byte {
	if t.schedule != nil {
		return to
	}
	return AppendOrdered(AppendOrdered(to, id.Last), id.First-id.Last)
}

// decodeKey leaves the key in the table's scratch space.
func (t *Table[K, V]) decodeKey(r *Reader) (id PaneID, group Group) {
	if t.schedule == nil {
		id.Last = r.Ordered()
		id.First = id.Last + r.Ordered()
	}
	return id, t.decodeGroupAndKey(r)
}

func (t *Table[K, V]) decodeGroupAndKey(r *Reader) Group {
	var zero K
	group := Group(r.Uint())
	t.key = zero
	t.keys.Read(r, &t.key)
	return group
}

// read returns the table's reader, for bytes that this process has encoded.
func (t *Table[K, V]) read(data []byte) *Reader {
	t.reader = Reader{Data: data, isOwn: true}
	return &t.reader
}

func (t *Table[K, V]) encodeValue(write func(*Writer, *V), value *V) []byte {
	w := &t.encodedValue
	if w.Data = w.Data[:0]; cap(w.Data) > maxBatch {
		w.Data = nil
	}
	write(w, value)
	return w.Data
}

func (t *Table[K, V]) encodingError() error {
	if err := cmp.Or(t.encodedKey.Err, t.encodedValue.Err); err != nil {
		return unsavable(err)
	}
	return nil
}

// fetch brings an entry from the tree into the cache.
func (t *Table[K, V]) fetch(pane *Pane[K, V], key K, group Group) (int32, error) {
	t.key = key
	encoded := t.encodeKey(pane.id, &t.key, group)
	value, found, err := t.tree.Get(encoded)
	if !found || err != nil {
		return None, cmp.Or(err, t.encodingError())
	}
	t.decoded++
	if t.isThrashing(len(value), 1) {
		t.backend.host.Thrashing(t.backend.stage)
	}
	return t.decode(pane, group, len(encoded), value)
}

// decode caches the key in the scratch space.
func (t *Table[K, V]) decode(pane *Pane[K, V], group Group, keySize int, value []byte) (int32, error) {
	i := t.cache(pane, t.key, group, keySize+len(value))
	e := &pane.Entries[i]
	t.form.Read(t.read(value), &e.Value)
	if t.reader.Err != nil {
		return None, unreadable(t.reader.Err)
	}
	e.flags |= isInTree | isInLog
	if t.rewritten == nil {
		e.flags |= isRewritten // A rewrite is through with the tree.
	}
	pane.uncached--
	if t.schedule != nil {
		t.schedule.slots[i].inTree = t.noteLoaded(i, e)
	}
	return i, nil
}

func (t *Table[K, V]) tidy() error {
	if t.touches >= t.weighAt {
		if err := t.flush(); err != nil {
			return err
		}
	}
	if !t.isOverfull(0, t.total.Keys) {
		return nil
	}
	room := t.limit / 2
	return t.keepOnly(t.warm, func(e *Entry[K, V]) bool { return e.size >= largeEntry || t.claims(e, &room) })
}

func (t *Table[K, V]) evict(room int) error {
	var largest *Entry[K, V]
	for _, pane := range t.warm {
		for i := 0; pane.Cache != nil && i < len(pane.Entries); i++ {
			if e := &pane.Entries[i]; e.size >= largeEntry && e.flags&isUsed != 0 && (largest == nil || e.size > largest.size) {
				largest = e
			}
		}
	}
	t.pinned = 0
	if largest != nil {
		t.pinned = t.cost(largest.size)
	}
	t.spare = nil
	return t.keepOnly(t.warm, func(e *Entry[K, V]) bool { return e == largest || t.claims(e, &room) })
}

// claims gives an entry some of the room, if it has been used again and fits.
func (t *Table[K, V]) claims(e *Entry[K, V], room *int) bool {
	if e.flags&isUsed == 0 || t.cost(e.size) > *room {
		return false
	}
	*room -= t.cost(e.size)
	return true
}

// keepOnly moves the other entries of some panes to the tree.
func (t *Table[K, V]) keepOnly(panes []*Pane[K, V], stays func(*Entry[K, V]) bool) error {
	for _, pane := range panes {
		if pane.Cache == nil {
			continue
		}
		kept := 0
		t.dirty, pane.changed = t.dirty-len(pane.changed), pane.changed[:0]
		for i := range pane.Entries {
			switch e := &pane.Entries[i]; {
			case e.flags&isVacant != 0:
			case e.flags&isGone == 0 && stays(e):
				if e.flags &^= isUsed; e.flags&isDirty != 0 {
					pane.changed = append(pane.changed, int32(kept))
				}
				pane.Entries[kept] = *e
				if t.schedule != nil {
					t.schedule.slots[kept] = t.schedule.slots[i]
				}
				kept++
			default:
				if err := t.moveToTree(pane, int32(i)); err != nil {
					return err
				}
			}
		}
		t.dirty += len(pane.changed)
		t.truncate(pane, kept)
	}
	t.forgetColdPanes()
	return t.writeBatch()
}

func (t *Table[K, V]) moveToTree(pane *Pane[K, V], i int32) error {
	e := &pane.Entries[i]
	key, due := t.encodeKey(pane.id, &e.Key, e.Group), never
	if e.flags&isGone != 0 {
		t.batch.Delete(key)
	} else {
		value := t.logIfNeeded(pane, i, key)
		if e.flags&isAhead != 0 {
			if value == nil {
				value = t.encodeValue(t.form.Write, &e.Value)
				t.resize(pane, e, len(key)+len(value))
			}
			t.batch.Put(key, value)
		}
		pane.uncached++
		if t.schedule != nil {
			due = t.form.due(&e.Value)
		}
	}
	t.count(e.size, -1)
	if t.schedule != nil {
		t.schedule.moveToTree(i, key, due)
	}
	if t.batch.Size() < maxBatch {
		return nil
	}
	return t.writeBatch()
}

func (t *Table[K, V]) writeBatch() error {
	t.average = t.total.Bytes / max(t.total.Keys-t.unsized.entries, 1)
	err := t.encodingError()
	if err == nil {
		err = t.tree.Write(&t.batch)
	}
	if err == nil && t.schedule != nil {
		err = t.schedule.write()
	}
	return err
}

// truncate finishes an eviction that has moved the entries which stay to the front.
func (t *Table[K, V]) truncate(pane *Pane[K, V], kept int) {
	had := len(pane.Entries)
	if kept == 0 && t.schedule == nil {
		t.dropCache(pane)
		return
	}
	pane.Entries, pane.vacant, pane.gone = slices.Delete(pane.Entries, kept, had), nil, 0
	clear(pane.index)
	if cap(pane.Entries) > max(4*kept, minCache/t.overhead*2) || t.total.Keys == 0 {
		pane.Entries, pane.index, pane.changed = slices.Clone(pane.Entries), make(map[K]int32, kept), slices.Clone(pane.changed)
	}
	for i := range pane.Entries {
		pane.index[pane.Entries[i].Key] = int32(i)
	}
	if t.schedule != nil {
		t.schedule.truncate(kept)
	}
}
