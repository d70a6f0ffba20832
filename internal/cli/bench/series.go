package bench

import (
	"encoding/binary"
	"math/rand/v2"
)

// MinSize is the room for a series' mark and a message's number.
const MinSize = 16

// A series is numbered messages of one size, which no other messages resemble.
type series struct {
	mark  uint64
	count int64
	size  int
}

func newSeries(count int64, size int) series { return series{rand.Uint64(), count, size} }

// blank returns a body that needs only its number. It is random, so that nothing on the way can compress it.
func (s series) blank() []byte {
	body := binary.BigEndian.AppendUint64(make([]byte, 0, s.size+8), s.mark)
	for len(body) < s.size {
		body = binary.BigEndian.AppendUint64(body, rand.Uint64())
	}
	return body[:s.size]
}

func (series) stamp(body []byte, n int64) { binary.BigEndian.PutUint64(body[8:], uint64(n)) }

func (s series) number(m Message) (n int64, ours bool) {
	if len(m.Body) != s.size || binary.BigEndian.Uint64(m.Body) != s.mark {
		return 0, false
	}
	n = int64(binary.BigEndian.Uint64(m.Body[8:]))
	return n, 0 <= n && n < s.count
}
