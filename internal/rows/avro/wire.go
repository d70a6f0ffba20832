package avro

import (
	"encoding/binary"
	"iter"
)

// An input is the rest of a body that has been checked, so that no read can fail.
type input struct{ rest []byte }

func (in *input) take(size int) (data []byte) {
	data, in.rest = in.rest[:size], in.rest[size:]
	return data
}

func (in *input) long() int64 {
	n, size := binary.Varint(in.rest)
	in.take(size)
	return n
}

func (in *input) bytes() []byte { return in.take(int(in.long())) }

// items counts those of an array or a map. The caller reads each in its turn.
func (in *input) items() iter.Seq[int] {
	return func(yield func(int) bool) {
		i := 0
		for count := in.long(); count != 0; count = in.long() {
			if count < 0 {
				count = -count
				in.long() // The size of the block is only for skipping it.
			}
			for end := i + int(count); i < end; i++ {
				if !yield(i) {
					return
				}
			}
		}
	}
}

func appendLong[N int | int64](dst []byte, n N) []byte { return binary.AppendVarint(dst, int64(n)) }

func appendBytes[B string | []byte](dst []byte, data B) []byte {
	return append(appendLong(dst, len(data)), data...)
}

// appendBlock writes the items of an array or a map.
func appendBlock(dst []byte, count int, item func(dst []byte, i int) ([]byte, error)) (_ []byte, err error) {
	if count > 0 {
		dst = appendLong(dst, count)
	}
	for i := 0; i < count && err == nil; i++ {
		dst, err = item(dst, i)
	}
	return append(dst, 0), err
}
