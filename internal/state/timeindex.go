package state

import (
	"cmp"
	"math/bits"
	"slices"
)

// maxScan is the length up to which reading a whole list is quicker than keeping an index of it.
const maxScan = 64

// A timeIndex finds a list's elements by their times. It is not saved.
type timeIndex struct {
	// entries is runs that are each sorted by time, one for each bit of its length, the longest first. So
	// adding and searching take logarithmic time, in whatever order the times come.
	entries []timeEntry
	// Positions count from the list's first element when the index was made.
	dropped, next int
}

type timeEntry struct {
	time     int64
	position int
}

func (x *timeIndex) add(at int64) {
	x.entries, x.next = append(x.entries, timeEntry{at, x.next}), x.next+1
	n := len(x.entries)
	slices.SortFunc(x.entries[n-n&-n:], func(a, b timeEntry) int { return cmp.Compare(a.time, b.time) })
}

// between gives positions in ascending order.
func (x *timeIndex) between(from, to int64) (positions []int) {
	for rest := x.entries; len(rest) > 0; {
		run := rest[:1<<(bits.Len(uint(len(rest)))-1)]
		rest = rest[len(run):]
		i, _ := slices.BinarySearchFunc(run, from, func(e timeEntry, at int64) int { return cmp.Compare(e.time, at) })
		for ; i < len(run) && run[i].time <= to; i++ {
			positions = append(positions, run[i].position)
		}
	}
	slices.Sort(positions)
	return positions
}

// EachBetween is [EachInList] for the elements whose times lie from one to another, both included. It serves
// expiring lists that are only appended to. A search must come before its call appends.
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
		c.index = new(timeIndex)
	}
	index := c.index
	for index.next = max(index.next, index.dropped); index.next < index.dropped+len(c.items); {
		index.add(timeOf(&c.items[index.next-index.dropped].Value))
	}
	for _, position := range index.between(from, to) {
		if i := position - index.dropped; i >= 0 && !offer(&c.items[i]) {
			return
		}
	}
}
