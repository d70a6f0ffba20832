package table

import (
	"cmp"
	"fmt"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/flow/aggregate"
	"github.com/sluice/sluice/internal/panics"
	"github.com/sluice/sluice/internal/state"
)

// A term is what one row adds to its group, with a weight of 1, or of -1 to take it back. It is part of the shuffle's format.
type term struct {
	Group, Term string
	Weight      int64
}

// Aggregate describes a stage that keeps a total for each group.
type Aggregate[R any] struct {
	Name, Signature string
	NewTally        func() aggregate.Tally[R]
	Results         state.Codec[R]
	// Describe names a group in an error.
	Describe func(group string) string
}

// Add takes the changes of rows that keep their group, behind its length, and then their term. It returns those of the groups.
func (spec Aggregate[R]) Add(rows flow.Stream[Change]) flow.Stream[Change] {
	terms := flow.AddStateless(rows, spec.Name+" (terms)", func(_ *flow.Instance, batch flow.Batch[Change], result *flow.Batch[term], _ flow.Output[term]) error {
		add := func(row Image, weight, at int64) {
			if row.Exists {
				group, rest := state.CutText(row.Kept)
				result.Add(term{group, rest, weight}, flow.ComputedAt(at))
			}
		}
		for i := range batch.Values {
			add(batch.Values[i].Before, -1, batch.Meta[i].Time)
			add(batch.Values[i].After, 1, batch.Meta[i].Time)
		}
		return nil
	})
	return flow.AddKeyed(flow.Keyed[string, term]{Stream: terms, Key: func(t term) string { return t.Group }}, flow.KeyedSpec[string, term, Change]{
		Name: spec.Name, Signature: fmt.Sprintf("totals %q", spec.Signature), IsTable: true,
		Open: func(in *flow.Instance, backend *state.Backend, keys state.Codec[string], out *flow.Outlet[term, Change]) flow.Partition[string, term] {
			form := state.Form[total[R]]{Write: writeTotal[R], Read: spec.readTotal}
			return &totals[R]{spec, newHolder(in, backend, keys, out, form, func(t *total[R]) state.Times { return due(t.isHeld, 0) }), state.NewIndex(backend)}
		},
	})
}

// A total is that of one group.
type total[R any] struct {
	rows  int64
	tally aggregate.Tally[R]
	// shown is the result that later stages have been told.
	shown  Image
	isHeld bool
	time   int64
}

func writeTotal[R any](w *state.Writer, t *total[R]) {
	w.Int(t.rows)
	t.tally.Write(w)
	w.Bool(t.shown.Exists)
	w.Text(t.shown.Kept)
	if t.isHeld {
		w.Int(t.time)
	}
}

func (spec Aggregate[R]) readTotal(r *state.Reader, t *total[R]) {
	t.rows, t.tally = r.Int(), spec.NewTally()
	t.tally.Read(r)
	t.shown = Image{Exists: r.Bool(), Kept: string(r.Bytes())}
	if r.More() {
		t.isHeld, t.time = true, r.Int()
	}
}

// totals is one partition.
type totals[R any] struct {
	Aggregate[R]
	holder[total[R], term, Change]
	index *state.Index
}

// Process stops the job if a term fails, whatever the policy. Its row has been remembered, and would be taken back one day.
func (p *totals[R]) Process(batch *flow.KeyedBatch[string, term]) error {
	var failure error
	place, err := panics.Loop(len(batch.Rows), func(place int) error {
		row := batch.Rows[place]
		u, owner := &batch.Values[row], state.Owner{Index: p.index, Key: batch.Keys[row], Group: batch.Groups[row]}
		i, isNew, err := p.enter(owner.Key, owner.Group)
		if failure = err; err != nil {
			return err
		}
		t := &p.entries.At(i).Value
		if isNew {
			t.tally = p.NewTally()
		}
		if !t.isHeld {
			t.isHeld, t.time = true, flow.MinWatermark
			p.hold(len(owner.Key) + len(t.shown.Kept))
		}
		t.rows, t.time = t.rows+u.Weight, max(t.time, p.timeOf(batch.Meta[row].Time))
		p.entries.Changed(i, due(true, 0))
		r := state.ReaderOf(u.Term)
		err = t.tally.Apply(&r, u.Weight, owner)
		failure = cmp.Or(p.index.Err, p.backend.Trim())
		return cmp.Or(failure, err, r.Err)
	})
	switch {
	case failure != nil:
		return failure
	case err != nil:
		return &flow.BadRecord{Stage: p.Name, Meta: flow.ComputedAt(0), Err: p.blame(batch.Keys[batch.Rows[place]], err)}
	}
	return p.endBatch()
}

func (p *totals[R]) blame(group string, err error) error {
	return fmt.Errorf("the group %s: %w", p.Describe(group), err)
}

func (p *totals[R]) Settle() (done bool, _ error) {
	return p.endSettling(p.eachDue(state.WallClock, state.Never, p.release))
}

// release leaves a group whose result fails out of the table, if the job goes on.
func (p *totals[R]) release(i int32) (yield bool, err error) {
	e := p.entries.At(i)
	t, meta := &e.Value, flow.ComputedAt(e.Value.time)
	c := Change{Key: e.Key, Before: t.shown}
	if t.rows > 0 {
		err = flow.Try(p.in, p.Name, &struct{}{}, meta, func() error {
			result, err := t.tally.Result(state.Owner{Index: p.index, Key: e.Key, Group: e.Group})
			if p.index.Err != nil {
				return flow.Downstream(p.index.Err)
			} else if err == nil {
				c.After.Kept, err = p.Results.Encode(&result)
			}
			if err != nil {
				c.After = Image{}
				return p.blame(e.Key, err)
			}
			c.After.Exists = true
			return nil
		})
	}
	if c.After != c.Before {
		p.out.Results.Add(c, meta)
	}
	if t.shown, t.isHeld = c.After, false; t.rows == 0 {
		p.entries.Remove(i)
	} else {
		p.entries.Changed(i, due(false, 0))
	}
	return false, err
}

func (p *totals[R]) Read(key string, group state.Group) (row string, found bool, _ error) {
	i, err := p.entries.Find(key, group)
	if i != state.None {
		row, found = p.entries.At(i).Value.shown.Kept, p.entries.At(i).Value.shown.Exists
	}
	return row, found, cmp.Or(err, p.backend.Trim())
}
