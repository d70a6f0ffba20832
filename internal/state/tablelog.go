package state

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/sluice/sluice/internal/state/lsm"
)

func (t *Table[K, V]) unlogged() Size {
	return Size{Keys: t.dirty, Bytes: t.dirty * min(t.average, largeEntry)}
}

// logIfNeeded logs an entry that has changed, or that a rewrite still lacks. It returns the value if it has encoded all of it.
func (t *Table[K, V]) logIfNeeded(pane *Pane[K, V], i int32, key []byte) (value []byte) {
	e := &pane.Entries[i]
	switch {
	case t.backend.rewrite.isUnderWay && e.flags&isRewritten == 0:
	case e.flags&isDirty == 0 || t.logChanges(pane, i, key):
		return nil
	}
	return t.logWhole(pane, i, key)
}

func (t *Table[K, V]) logWhole(pane *Pane[K, V], i int32, key []byte) (value []byte) {
	e := &pane.Entries[i]
	value = t.encodeValue(t.form.Write, &e.Value)
	t.backend.log(e.Group, t.part, opPut, key, value)
	t.resize(pane, e, len(key)+len(value))
	e.flags = e.flags&^isDirty | isInLog | isRewritten
	pane.logged.add(e.Group)
	if t.form.elements != nil && e.size >= largeEntry {
		t.schedule.slots[i].growth = growth{elements: int32(t.form.elements(&e.Value))}
	}
	return value
}

// growth follows the size of a large entry, which is seldom encoded whole.
type growth struct {
	// elements were counted when it was last logged. Doubt is the bytes that have been guessed since it was whole.
	elements, doubt int32
}

// logChanges declines unless the entry is large, and its size is known well enough.
func (t *Table[K, V]) logChanges(pane *Pane[K, V], i int32, key []byte) bool {
	e := &pane.Entries[i]
	if t.form.writeChanges == nil || e.size < largeEntry || t.schedule.slots[i].doubt > e.size {
		return false
	}
	changes := t.encodeValue(t.form.writeChanges, &e.Value)
	t.backend.log(e.Group, t.part, opAppend, key, changes)
	g, size, elements := &t.schedule.slots[i].growth, int(e.size), t.form.elements(&e.Value)
	if elements > int(g.elements) {
		size += len(changes)
	} else {
		size = max(size*elements/max(int(g.elements), 1), 1)
	}
	g.elements, g.doubt = int32(elements), g.doubt+int32(len(changes)+max(int(e.size)-size, 0))
	t.resize(pane, e, size)
	e.flags &^= isDirty
	return true
}

func (t *Table[K, V]) flush() error {
	before := t.cached()
	defer func() {
		t.noteWeighed(t.cached()-before, max(before/4, min(t.backend.host.Budget.allowance(0)/8, 4*minCache), minCache/16))
	}()
	for _, pane := range t.warm {
		if pane.Cache == nil {
			continue
		}
		for few := range slices.Chunk(pane.changed, PrefetchRun) {
			t.prefetchEntries(pane, few)
			for _, i := range few {
				e := &pane.Entries[i]
				if e.flags&(isGone|isVacant) != 0 {
					e.flags &^= isDirty
				} else if key := t.encodeKey(pane.id, &e.Key, e.Group); !t.logChanges(pane, i, key) {
					t.logWhole(pane, i, key)
				}
			}
		}
		pane.changed = pane.changed[:0]
	}
	t.dirty = 0
	if t.schedule != nil {
		// Keys that have left give their memory back, although no new ones push them out.
		if pane := t.warm[0]; pane.gone+len(pane.vacant) > pane.keys-pane.uncached {
			if err := t.keepOnly(t.warm, func(*Entry[K, V]) bool { return true }); err != nil {
				return err
			}
		}
	}
	if t.total.Keys == 0 {
		t.tree.Clear()
		t.batch = lsm.Batch{}
		if t.schedule != nil {
			t.schedule.clear()
		}
	}
	return t.writeBatch()
}

func (t *Table[K, V]) beginRewrite() {
	t.rewritten = nil
	if slices.ContainsFunc(t.order, func(id PaneID) bool { return t.panes[id].uncached > 0 }) {
		t.rewritten = []byte{}
	}
	for _, pane := range t.warm {
		for i := 0; pane.Cache != nil && i < len(pane.Entries); i++ {
			pane.Entries[i].flags &^= isRewritten
		}
	}
}

// rewriteSome goes through the tree, and then the cache. An entry that leaves the cache meanwhile is logged as it does so.
func (t *Table[K, V]) rewriteSome(credit *int) (done bool, err error) {
	if t.rewritten != nil {
		return false, t.rewriteTree(credit)
	}
	for _, pane := range t.warm {
		for i := 0; pane.Cache != nil && i < len(pane.Entries); i++ {
			if e := &pane.Entries[i]; e.flags&(isRewritten|isGone|isVacant) == 0 {
				if *credit <= 0 {
					return false, t.encodingError()
				}
				t.logWhole(pane, int32(i), t.encodeKey(pane.id, &e.Key, e.Group))
				*credit -= int(e.size)
			}
		}
	}
	return true, t.encodingError()
}

func (t *Table[K, V]) rewriteTree(credit *int) error {
	var (
		next []byte
		pane *Pane[K, V]
	)
	err := t.tree.Scan(t.rewritten, func(key, value []byte) bool {
		if *credit <= 0 {
			next = bytes.Clone(key)
			return false
		}
		id, group := t.decodeKey(t.read(key))
		if pane == nil || pane.id != id {
			pane = t.panes[id]
		}
		if pane.Cache != nil {
			if _, isCached := pane.index[t.key]; isCached {
				*credit--
				return true
			}
		}
		t.backend.log(group, t.part, opPut, key, value)
		*credit -= len(key) + len(value)
		return true
	})
	t.rewritten = next
	return err
}

func (t *Table[K, V]) load(group Group, key Reader, pieces []Reader) error {
	size := len(key.Data)
	id, own := t.decodeKey(&key)
	if key.Err != nil || own != group {
		return cmp.Or(key.Err, ErrMalformed)
	}
	pane := t.Pane(id)
	i := t.Add(pane, t.key, group)
	e := &pane.Entries[i]
	for j := range pieces {
		size += len(pieces[j].Data)
		t.form.Read(&pieces[j], &e.Value)
		if pieces[j].Err != nil || pieces[j].More() {
			return cmp.Or(pieces[j].Err, ErrMalformed)
		}
	}
	if len(pieces) > 1 {
		size = len(t.encodeKey(id, &e.Key, group)) + len(t.encodeValue(t.form.Write, &e.Value))
	}
	t.resize(pane, e, size)
	t.backend.grown += decodedRatio * size
	e.flags |= isAhead | isInLog
	pane.logged.add(group)
	if t.schedule != nil {
		t.noteLoaded(i, e)
	}
	return nil
}

// noteLoaded schedules an entry that has just been decoded, and returns when it is due.
func (t *Table[K, V]) noteLoaded(i int32, e *Entry[K, V]) Times {
	due := t.form.due(&e.Value)
	t.schedule.bringForward(i, due)
	if t.form.elements != nil && e.size >= largeEntry {
		t.schedule.slots[i].elements = int32(t.form.elements(&e.Value))
	}
	return due
}
