package operators

import (
	"iter"

	"github.com/sluice/sluice/internal/state"
)

// A grouping gathers values by key with one look-up for each, and keeps its memory for the next use.
type grouping[K comparable, V any] struct {
	index  map[K]int32
	groups []group[K]
	links  []link[V]
}

type group[K comparable] struct {
	key         K
	first, last int32
	group       state.Group
}

type link[V any] struct {
	value V
	next  int32
}

// maxKept keeps one huge window from holding its memory for ever.
const maxKept = 1 << 16

func (g *grouping[K, V]) add(key K, of state.Group, value V) {
	at := int32(len(g.links))
	g.links = append(g.links, link[V]{value: value})
	if i, found := g.index[key]; found {
		g.links[g.groups[i].last].next, g.groups[i].last = at, at
		return
	}
	if g.index == nil {
		g.index = map[K]int32{}
	}
	g.index[key], g.groups = int32(len(g.groups)), append(g.groups, group[K]{key, at, at, of})
}

// all yields the keys, and each one's values, in the order in which they came. It reuses the slice.
func (g *grouping[K, V]) all() iter.Seq2[group[K], []V] {
	return func(yield func(group[K], []V) bool) {
		var values []V
		for _, of := range g.groups {
			values = append(values[:0], g.links[of.first].value)
			for at := of.first; at != of.last; {
				at = g.links[at].next
				values = append(values, g.links[at].value)
			}
			if !yield(of, values) {
				return
			}
		}
	}
}

func (g *grouping[K, V]) reset() {
	if len(g.links) > maxKept {
		*g = grouping[K, V]{}
		return
	}
	clear(g.index)
	clear(g.groups)
	clear(g.links)
	g.groups, g.links = g.groups[:0], g.links[:0]
}
