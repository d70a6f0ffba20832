package state

import "math/bits"

// AppendOrdered appends a number in a form whose bytes sort as the numbers do. Its first byte is below [afterAll].
func AppendOrdered(to []byte, n int64) []byte {
	size := (bits.Len64(uint64(n^n>>63)) + 7) / 8
	if n < 0 {
		to = append(to, byte(0x7f-size))
	} else {
		to = append(to, byte(0x80+size))
	}
	for i := size - 1; i >= 0; i-- {
		to = append(to, byte(n>>(8*i)))
	}
	return to
}

// Ordered reads what [AppendOrdered] wrote.
func (r *Reader) Ordered() (n int64) {
	head := r.take(1)
	if head == nil {
		return 0
	}
	size := uint64(head[0] - 0x80)
	if head[0] < 0x80 {
		n, size = -1, uint64(0x7f-head[0])
	}
	for _, b := range r.take(size) {
		n = n<<8 | int64(b)
	}
	return n
}

// afterAll is above every key in a tree, since each begins with a key group or an ordered number.
var afterAll = []byte{0xff}

// After returns the lowest key that is above one.
func After(key []byte) []byte { return append(key[:len(key):len(key)], 0) }

// AppendOrderedText appends text in a form whose bytes sort as texts do, whatever follows them.
func AppendOrderedText(to []byte, text string) []byte {
	for i := range len(text) {
		if to = append(to, text[i]); text[i] == 0 {
			to = append(to, 0xff)
		}
	}
	return append(to, 0, 0)
}
