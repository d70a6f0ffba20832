package lsm

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
)

// A kind says what an entry does to the older entries of its key.
type kind uint8

const (
	putKind kind = iota
	deleteKind
	appendKind
)

// A Batch is writes in any order, which take effect in turn. It copies what it is given.
type Batch struct {
	data   []byte
	writes []write
}

type write struct {
	// head is the first bytes in which keys differ, which decide most comparisons.
	head            uint64
	key, value, end uint32
	kind            kind
}

// Put sets a key's value.
func (b *Batch) Put(key, value []byte) { b.add(putKind, key, value) }

// Append adds to the end of a key's value, without reading it.
func (b *Batch) Append(key, value []byte) { b.add(appendKind, key, value) }

// Delete removes a key.
func (b *Batch) Delete(key []byte) { b.add(deleteKind, key, nil) }

// Size counts the bytes that the batch takes.
func (b *Batch) Size() int { return len(b.data) + 24*len(b.writes) }

func (b *Batch) add(kind kind, key, value []byte) {
	at := uint32(len(b.data))
	b.data = append(append(b.data, key...), value...)
	b.writes = append(b.writes, write{key: at, value: at + uint32(len(key)), end: uint32(len(b.data)), kind: kind})
}

func (b *Batch) keyOf(w write) []byte { return b.data[w.key:w.value] }

func (b *Batch) sort() {
	common := b.keyOf(b.writes[0])
	for _, w := range b.writes {
		common = common[:sharedLength(common, b.keyOf(w))]
	}
	for i, w := range b.writes {
		var head [8]byte
		copy(head[:], b.keyOf(w)[len(common):])
		b.writes[i].head = binary.BigEndian.Uint64(head[:])
	}
	slices.SortFunc(b.writes, func(x, y write) int {
		if x.head != y.head {
			return cmp.Compare(x.head, y.head)
		}
		return cmp.Or(bytes.Compare(b.keyOf(x), b.keyOf(y)), cmp.Compare(x.end, y.end))
	})
}

// writeTo gives a run each key once, and empties the batch.
func (b *Batch) writeTo(to *runWriter) {
	b.sort()
	for rest := b.writes; len(rest) > 0; {
		key, n := b.keyOf(rest[0]), 1
		for n < len(rest) && rest[n].head == rest[0].head && bytes.Equal(b.keyOf(rest[n]), key) {
			n++
		}
		var sum version
		for _, w := range slices.Backward(rest[:n]) {
			sum.addOlder(w.kind, b.data[w.value:w.end])
		}
		to.add(key, sum.kind, sum.value())
		rest = rest[n:]
	}
	b.data, b.writes = b.data[:0], b.writes[:0]
}

// A version is what the entries of one key add up to.
type version struct {
	kind   kind
	seen   bool
	newest []byte
	// older holds what that was appended to, from new to old.
	older [][]byte
}

func (v *version) isComplete() bool { return v.seen && v.kind != appendKind }

func (v *version) addOlder(kind kind, value []byte) {
	switch {
	case !v.seen:
		v.kind, v.seen, v.newest = kind, true, value
	case v.kind != appendKind:
	case kind == deleteKind:
		v.kind = putKind
	default:
		v.kind, v.older = kind, append(v.older, value)
	}
}

func (v *version) value() []byte {
	if len(v.older) == 0 {
		return v.newest
	}
	slices.Reverse(v.older)
	return bytes.Join(append(v.older, v.newest), nil)
}

func sharedLength(a, b []byte) (n int) {
	for limit := min(len(a), len(b)); n < limit && a[n] == b[n]; {
		n++
	}
	return n
}

// Separator returns the shortest start of a key that is above the key before it.
func Separator(before, key []byte) []byte { return key[:min(sharedLength(before, key)+1, len(key))] }
