package state

import (
	"slices"
	"sort"
)

// NewList declares a variable that holds a list.
func NewList[V any](name string, values Codec[V], err error) Variable {
	return newVariable(name, "list", values, err, func(f *form[V]) cell { return &listCell[V]{form: f} })
}

// A listCell is saved as: drop so many from the front, keep so many, append the rest.
type listCell[V any] struct {
	form          *form[V]
	items         []Item[V]
	dropped, kept int
	sorted        int
	index         *timeIndex // nil until a long list is searched
}

// EachInList visits the elements that have not expired, until visit returns false.
func EachInList[V any](s *Scope, name string, visit func(V) bool) {
	if c := toRead[listCell[V]](s, name); c != nil {
		for _, item := range c.items {
			if s.Time <= item.until && !visit(item.Value) {
				return
			}
		}
	}
}

// ListLen counts the elements that have not expired.
func ListLen[V any](s *Scope, name string) (n int) {
	if c := toRead[listCell[V]](s, name); c != nil && !c.form.expires {
		return len(c.items)
	}
	EachInList(s, name, func(V) bool { n++; return true })
	return n
}

// Append adds an element at the end.
func Append[V any](s *Scope, name string, value V) {
	c, until := toChange[listCell[V]](s, name)
	c.items = append(c.items, Item[V]{value, until})
}

// DeleteFromList removes the elements that match.
func DeleteFromList[V any](s *Scope, name string, matches func(V) bool) {
	c := toRead[listCell[V]](s, name)
	if c == nil {
		return
	}
	remember(s, c)
	// Elements are not moved in place, since a visit or an undo may still need them.
	front := 0
	for front < len(c.items) && matches(c.items[front].Value) {
		front++
	}
	c.dropFront(front)
	goes := func(item Item[V]) bool { return matches(item.Value) }
	if first := slices.IndexFunc(c.items, goes); first >= 0 {
		c.items = slices.DeleteFunc(slices.Clone(c.items), goes)
		c.kept, c.sorted, c.index = min(c.kept, first), 0, nil
	}
}

// TakeLowest makes a list a priority queue. It sorts the list, stably, and removes and returns the
// elements at its front that are due. Next is the one that follows them, or nil. It cannot be undone.
func TakeLowest[V any](s *Scope, name string, compare func(a, b *V) int, due func(*V) bool) (taken []Item[V], next *V) {
	c := toRead[listCell[V]](s, name)
	if c == nil {
		return nil, nil
	}
	s.touched = true
	c.sort(compare)
	taken = c.items[:sort.Search(len(c.items), func(i int) bool { return !due(&c.items[i].Value) })]
	c.dropFront(len(taken))
	if len(c.items) > 0 {
		next = &c.items[0].Value
	}
	return taken, next
}

// sort merges what was appended into what is sorted, from the back, so that it moves little.
func (c *listCell[V]) sort(compare func(a, b *V) int) {
	tail := c.items[c.sorted:]
	order := make([]*Item[V], len(tail))
	for i, copies := 0, slices.Clone(tail); i < len(tail); i++ {
		order[i] = &copies[i]
	}
	slices.SortStableFunc(order, func(a, b *Item[V]) int { return compare(&a.Value, &b.Value) })
	head := c.sorted
	for i, item := range slices.Backward(order) {
		for ; head > 0 && compare(&c.items[head-1].Value, &item.Value) > 0; head-- {
			c.items[head+i] = c.items[head-1]
		}
		c.items[head+i] = *item
	}
	c.kept, c.sorted = min(c.kept, head), len(c.items)
}

func (c *listCell[V]) dropFront(n int) {
	if c.index != nil {
		c.index.dropped += n
	}
	saved := min(n, c.kept)
	c.dropped, c.kept, c.sorted = c.dropped+saved, c.kept-saved, max(c.sorted-n, 0)
	// Copying no more than was dropped frees its memory at a constant cost for each element.
	c.items = c.items[n:]
	if len(c.items) <= n {
		c.items = append([]Item[V](nil), c.items...)
	}
}

func (c *listCell[V]) len() int { return len(c.items) }

func (c *listCell[V]) write(w *Writer, whole bool) {
	if whole {
		c.dropped, c.kept = 0, 0
	}
	w.Uint(uint64(c.dropped))
	w.Uint(uint64(c.kept))
	w.Uint(uint64(len(c.items) - c.kept))
	for i := c.kept; i < len(c.items); i++ {
		c.form.write(w, &c.items[i])
	}
	c.dropped, c.kept = 0, len(c.items)
}

func (c *listCell[V]) read(r *Reader) {
	dropped, kept, added := r.count(0), r.count(0), r.count(0)
	if r.isOwn && r.isFormat1 { // It is read only to find its end.
		dropped, kept = 0, 0
	} else if dropped+kept > len(c.items) {
		r.fail(ErrMalformed)
		return
	}
	for c.items = c.items[dropped : dropped+kept]; added > 0 && r.Err == nil; added-- {
		c.items = append(c.items, Item[V]{})
		c.form.read(r, &c.items[len(c.items)-1])
	}
	c.kept = len(c.items)
}

// expire works from the front. An element that expires out of turn stays unseen until it gets there.
func (c *listCell[V]) expire(now int64) int64 {
	n := 0
	for n < len(c.items) && c.items[n].until <= now {
		n++
	}
	c.dropFront(n)
	if len(c.items) == 0 {
		return Never
	}
	return c.items[0].until
}
