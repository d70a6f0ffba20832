package state

import (
	"encoding/binary"
	"slices"
)

// A section of the log is a series of operations. Each is a varint that holds its part and its verb, a
// key behind its length and, for the first two verbs, a value behind its length.
const (
	opPut = iota
	// opAppend adds changes to a large value.
	opAppend
	opDelete
	// opDropBefore deletes the group's keys that are below this one.
	opDropBefore
	// opMark has the group's mark for a key.
	opMark

	verbBits = 3
)

func (b *Backend) log(group Group, part, verb uint64, key, value []byte) {
	if b.replay != nil {
		return // Only state in another form changes as it is restored, and that is then logged anew.
	}
	w := &b.changes[group]
	before := len(w.Data)
	// Left to itself a large slice grows by a quarter, and so is copied five times over.
	if need := len(key) + len(value) + 3*binary.MaxVarintLen32; need > cap(w.Data)-before {
		w.Data = slices.Grow(w.Data, max(need, before))
	}
	w.Uint(part<<verbBits | verb)
	w.Bytes(key)
	if verb <= opAppend {
		w.Bytes(value)
	}
	b.logged, b.grown = b.logged+len(w.Data)-before, b.grown+len(w.Data)-before
}

// A rewrite logs all of a backend again, a little in each cut, so that older segments can go.
type rewrite struct {
	isUnderWay bool
	// part is the one in hand, and left estimates the bytes that are still to come.
	part, left int
	// began is the cut in which it began. Base is that of the last one that ended, so nothing before it is needed.
	began, base int64
}

func (b *Backend) unlogged() (size Size) {
	for _, p := range b.parts {
		size = size.Plus(p.unlogged())
	}
	return size
}

func (b *Backend) beginRewrite(cut int64) {
	b.rewrite = rewrite{isUnderWay: true, left: b.Size().Bytes, began: cut, base: b.rewrite.base}
	for _, p := range b.parts {
		p.beginRewrite()
	}
	for group, mark := range b.marks {
		if mark != nil {
			b.changedMarks.add(Group(group))
		}
	}
}

// cut logs all that has changed, and about so many bytes of a rewrite.
func (b *Backend) cut(number int64, credit int) error {
	for _, p := range b.parts {
		if err := p.flush(); err != nil {
			return err
		}
	}
	for group := range b.changedMarks.all() {
		b.log(group, 0, opMark, b.marks[group], nil)
	}
	b.changedMarks = groupSet{}
	r := &b.rewrite
	for r.left -= credit; r.isUnderWay && credit > 0; {
		if done, err := b.parts[r.part].rewriteSome(&credit); err != nil {
			return err
		} else if done {
			r.part++
		}
		if r.part == len(b.parts) {
			*r = rewrite{base: r.began}
		}
	}
	if b.Size().Keys == 0 {
		// Whatever the log still holds of it is followed by its deletion.
		*r = rewrite{base: number + 1}
	}
	b.told = b.logged // since the cut takes it all
	return b.trim()
}
