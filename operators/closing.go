package operators

import (
	"bytes"
	"cmp"
	"iter"
	"slices"
	"sort"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/state"
)

// A position is a result's place among all that a stage gives: its window, and then its [state.Row.Place]
// or the start of one. Checkpoints hold that of a window which is closing.
type position struct {
	window int64
	place  []byte
}

func (at position) mark() []byte { return append(state.AppendOrdered(nil, at.window), at.place...) }

func positionOf(mark []byte) position {
	r := state.Reader{Data: mark}
	window := r.Ordered()
	return position{window, r.Data}
}

func (at position) isWithinGroup() bool { return len(at.place) > 1 }

func (p *panes[K, I, T, R]) Resume(watermark int64) {
	p.watermark, p.open = watermark, p.firstAfter(watermark)
	p.closing = position{window: p.open}
	if marks, lowest := p.backend.Marks(p.closing.mark()); lowest != nil {
		p.closing, p.closed = positionOf(lowest), &marks
	}
}

func (p *panes[K, I, T, R]) Advance(progress flow.Progress) error {
	p.watermark, p.open = progress.Watermark, p.firstAfter(progress.Watermark)
	if pause, err := p.fireDue(); pause || err != nil {
		return p.endBurst(pause, err)
	}
	p.backend.Unmark()
	due := flow.MaxWatermark
	if ids := p.table.IDs(); len(ids) > 0 {
		due = p.end(max(ids[0].First, p.open))
	}
	p.out.ShowDue(due)
	return p.out.Advance(progress, due != flow.MaxWatermark)
}

func (p *panes[K, I, T, R]) endBurst(pause bool, err error) error {
	if pause {
		p.backend.Mark(p.closing.mark())
	}
	return endBurst(p.out)(pause, err)
}

// fireDue gives what is owed, then the results of the windows that have closed, and then the early ones of a round.
func (p *panes[K, I, T, R]) fireDue() (pause bool, err error) {
	if pause, err = p.payOwed(); pause || err != nil {
		return pause, err
	}
	if from := p.closing.window; from < p.open {
		pause, err = p.fireWindows(&p.closing, p.open, p.blocks, finalResult)
		if floorDivide(from, blockFanOut) != floorDivide(p.closing.window, blockFanOut) {
			p.blocks.dropBefore(p.closing.window)
		}
	}
	if pause || err != nil {
		return pause, err
	}
	p.closed = nil
	if !p.early.isUnderWay {
		return false, nil
	}
	if p.showing.window < p.open {
		p.showing = position{window: p.open}
	}
	// The panes of open windows still change, so their blocks are not kept.
	if pause, err = p.fireWindows(&p.showing, flow.MaxWatermark, blocks[K, T, R]{}, earlyResult); !pause {
		p.early.end()
	}
	return pause, err
}

// fireWindows moves a position on, up to a window.
func (p *panes[K, I, T, R]) fireWindows(at *position, to int64, kept blocks[K, T, R], final bool) (pause bool, err error) {
	for window, ids := range p.windows(at.window, to) {
		if window > at.window {
			*at = position{window: window}
		}
		f, done := p.newFiring(window, final), false
		for !done && !f.pause && err == nil {
			done, err = f.fireSome(at, ids, kept)
		}
		if done && err == nil {
			*at = (position{window: window + 1})
			if final {
				p.table.DropThrough(window)
			}
		}
		if err = cmp.Or(err, p.backend.Trim()); f.pause || err != nil {
			return f.pause, err
		}
	}
	*at = position{window: to}
	return false, nil
}

// startsWithinGroup says that the rest of a window begins in the middle of a key group, where the cache has no order.
func (p *panes[K, I, T, R]) startsWithinGroup(at position) bool {
	return at.isWithinGroup() || p.closed != nil && slices.ContainsFunc(p.closed[:], func(mark []byte) bool {
		return mark != nil && positionOf(mark).window == at.window && positionOf(mark).isWithinGroup()
	})
}

// hasLeft says that an earlier owner gave the result at a position.
func (p *panes[K, I, T, R]) hasLeft(at position) bool {
	return p.closed != nil && bytes.Compare(at.mark(), p.closed[at.place[0]]) < 0
}

// windows yields those from one up to another that have panes, in order, each with the panes that may be in it.
func (p *panes[K, I, T, R]) windows(from, to int64) iter.Seq2[int64, []state.PaneID] {
	return func(yield func(int64, []state.PaneID) bool) {
		for window := from; window < to; window++ {
			ids := p.table.IDs()
			ids = ids[sort.Search(len(ids), func(i int) bool { return ids[i].Last >= window }):]
			if len(ids) == 0 {
				return
			}
			ids = ids[:sort.Search(len(ids), func(i int) bool { return ids[i].Last >= ids[0].Last+p.overlap() })]
			if ids[0].First > window {
				window = max(window, slices.MinFunc(ids, func(a, b state.PaneID) int { return cmp.Compare(a.First, b.First) }).First)
			}
			if window >= to || !yield(window, ids[:sort.Search(len(ids), func(i int) bool { return ids[i].Last >= window+p.overlap() })]) {
				return
			}
		}
	}
}
