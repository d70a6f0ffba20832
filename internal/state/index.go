package state

import (
	"bytes"
	"cmp"

	"github.com/sluice/sluice/internal/state/lsm"
)

// An Index holds the [Sorted] maps that have outgrown their entries, a pair to each key of its tree. So one
// key's map may be larger than memory, and a change to it costs the same however large it is.
type Index struct {
	// Err is the first failure. What has been read since is of no use.
	Err error

	backend *Backend
	part    uint64
	tree    *lsm.Tree
	batch   lsm.Batch
	// recent holds the writes that neither the tree nor the log has yet.
	recent      map[string]write
	recentBytes int
	total       Size
	rewritten   []byte
	key         Writer
}

type write struct {
	value  string
	exists bool
}

// recentOverhead is what a write takes in a map, beyond its bytes.
const recentOverhead = 80

// NewIndex adds an empty one to a backend.
func NewIndex(b *Backend) *Index {
	x := &Index{backend: b, tree: b.newTree(), recent: map[string]write{}}
	x.part, x.tree.Filtered = b.add(x), true
	return x
}

func (x *Index) fail(err error) { x.Err = cmp.Or(x.Err, x.backend.blame(err)) }

func (x *Index) get(key []byte) write {
	if w, found := x.recent[string(key)]; found {
		return w
	}
	value, found, err := x.tree.Get(key)
	x.fail(err)
	return write{string(value), found}
}

// set takes a key that begins with its group.
func (x *Index) set(key []byte, before, after write) {
	x.count(key, before, -1)
	x.count(key, after, 1)
	x.recent[string(key)] = after
	size := len(key) + len(after.value) + recentOverhead
	x.recentBytes, x.backend.grown = x.recentBytes+size, x.backend.grown+size
	x.backend.groups.add(Group(key[0]))
}

func (x *Index) count(key []byte, w write, n int) {
	if w.exists {
		x.total.Keys, x.total.Bytes = x.total.Keys+n, x.total.Bytes+n*(len(key)+len(w.value))
	}
}

func (x *Index) scan(from []byte, visit func(key, value []byte) bool) {
	x.fail(x.flush())
	x.fail(x.tree.Scan(from, visit))
}

func (x *Index) flush() error {
	var key, value []byte
	for text, w := range x.recent {
		key, value = append(key[:0], text...), append(value[:0], w.value...)
		if w.exists {
			x.batch.Put(key, value)
			x.backend.log(Group(key[0]), x.part, opPut, key, value)
		} else {
			x.batch.Delete(key)
			x.backend.log(Group(key[0]), x.part, opDelete, key, nil)
		}
	}
	if x.recentBytes > 0 {
		x.recent, x.recentBytes = map[string]write{}, 0
	}
	err := x.tree.Write(&x.batch)
	if x.total.Keys == 0 && !x.tree.IsEmpty() {
		x.tree.Clear()
	}
	return err
}

func (x *Index) size() Size     { return x.total }
func (x *Index) cached() int    { return x.recentBytes + x.batch.Size() }
func (x *Index) tidy() error    { return x.evict(2 * minCache) }
func (x *Index) beginRewrite()  { x.rewritten = nil }
func (x *Index) unlogged() Size { return Size{Keys: len(x.recent), Bytes: x.recentBytes / 2} }

func (x *Index) evict(room int) error {
	if x.cached() <= room {
		return nil
	}
	return x.flush()
}

func (x *Index) rewriteSome(credit *int) (done bool, _ error) {
	done = true
	err := x.tree.Scan(x.rewritten, func(key, value []byte) bool {
		if *credit <= 0 {
			done, x.rewritten = false, bytes.Clone(key)
			return false
		}
		x.backend.log(Group(key[0]), x.part, opPut, key, value)
		*credit -= len(key) + len(value)
		return true
	})
	return done, err
}

func (x *Index) load(group Group, key Reader, pieces []Reader) error {
	if len(pieces) != 1 || len(key.Data) == 0 || Group(key.Data[0]) != group {
		return ErrMalformed
	}
	size := len(key.Data) + len(pieces[0].Data)
	x.batch.Put(key.Data, pieces[0].Data)
	x.total.Keys, x.total.Bytes, x.backend.grown = x.total.Keys+1, x.total.Bytes+size, x.backend.grown+size
	x.backend.groups.add(group)
	return nil
}
