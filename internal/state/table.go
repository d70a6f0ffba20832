package state

import (
	"cmp"
	"slices"
)

// A Table is the state of some key groups of one stage: values by pane and key. A pane is a set of
// values that end together, such as a window. It is not safe for concurrent use.
type Table[K comparable, V any] struct {
	// Prefetch, if set, reads what a value points to, and returns any number. See [PrefetchRun].
	Prefetch func(*V) int
	// FromFormat1, if set, gives the present id of a pane that was saved in format 1.
	FromFormat1 func(PaneID) PaneID

	prefetched int
	runs       [PrefetchRun]Run

	keys   Codec[K]
	values Codec[V]

	panes  map[PaneID]*Pane[K, V]
	order  []PaneID    // ascending
	spare  *Pane[K, V] // an emptied pane, so that steady windows allocate nothing
	drops  [Groups][]PaneID
	counts [Groups]Count
}

// A PaneID is the numbers of the first and last window that a pane's values belong to.
type PaneID struct{ First, Last int64 }

func (id PaneID) compare(other PaneID) int {
	return cmp.Or(cmp.Compare(id.Last, other.Last), cmp.Compare(id.First, other.First))
}

func (id PaneID) write(w *Writer) {
	w.Int(id.First)
	w.Int(id.Last - id.First)
}

func (t *Table[K, V]) readPaneID(r *Reader, isFormat1 bool) PaneID {
	first := r.Int()
	id := PaneID{first, first + r.Int()}
	if isFormat1 && t.FromFormat1 != nil {
		return t.FromFormat1(id)
	}
	return id
}

// A Pane holds its entries as dense columns, which makes firing and saving plain scans.
type Pane[K comparable, V any] struct {
	Keys   []K
	Values []V

	counts  *[Groups]Count
	index   map[K]int32
	groups  []Group
	dirty   []bool
	changed []int32 // the entries that are dirty
	saved   int     // the entries below this are in the log
}

// maxSpare keeps one huge window from holding its memory for ever.
const maxSpare = 1 << 16

// NewTable returns an empty table.
func NewTable[K comparable, V any](keys Codec[K], values Codec[V]) *Table[K, V] {
	return &Table[K, V]{keys: keys, values: values, panes: map[PaneID]*Pane[K, V]{}}
}

// Pane returns the pane with an id, creating it if need be. A dropped id must not be used again.
func (t *Table[K, V]) Pane(id PaneID) *Pane[K, V] {
	pane := t.panes[id]
	if pane != nil {
		return pane
	}
	pane, t.spare = t.spare, nil
	if pane == nil {
		pane = &Pane[K, V]{counts: &t.counts, index: map[K]int32{}}
	}
	t.panes[id] = pane
	at, _ := slices.BinarySearchFunc(t.order, id, PaneID.compare)
	t.order = slices.Insert(t.order, at, id)
	return pane
}

// IDs lists the panes by their last windows. It holds until the next is created or dropped.
func (t *Table[K, V]) IDs() []PaneID { return t.order }

// Drop deletes a pane with all its values.
func (t *Table[K, V]) Drop(id PaneID) {
	pane := t.panes[id]
	if pane == nil {
		return
	}
	delete(t.panes, id)
	if at, _ := slices.BinarySearchFunc(t.order, id, PaneID.compare); at == 0 {
		t.order = t.order[1:]
	} else {
		t.order = slices.Delete(t.order, at, at+1)
	}
	var logged [Groups]bool
	for i, group := range pane.groups {
		count := &t.counts[group]
		count.Live--
		if pane.dirty[i] {
			count.Changed--
		}
		if i < pane.saved && !logged[group] {
			logged[group] = true
			t.drops[group] = append(t.drops[group], id)
			count.Changed++
		}
	}
	if len(pane.Keys) <= maxSpare {
		pane.empty()
		t.spare = pane
	}
}

func (p *Pane[K, V]) empty() {
	clear(p.index)
	clear(p.Keys)
	clear(p.Values)
	p.Keys, p.Values, p.groups, p.dirty, p.changed, p.saved = p.Keys[:0], p.Values[:0], p.groups[:0], p.dirty[:0], p.changed[:0], 0
}

// Find returns the index of a key's entry.
func (p *Pane[K, V]) Find(key K) (int32, bool) {
	i, found := p.index[key]
	return i, found
}

// Put sets a key's value.
func (p *Pane[K, V]) Put(key K, group Group, value V) {
	i, found := p.index[key]
	if found {
		p.Values[i] = value
	} else {
		i = int32(len(p.Keys))
		p.index[key] = i
		p.Keys, p.Values = append(p.Keys, key), append(p.Values, value)
		p.groups, p.dirty = append(p.groups, group), append(p.dirty, false)
		p.counts[group].Live++
	}
	p.Touch(i)
}

// Touch notes that an entry's value has changed.
func (p *Pane[K, V]) Touch(i int32) {
	if !p.dirty[i] {
		p.dirty[i] = true
		p.changed = append(p.changed, i)
		p.counts[p.groups[i]].Changed++
	}
}

// A section of the log is a series of these operations.
const (
	opPane1 = iota // as opPane, in format 1
	opPut          // key, value
	opDrop1        // as opDrop, in format 1
	opPane         // id: the puts that follow belong to this pane
	opDrop         // id
)

// Count implements [Saver].
func (t *Table[K, V]) Count(group Group) Count { return t.counts[group] }

// Save implements [Saver].
func (t *Table[K, V]) Save(sections *[Groups]Section) {
	anySnapshot := false
	own := new([Groups]Section) // copies, since the neighbours in memory belong to other cores
	for group, count := range t.counts {
		if count == (Count{}) {
			continue
		}
		own[group] = sections[group]
		section := &own[group]
		anySnapshot = anySnapshot || section.Snapshot && count.Live > 0
		for _, id := range t.drops[group] {
			if !section.Snapshot {
				section.Uint(opDrop)
				id.write(&section.Writer)
			}
		}
	}
	for _, id := range t.order {
		t.savePane(own, id, anySnapshot)
	}
	for group, count := range t.counts {
		if count != (Count{}) {
			sections[group].Writer = own[group].Writer
		}
	}
	t.markSaved()
}

func (t *Table[K, V]) savePane(sections *[Groups]Section, id PaneID, anySnapshot bool) {
	pane := t.panes[id]
	var begun [Groups]bool
	put := func(i int32) {
		group := pane.groups[i]
		w := &sections[group].Writer
		if !begun[group] {
			begun[group] = true
			w.Uint(opPane)
			id.write(w)
		}
		w.Uint(opPut)
		t.keys.Write(w, &pane.Keys[i])
		t.values.Write(w, &pane.Values[i])
	}
	entries := pane.changed
	if anySnapshot {
		var whole [256]bool
		for group := range sections {
			whole[group] = sections[group].Snapshot
		}
		entries = slices.DeleteFunc(slices.Clone(entries), func(i int32) bool { return whole[pane.groups[i]] })
		for i, group := range pane.groups {
			if whole[group] {
				entries = append(entries, int32(i))
			}
		}
	}
	for few := range slices.Chunk(entries, PrefetchRun) {
		for _, i := range few {
			t.prefetched += int(pane.groups[i]) + firstByte(&pane.Keys[i])
		}
		for j := 0; j < len(few) && t.Prefetch != nil; j++ {
			t.prefetched += t.Prefetch(&pane.Values[few[j]])
		}
		for _, i := range few {
			put(i)
		}
	}
}

func (t *Table[K, V]) markSaved() {
	for _, pane := range t.panes {
		for _, i := range pane.changed {
			pane.dirty[i] = false
		}
		pane.changed, pane.saved = pane.changed[:0], len(pane.Keys)
	}
	for group := range t.counts {
		t.counts[group].Changed, t.drops[group] = 0, nil
	}
}

// Load implements [Saver].
func (t *Table[K, V]) Load(group Group, sections []Reader) error {
	key, value := new(K), new(V)
	for _, r := range sections {
		var pane *Pane[K, V]
		for r.More() {
			switch op := r.Uint(); {
			case op == opPane, op == opPane1:
				pane = t.Pane(t.readPaneID(&r, op == opPane1))
			case op == opDrop, op == opDrop1:
				// Every group in a pane drops it at the same checkpoint, so none is robbed.
				t.Drop(t.readPaneID(&r, op == opDrop1))
				pane = nil
			case op == opPut && pane != nil:
				var zeroKey K
				var zeroValue V
				*key, *value = zeroKey, zeroValue
				t.keys.Read(&r, key)
				t.values.Read(&r, value)
				pane.Put(*key, group, *value)
			default:
				r.fail(errMalformed)
			}
		}
		if r.Err != nil {
			return r.Err
		}
	}
	t.markSaved()
	return nil
}
