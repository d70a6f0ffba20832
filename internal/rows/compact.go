package rows

import (
	"encoding/binary"
	"math/bits"
)

// Most of a job's time goes into reading JSON, and nearly all JSON is compact fields with plain text or whole
// numbers. The functions here read just those. They call nothing, so that all they use stays in registers.

// A sieve has a bit for the key of each field that is wanted. Other keys may have the same.
type sieve uint64

func sieveOf(key string) sieve {
	if key == "" {
		return ^sieve(0)
	}
	return 1 << ((uint(key[0]) + 5*uint(len(key))) % 64)
}

// nextField passes over unwanted fields from the one at i. It returns the offsets of the next key and of its value, and
// that after the value if it is plain text or a short integer. What it cannot read has an offset of 0.
func nextField(text string, i int, wanted sieve) (key, start, end int) {
	for ; i < len(text) && text[i] == '"'; i = end + 1 {
		start = endOfPlain(text, i+1) + 2
		if start >= len(text) || text[start-2:start] != `":` || start == i+3 || text[i+1] == refKey[0] {
			break
		}
		if end = start; text[start] == '"' {
			if end = endOfPlain(text, start+1) + 1; end >= len(text) || text[end-1] != '"' {
				return i, start, 0
			}
		} else {
			for end < len(text) && text[end]-'0' <= 9 {
				end++
			}
			if end == start || end == len(text) || end-start > narrowDigits || text[start] == '0' && end > start+1 || text[end] != ',' && text[end] != '}' {
				return i, start, 0
			}
		}
		if wanted&sieveOf(text[i+1:start-2]) != 0 || text[end] != ',' {
			return i, start, end
		}
	}
	return i, 0, 0
}

func shortInteger(digits string) (n int64) {
	for i := range len(digits) {
		n = n*10 + int64(digits[i]-'0')
	}
	return n
}

// endOfPlain finds the next quote, backslash or control character, eight bytes at a time.
func endOfPlain(text string, i int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; i+8 <= len(text); i += 8 {
		word := binary.LittleEndian.Uint64([]byte(text[i : i+8]))
		// A byte's high bit is set by a borrow. Only the lowest is sure, and only that is used.
		if found := (((word ^ '"'*ones) - ones) | ((word ^ '\\'*ones) - ones) | (word - ' '*ones)) &^ word & highs; found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(text) && classes[text[i]]&endsPlainText == 0 {
		i++
	}
	return i
}
