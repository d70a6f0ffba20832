package operators

import (
	"maps"
	"slices"
	"sort"

	"github.com/sluice/sluice/internal/panics"
	"github.com/sluice/sluice/internal/state"
)

// A window of two hours that slides by the second has 7,200 panes, and the next one has nearly the same. So
// neighbouring panes are merged into blocks, those into larger ones, and a result merges a few dozen blocks.
const blockFanOut = 8

// A run is the totals of a pane or a block.
type run[K comparable, T, R any] []state.Entry[K, paneEntry[T, R]]

// A block holds the panes whose last windows lie in a range. It is not saved. Its panes must not change while
// it is kept, which holds for those that are in a window that has closed. A late record makes a new pane.
type block[K comparable, T, R any] struct {
	run   run[K, T, R]
	panes int
	// merged is false if the block would save little, or if merging failed, which a result will report.
	merged bool
}

type blockRange struct{ from, width int64 }

// blocks serve windows in ascending order.
type blocks[K comparable, T, R any] map[blockRange]block[K, T, R]

func (b blocks[K, T, R]) dropBefore(window int64) {
	maps.DeleteFunc(b, func(at blockRange, _ block[K, T, R]) bool { return at.from < window })
}

// runs gives those that make up a window, in order of time. The panes are those whose last windows allow them to be in it.
func (p *panes[K, I, T, R]) runs(kept blocks[K, T, R], window int64, ids []state.PaneID) []run[K, T, R] {
	width := int64(1)
	for 2*blockFanOut*width <= p.overlap() {
		width *= blockFanOut
	}
	return p.appendRuns(nil, kept, window, ids, width)
}

func (p *panes[K, I, T, R]) appendRuns(runs []run[K, T, R], kept blocks[K, T, R], window int64, ids []state.PaneID, width int64) []run[K, T, R] {
	if width == 1 {
		for _, id := range ids {
			if id.First <= window {
				runs = append(runs, p.table.Pane(id).Entries)
			}
		}
		return runs
	}
	for len(ids) > 0 {
		at := blockRange{floorDivide(ids[0].Last, width) * width, width}
		inside := ids[:sort.Search(len(ids), func(i int) bool { return ids[i].Last >= at.from+width })]
		ids = ids[len(inside):]
		if b := p.block(kept, window, inside, at); b.merged {
			runs = append(runs, b.run)
		} else {
			runs = p.appendRuns(runs, kept, window, inside, width/blockFanOut)
		}
	}
	return runs
}

// block gives none at the window's ends, where the next window would need another.
func (p *panes[K, I, T, R]) block(kept blocks[K, T, R], window int64, ids []state.PaneID, at blockRange) (b block[K, T, R]) {
	switch {
	case at.from < window || at.from+at.width >= window+p.overlap() || len(ids) == 1:
	case kept[at].panes == len(ids):
		b = kept[at]
	case !slices.ContainsFunc(ids, func(id state.PaneID) bool { return id.First > window }):
		b.panes = len(ids)
		parts := p.appendRuns(nil, kept, window, ids, at.width/blockFanOut)
		if panics.Call(func() error { return p.merge(&b, parts) }) != nil {
			b = block[K, T, R]{panes: len(ids)}
		}
		kept[at] = b
	}
	return b
}

// merge leaves a block empty unless it has at most half the totals of its parts, so all blocks together take no more memory than the panes.
func (p *panes[K, I, T, R]) merge(into *block[K, T, R], parts []run[K, T, R]) error {
	defer p.byKey.reset()
	p.gather(parts, nil)
	if 2*len(p.byKey.groups) > len(p.byKey.links) {
		return nil
	}
	for of, entries := range p.byKey.all() {
		sum := paneEntry[T, R]{total: p.spec.New()}
		for _, entry := range entries {
			if err := sum.total.Merge(entry.total); err != nil {
				return err
			}
			sum.round = max(sum.round, entry.round)
		}
		into.run = append(into.run, state.Entry[K, paneEntry[T, R]]{Key: of.key, Value: sum, Group: of.group})
	}
	into.merged = true
	return nil
}

// gather takes some key groups, or all if there is no choice.
func (p *panes[K, I, T, R]) gather(runs []run[K, T, R], wanted *[state.Groups]bool) {
	for _, of := range runs {
		for i := range of {
			if e := &of[i]; wanted == nil || wanted[e.Group] {
				p.byKey.add(e.Key, e.Group, &e.Value)
			}
		}
	}
}
