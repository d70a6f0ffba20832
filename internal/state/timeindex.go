package state

// maxScan is the length up to which reading a whole list is quicker than keeping an index of it.
const maxScan = 64

// A timeIndex finds a list's elements by their times. It is not saved.
type timeIndex struct {
	// buckets holds positions in ascending order, by time divided by the width of a search.
	buckets map[int64][]int
	// Positions count from the list's first element when the index was made.
	dropped, next int
}

// EachBetween is [EachInList] for the elements whose times lie from one to another, both included. It serves
// expiring lists that are only appended to. Every search of a list must be as wide, and come before its call appends.
func EachBetween[V any](s *Scope, name string, timeOf func(*V) int64, from, to int64, visit func(V) bool) {
	c := toRead[listCell[V]](s, name)
	if c == nil {
		return
	}
	offer := func(item *Item[V]) bool {
		at := timeOf(&item.Value)
		return at < from || at > to || item.until < s.Time || visit(item.Value)
	}
	if len(c.items) <= maxScan {
		c.index = nil
		for i := range c.items {
			if !offer(&c.items[i]) {
				return
			}
		}
		return
	}
	if c.index == nil || c.index.dropped > len(c.items) {
		c.index = &timeIndex{buckets: map[int64][]int{}}
	}
	index, width := c.index, to-from+1
	for index.next = max(index.next, index.dropped); index.next < index.dropped+len(c.items); index.next++ {
		bucket := timeOf(&c.items[index.next-index.dropped].Value) / width
		index.buckets[bucket] = append(index.buckets[bucket], index.next)
	}
	// The range touches two buckets at most, which are merged to keep the list's order.
	first, second := index.buckets[from/width], index.buckets[to/width]
	if from/width == to/width {
		second = nil
	}
	for len(first)+len(second) > 0 {
		if len(first) == 0 || len(second) > 0 && second[0] < first[0] {
			first, second = second, first
		}
		if i := first[0] - index.dropped; i >= 0 && !offer(&c.items[i]) {
			return
		}
		first = first[1:]
	}
}
