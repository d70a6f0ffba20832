package state

import (
	"bytes"
	"encoding/binary"
	"unsafe"
)

// A Sorted is a map of strings in the order of its keys. It is part of an entry's value, and is used through the entry's [Owner].
// A small one lies in the value itself, and a large one in an [Index].
type Sorted struct {
	// data has the pairs of a small map, each string behind its length. For a large one it is at most its
	// first key, which spares a scan the keys that were deleted before that.
	data    string
	n       int
	isLarge bool
}

// A map is small up to these limits, so its entry is quick to search and to copy.
const maxSmallPairs, maxSmallBytes = 32, 1 << 10

// Len counts the pairs.
func (s *Sorted) Len() int { return s.n }

func (s *Sorted) Write(w *Writer) {
	if s.isLarge {
		w.Int(-int64(s.n))
	} else {
		w.Int(int64(s.n))
	}
	if s.n > 0 {
		w.Text(s.data)
	}
}

func (s *Sorted) Read(r *Reader) {
	if n := int(r.Int()); n != 0 {
		*s = Sorted{data: string(r.Bytes()), n: max(n, -n), isLarge: n < 0}
	}
}

// An Owner is the key whose entry holds some maps.
type Owner struct {
	Index *Index
	Key   string
	Group Group
}

// A SortedMap is one of an owner's. Whoever changes it notes that the entry has changed.
type SortedMap struct {
	*Sorted
	owner  Owner
	number int
}

// Map takes a number that tells the map from the owner's others.
func (o Owner) Map(s *Sorted, number int) SortedMap { return SortedMap{s, o, number} }

// A Pair is a key and its value.
type Pair struct{ Key, Value string }

// indexKey holds until the next call.
func (m SortedMap) indexKey(key string) []byte {
	w := &m.owner.Index.key
	w.Data = append(w.Data[:0], byte(m.owner.Group))
	w.Text(m.owner.Key)
	w.Uint(uint64(m.number))
	w.Data = append(w.Data, key...)
	return w.Data
}

// CutText takes a string that [Writer.Text] wrote from the front of another.
func CutText(data string) (text, rest string) {
	r := ReaderOf(data)
	size := len(r.Bytes())
	end := len(data) - len(r.Data)
	return data[end-size : end], data[end:]
}

// ReaderOf reads a string without copying it.
func ReaderOf(data string) Reader {
	return Reader{Data: unsafe.Slice(unsafe.StringData(data), len(data)), isOwn: true}
}

func cutPair(data string) (p Pair, rest string) {
	p.Key, rest = CutText(data)
	p.Value, rest = CutText(rest)
	return p, rest
}

// find gives what a small map has for a key, and the bytes on both sides of where that is or would be.
func (s *Sorted) find(key string) (front string, found write, back string) {
	for back = s.data; back != ""; {
		p, rest := cutPair(back)
		if p.Key == key {
			return s.data[:len(s.data)-len(back)], write{p.Value, true}, rest
		} else if p.Key > key {
			break
		}
		back = rest
	}
	return s.data[:len(s.data)-len(back)], write{}, back
}

// Get returns a key's value, and whether there is one.
func (m SortedMap) Get(key string) (value string, exists bool) {
	var found write
	if m.isLarge {
		found = m.owner.Index.get(m.indexKey(key))
	} else {
		_, found, _ = m.find(key)
	}
	return found.value, found.exists
}

// Put sets a key's value.
func (m SortedMap) Put(key, value string) {
	m.Update(key, func(string, bool) (string, bool) { return value, true })
}

// Delete removes a key.
func (m SortedMap) Delete(key string) {
	m.Update(key, func(string, bool) (string, bool) { return "", false })
}

// Update sets or removes a key by what it has now. The function must use no map.
func (m SortedMap) Update(key string, next func(value string, exists bool) (string, bool)) {
	var (
		before, after write
		front, back   string
		inIndex       []byte
	)
	if m.isLarge {
		inIndex = m.indexKey(key)
		before = m.owner.Index.get(inIndex)
	} else {
		front, before, back = m.find(key)
	}
	if after.value, after.exists = next(before.value, before.exists); after == before {
		return
	}
	if !before.exists {
		m.n++
	}
	if !after.exists {
		m.n--
	}
	switch {
	case m.isLarge:
		m.owner.Index.set(inIndex, before, after)
		m.data, m.isLarge = min(m.data, key), m.n > 0
		if m.n == 0 {
			m.data = ""
		}
	case after.exists:
		m.insert(front, Pair{key, after.value}, back)
	default:
		m.data = front + back
	}
}

func (m SortedMap) insert(front string, p Pair, back string) {
	var keyLength, valueLength [binary.MaxVarintLen64]byte
	m.data = front + string(binary.AppendUvarint(keyLength[:0], uint64(len(p.Key)))) + p.Key +
		string(binary.AppendUvarint(valueLength[:0], uint64(len(p.Value)))) + p.Value + back
	m.owner.Index.backend.grown += len(p.Key) + len(p.Value)
	if m.n <= maxSmallPairs && len(m.data) <= maxSmallBytes {
		return
	}
	for rest := m.data; rest != ""; {
		p, rest = cutPair(rest)
		m.owner.Index.set(m.indexKey(p.Key), write{}, write{p.Value, true})
	}
	m.data, m.isLarge = "", true
}

// maxReadBytes ends a read of large pairs early.
const maxReadBytes = 1 << 20

// From appends the first few pairs whose keys are at least one, and says whether there may be more.
func (m SortedMap) From(from string, most int, pairs []Pair) (_ []Pair, more bool) {
	had := len(pairs)
	if !m.isLarge {
		_, found, rest := m.find(from)
		if found.exists {
			pairs = append(pairs, Pair{from, found.value})
		}
		for rest != "" && len(pairs)-had < most {
			var p Pair
			p, rest = cutPair(rest)
			pairs = append(pairs, p)
		}
		return pairs, rest != ""
	}
	isFirst, size := from <= m.data, 0
	start := bytes.Clone(m.indexKey(max(from, m.data)))
	prefix := start[:len(start)-len(max(from, m.data))]
	m.owner.Index.scan(start, func(key, value []byte) bool {
		own, isOwn := bytes.CutPrefix(key, prefix)
		if !isOwn {
			return false
		}
		pairs, size = append(pairs, Pair{string(own), string(value)}), size+len(own)+len(value)
		isLast := isFirst && len(pairs)-had == m.n
		more = !isLast && (len(pairs)-had == most || size >= maxReadBytes)
		return !isLast && !more
	})
	if isFirst && len(pairs) > had {
		m.data = pairs[had].Key
	}
	return pairs, more
}
