package operators

import "github.com/sluice/sluice/internal/flow"

// maxPartials bounds what one queue's combiner holds between checkpoints.
const maxPartials = 16 << 10

// A partial is the total of some of the records of one key and window. It is part of the shuffle's format.
type partial[K comparable, A any] struct {
	Key     K
	Total   A
	Records int
}

// combine adds records up before the shuffle.
func combine[K comparable, T, A any](from flow.Keyed[K, T], f folder[T, A]) flow.Keyed[K, partial[K, A]] {
	partials := flow.AddBuffer(from.Stream, f.stage+" (combine)", func(instance *flow.Instance, out flow.Output[partial[K, A]]) flow.Buffer[T] {
		return &combiner[K, T, A]{folder: f, key: from.Key, instance: instance, out: out, rows: map[cell[K]]int{}}
	})
	return flow.Keyed[K, partial[K, A]]{Stream: partials, Key: func(p partial[K, A]) K { return p.Key }}
}

type cell[K comparable] struct {
	key   K
	start int64
}

type combiner[K comparable, T, A any] struct {
	folder[T, A]
	key      func(T) K
	instance *flow.Instance
	out      flow.Output[partial[K, A]]

	held flow.Batch[partial[K, A]]
	rows map[cell[K]]int
	// progress is held back too, since it must not overtake the records.
	progress *flow.Progress
}

func (c *combiner[K, T, A]) Process(batch flow.Batch[T]) error {
	late, example := 0, flow.Meta{}
	err := flow.Each(c.stage, batch.Meta, func(row int) (err error) {
		start := windowStart(batch.Meta[row].Time, c.size)
		if start+c.size <= batch.Meta[row].Watermark {
			late, example = late+1, batch.Meta[row]
			return nil
		}
		at := cell[K]{c.key(batch.Values[row]), start}
		i, found := c.rows[at]
		if !found {
			i = len(c.held.Values)
			c.rows[at] = i
			c.held.Add(partial[K, A]{Key: at.key}, flow.Meta{Time: start, Watermark: flow.Dawn, Split: flow.Computed})
		}
		p := &c.held.Values[i]
		p.Records++
		p.Total, err = c.add(p.Total, batch.Values[row])
		return err
	})
	if late > 0 {
		c.instance.Late(c.stage, late, example)
	}
	if err != nil || len(c.rows) < maxPartials {
		return err
	}
	return c.Flush()
}

func (c *combiner[K, T, A]) Advance(progress flow.Progress) error {
	c.progress = &progress
	return nil
}

func (c *combiner[K, T, A]) Flush() error {
	clear(c.rows)
	if err := c.held.Send(c.out); err != nil || c.progress == nil {
		return err
	}
	return c.out.Advance(*c.progress)
}
