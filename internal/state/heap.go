package state

import "slices"

// A heap has its least item first. That of the standard library would box each item.
type heap[T any] struct {
	items []T
	less  func(a, b *T) bool
}

// minShrink is the size below which a map or a slice is not worth copying to free memory.
const minShrink = 256

func (h *heap[T]) push(item T) {
	h.items = append(h.items, item)
	for i := len(h.items) - 1; i > 0 && h.less(&h.items[i], &h.items[(i-1)/2]); i = (i - 1) / 2 {
		h.items[i], h.items[(i-1)/2] = h.items[(i-1)/2], h.items[i]
	}
}

func (h *heap[T]) pop() {
	last := len(h.items) - 1
	h.items[0] = h.items[last]
	h.items = slices.Delete(h.items, last, last+1)
	if cap(h.items) > minShrink && last < cap(h.items)/4 {
		h.items = slices.Clone(h.items)
	}
	h.sinkFirst()
}

// sinkFirst is for a first item that has grown.
func (h *heap[T]) sinkFirst() {
	for i, child := 0, 1; child < len(h.items); i, child = child, 2*child+1 {
		if child+1 < len(h.items) && h.less(&h.items[child+1], &h.items[child]) {
			child++
		}
		if !h.less(&h.items[child], &h.items[i]) {
			return
		}
		h.items[i], h.items[child] = h.items[child], h.items[i]
	}
}
