package operators

import (
	"github.com/sluice/sluice/internal/aggregate"
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/state"
)

const (
	// maxPartials bounds what one queue's combiner holds between checkpoints.
	maxPartials = 16 << 10
	// A total that has grown to fullPartial bytes takes no more records, so that it fits in a chunk.
	fullPartial = 256 << 10
)

// A partial is the total of some of the records of one key and pane. It is part of the shuffle's format.
type partial[K comparable, T, R any] struct {
	key     K // travels beside it
	total   aggregate.Total[T, R]
	records int
}

// combine adds records up before the shuffle.
func combine[K comparable, T, R any](from flow.Keyed[K, T], stage string, g grid, spec aggregate.Spec[T, R]) flow.Keyed[K, partial[K, T, R]] {
	partials := flow.AddBuffer(from.Stream, stage+" (combine)", func(in *flow.Instance, out flow.Output[partial[K, T, R]]) flow.Buffer[T] {
		return &combiner[K, T, R]{locator: locator{grid: g}, stage: stage, spec: spec, key: from.Key, in: in, out: out, rows: map[cell[K]]int{}}
	})
	values := state.CodecOf("totals of "+spec.Schema(),
		func(w *state.Writer, p *partial[K, T, R]) {
			w.Int(int64(p.records))
			p.total.Write(w)
		},
		func(r *state.Reader, p *partial[K, T, R]) { p.records, p.total = int(r.Int()), spec.Read(r) })
	return flow.Keyed[K, partial[K, T, R]]{Stream: partials, Key: func(p partial[K, T, R]) K { return p.key }, Version: from.Version, Totals: &values}
}

type cell[K comparable] struct {
	key  K
	pane state.PaneID
}

type combiner[K comparable, T, R any] struct {
	locator
	stage string
	spec  aggregate.Spec[T, R]
	key   func(T) K
	in    *flow.Instance
	out   flow.Output[partial[K, T, R]]

	held    flow.Batch[partial[K, T, R]]
	rows    map[cell[K]]int
	full    bool
	scratch state.Writer
	// progress is held back too, since it must not overtake the records.
	progress *flow.Progress
}

func (c *combiner[K, T, R]) Process(batch flow.Batch[T]) error {
	late, example := 0, flow.Meta{}
	err := flow.Each(c.in, c.stage, batch, func(row int) error {
		value, meta := &batch.Values[row], &batch.Meta[row]
		at := cell[K]{c.key(*value), c.locate(meta.Time, meta.Watermark)}
		if at.pane.First > at.pane.Last {
			late, example = late+1, *meta
			return nil
		}
		if i, found := c.rows[at]; found {
			p := &c.held.Values[i]
			err := p.total.Add(value, meta, nil)
			if err == nil {
				p.records++
				c.sealIfFull(at, p)
			}
			return err
		}
		total := c.spec.New()
		if err := total.Add(value, meta, nil); err != nil {
			return err
		}
		c.rows[at] = len(c.held.Values)
		// The first record's time and watermark lead to the same pane again.
		c.held.Add(partial[K, T, R]{at.key, total, 1}, flow.Meta{Time: meta.Time, Watermark: meta.Watermark, Split: flow.Computed})
		return nil
	})
	if late > 0 {
		c.in.Late(c.stage, late, example)
	}
	if err != nil || len(c.held.Values) < maxPartials && !c.full {
		return err
	}
	return c.Flush()
}

// sealIfFull weighs a total each time that its records have doubled.
func (c *combiner[K, T, R]) sealIfFull(at cell[K], p *partial[K, T, R]) {
	if p.records&(p.records-1) != 0 {
		return
	}
	c.scratch = state.Writer{Data: c.scratch.Data[:0]}
	if p.total.Write(&c.scratch); len(c.scratch.Data) >= fullPartial {
		delete(c.rows, at)
		c.full = true
	}
}

func (c *combiner[K, T, R]) Advance(progress flow.Progress) error {
	c.progress = &progress
	return nil
}

func (c *combiner[K, T, R]) Flush() error {
	clear(c.rows)
	c.full = false
	if err := c.held.Send(c.out); err != nil || c.progress == nil {
		return err
	}
	return c.out.Advance(*c.progress)
}
