package flow

import "math/bits"

// A Lineage says which result a record was of each call that led to it from its message. Lineages sort
// as those lists of numbers do. So records keep the order in which they were made, whichever way they
// then take. It is part of the stored format: the numbers' codes from the top bit down, and their
// length in the lowest bits.
type Lineage uint64

const (
	lengthBits = 6
	codeBits   = 64 - lengthBits
)

// Child returns the meta of a call's nth result, from 0. A computed record gets no lineage, since the
// order in which a stage makes those may vary.
func (m Meta) Child(n int) Meta {
	if m.Split != Computed {
		m.Lineage = m.Lineage.child(n)
	}
	return m
}

// child codes n+1 as a one for each bit after its first, a zero, and then those bits. That sorts as
// the numbers do, and is short for small ones.
func (l Lineage) child(n int) Lineage {
	number := uint64(n) + 1
	used, width := int(l%(1<<lengthBits)), bits.Len64(number)-1
	codes, length := l-Lineage(used), used+2*width+1
	if length > codeBits {
		// Those that do not fit tie with each other, behind those that do.
		return codes | Lineage(1<<(codeBits-used)-1)<<lengthBits | codeBits
	}
	code := (1<<width-1)<<(width+1) | (number - 1<<width)
	return codes | Lineage(code)<<(64-length) | Lineage(length)
}
