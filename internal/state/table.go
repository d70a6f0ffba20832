package state

import (
	"cmp"
	"slices"
	"sort"

	"github.com/sluice/sluice/internal/state/lsm"
)

// A Table is values by pane and key. A pane is a set of values that end together, such as a window.
//
// The entries in use are cached as Go values, and the rest are encoded in a tree, under their pane, their
// group and their key. An entry's index in the cache holds until the next [Backend.Trim].
type Table[K comparable, V any] struct {
	// Prefetch reads what a value points to, and returns any number. See [PrefetchRun].
	Prefetch func(*V) int

	prefetched int
	runs       [PrefetchRun]Run

	backend *Backend
	part    uint64
	keys    Codec[K]
	form    Form[V]
	// schedule is that of a [DueMap], whose one pane is left out of its keys.
	schedule *schedule
	renumber func(PaneID) PaneID

	panes map[PaneID]*Pane[K, V]
	order []PaneID      // ascending
	warm  []*Pane[K, V] // those that have a cache, and some that were dropped
	spare *Cache[K, V]  // an emptied one, so that steady windows allocate little
	total Size

	tree  *lsm.Tree
	batch lsm.Batch
	cacheSize
	// rewritten is the key in the tree from which a rewrite goes on.
	rewritten []byte

	// These are scratch space.
	key                      K
	encodedKey, encodedValue Writer
	reader                   Reader
}

// A Form is how a table's values are saved.
type Form[V any] struct {
	Write func(*Writer, *V)
	// Read is given a zero value, and no more than was written.
	Read func(*Reader, *V)

	// writeChanges, if set, writes what has changed since the last write, which Read then applies. Elements counts what a value holds.
	writeChanges func(*Writer, *V)
	elements     func(*V) int
	// due is that of a [DueMap].
	due func(*V) Times
}

// A PaneID is the numbers of the first and last window that a pane's values belong to.
type PaneID struct{ First, Last int64 }

func (id PaneID) compare(other PaneID) int {
	return cmp.Or(cmp.Compare(id.Last, other.Last), cmp.Compare(id.First, other.First))
}

// A Pane has no cache while all its entries are encoded.
type Pane[K comparable, V any] struct {
	*Cache[K, V]
	id          PaneID
	keys, bytes int
	// uncached counts the entries that are only in the tree.
	uncached int
	// logged holds the groups of which the log has entries.
	logged groupSet
}

// A Cache is a pane's decoded entries. They lie side by side, which makes firing and saving plain scans.
type Cache[K comparable, V any] struct {
	Entries []Entry[K, V]

	index   map[K]int32
	changed []int32 // the entries that are dirty
	vacant  []int32
	gone    int
}

// An Entry is a key with its value.
type Entry[K comparable, V any] struct {
	Key   K
	Value V
	// size is that of both when they were last encoded, or 0.
	size  int32
	Group Group
	flags flags
}

type flags uint8

const (
	isDirty  flags = 1 << iota // it has changed since it was logged
	isAhead                    // it differs from what the tree has
	isInTree                   // the tree has the key
	isInLog
	isRewritten // the log has all of it since the last rewrite began
	isUsed      // it was found since the last eviction
	isGone      // it was removed, and stays to hide what the tree has
	isVacant
)

// None is the index of an entry that is not there.
const None = -1

// maxSpare keeps one huge window from holding its memory for ever.
const maxSpare = 1 << 16

// NewTable adds an empty table to a backend.
func NewTable[K comparable, V any](b *Backend, keys Codec[K], form Form[V]) *Table[K, V] {
	t := &Table[K, V]{backend: b, keys: keys, form: form, panes: map[PaneID]*Pane[K, V]{}, tree: b.newTree(), cacheSize: newCacheSize[K, V]()}
	t.part, t.tree.Filtered, t.Prefetch = b.add(t), true, func(*V) int { return 0 }
	return t
}

func (t *Table[K, V]) size() Size { return t.total }

// Pane returns the pane with an id, creating it if need be.
func (t *Table[K, V]) Pane(id PaneID) *Pane[K, V] {
	pane := t.panes[id]
	if pane == nil {
		pane = &Pane[K, V]{id: id}
		t.panes[id] = pane
		at, _ := slices.BinarySearchFunc(t.order, id, PaneID.compare)
		t.order = slices.Insert(t.order, at, id)
	}
	if pane.Cache == nil {
		if pane.Cache, t.spare = t.spare, nil; pane.Cache == nil {
			pane.Cache = &Cache[K, V]{index: map[K]int32{}}
		}
		t.warm = append(t.warm, pane)
	}
	return pane
}

// IDs lists the panes by their last windows. It holds until the next is created or dropped.
func (t *Table[K, V]) IDs() []PaneID { return t.order }

// DropThrough deletes the panes whose last window is at most one.
func (t *Table[K, V]) DropThrough(last int64) {
	var logged groupSet
	n := sort.Search(len(t.order), func(i int) bool { return t.order[i].Last > last })
	for _, id := range t.order[:n] {
		pane := t.panes[id]
		delete(t.panes, id)
		t.total.Keys, t.total.Bytes = t.total.Keys-pane.keys, t.total.Bytes-pane.bytes
		logged.addAll(pane.logged)
		if pane.Cache != nil {
			for i := range pane.Entries {
				t.count(pane.Entries[i].size, -1)
			}
			t.dirty -= len(pane.changed)
			t.dropCache(pane)
		}
	}
	if t.order = t.order[n:]; len(t.warm) > 2*len(t.order) {
		t.forgetColdPanes()
	}
	if logged == (groupSet{}) {
		return
	}
	bound := AppendOrdered(nil, last+1)
	t.tree.DropBefore(bound)
	for group := range logged.all() {
		t.backend.log(group, t.part, opDropBefore, bound, nil)
	}
}

func (t *Table[K, V]) dropCache(pane *Pane[K, V]) {
	if c := pane.Cache; cap(c.Entries) <= maxSpare {
		clear(c.index)
		clear(c.Entries)
		*c = Cache[K, V]{Entries: c.Entries[:0], index: c.index, changed: c.changed[:0]}
		t.spare = c
	}
	pane.Cache = nil
}

func (t *Table[K, V]) forgetColdPanes() {
	t.warm = slices.DeleteFunc(t.warm, func(pane *Pane[K, V]) bool { return pane.Cache == nil })
}

// Find returns the index of a key's entry, which it decodes if need be, or [None].
func (t *Table[K, V]) Find(pane *Pane[K, V], key K, group Group) (int32, error) {
	if i, found := pane.index[key]; found {
		e := &pane.Entries[i]
		if e.flags |= isUsed; e.flags&isGone != 0 {
			return None, nil
		}
		return i, nil
	}
	if pane.uncached == 0 {
		return None, nil
	}
	i, err := t.fetch(pane, key, group)
	return i, t.backend.blame(err)
}

// Add takes in a key that Find has not found. The caller fills in its value, and then calls Touch.
func (t *Table[K, V]) Add(pane *Pane[K, V], key K, group Group) int32 {
	pane.keys, t.total.Keys = pane.keys+1, t.total.Keys+1
	if pane.gone > 0 {
		if i, found := pane.index[key]; found {
			pane.Entries[i].flags &^= isGone
			pane.gone--
			return i
		}
	}
	t.backend.groups.add(group)
	return t.cache(pane, key, group, 0)
}

func (t *Table[K, V]) cache(pane *Pane[K, V], key K, group Group, size int) (i int32) {
	if n := len(pane.vacant); n > 0 {
		i, pane.vacant = pane.vacant[n-1], pane.vacant[:n-1]
	} else {
		i, pane.Entries = int32(len(pane.Entries)), append(pane.Entries, Entry[K, V]{})
	}
	e := &pane.Entries[i]
	e.Key, e.Group, e.size, e.flags = key, group, int32(size), e.flags&isDirty
	pane.index[key] = i
	t.count(e.size, 1)
	t.backend.grown += t.cost(e.size)
	if t.schedule != nil {
		t.schedule.reset(i)
	}
	return i
}

// Touch notes that an entry's value has changed.
func (t *Table[K, V]) Touch(pane *Pane[K, V], i int32) {
	e := &pane.Entries[i]
	if e.flags&isDirty == 0 {
		pane.changed, t.dirty = append(pane.changed, i), t.dirty+1
	}
	e.flags |= isDirty | isAhead
	t.touches++
	if t.touches == t.weighAt {
		t.backend.grown += t.backend.period + 1
	}
}

func (t *Table[K, V]) remove(pane *Pane[K, V], i int32) {
	e := &pane.Entries[i]
	pane.keys, t.total.Keys = pane.keys-1, t.total.Keys-1
	t.resize(pane, e, 0)
	if e.flags&isInLog != 0 {
		t.backend.log(e.Group, t.part, opDelete, t.encodeKey(pane.id, &e.Key, e.Group), nil) // It has been encoded before.
	}
	// It stays in the list of changes, where it is not to be twice.
	if listed := e.flags & isDirty; e.flags&isInTree != 0 {
		*e = Entry[K, V]{Key: e.Key, Group: e.Group, flags: listed | isInTree | isGone}
		pane.gone++
	} else {
		delete(pane.index, e.Key)
		t.count(0, -1)
		*e, pane.vacant = Entry[K, V]{flags: listed | isVacant}, append(pane.vacant, i)
	}
}

func (t *Table[K, V]) resize(pane *Pane[K, V], e *Entry[K, V], size int) {
	pane.bytes, t.total.Bytes = pane.bytes+size-int(e.size), t.total.Bytes+size-int(e.size)
	t.count(e.size, -1)
	e.size = int32(size)
	t.count(e.size, 1)
}
