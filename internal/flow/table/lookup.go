package table

import (
	"cmp"
	"fmt"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/state"
)

// A Probe is a record that looks a key up or, with no record, the key's new row. It is part of the shuffle's format.
type Probe[T any] struct {
	Key    string
	Record *T
	Row    Image
}

// AddLookup adds a stage that fills in each record's probe with the row that its key has at that moment.
func AddLookup[T any](probes flow.Stream[Probe[T]], name, signature string) flow.Stream[Probe[T]] {
	keyed := flow.Keyed[string, Probe[T]]{Stream: probes, Key: func(p Probe[T]) string { return p.Key }}
	return flow.AddKeyed(keyed, flow.KeyedSpec[string, Probe[T], Probe[T]]{
		Name: name, Signature: fmt.Sprintf("current rows %q", signature), IsTable: true,
		Open: func(_ *flow.Instance, backend *state.Backend, keys state.Codec[string], out *flow.Outlet[Probe[T], Probe[T]]) flow.Partition[string, Probe[T]] {
			form := state.Form[string]{Write: textCodec.Write, Read: textCodec.Read}
			return &lookup[T]{backend, state.NewDueMap(backend, keys, form, func(*string) state.Times { return due(false, 0) }), out}
		},
	})
}

type lookup[T any] struct {
	backend *state.Backend
	rows    *state.DueMap[string, string]
	out     *flow.Outlet[Probe[T], Probe[T]]
}

func (*lookup[T]) Resume(int64) {}

func (p *lookup[T]) Advance(progress flow.Progress) error { return p.out.Advance(progress, false) }

func (p *lookup[T]) Process(batch *flow.KeyedBatch[string, Probe[T]]) error {
	for _, row := range batch.Rows {
		probe, group := batch.Values[row], batch.Groups[row]
		i, err := p.rows.Find(probe.Key, group)
		switch {
		case err != nil:
		case probe.Record != nil:
			if i != state.None {
				probe.Row = Image{Exists: true, Kept: p.rows.At(i).Value}
			}
			p.out.Results.Add(probe, batch.Meta[row])
		case probe.Row.Exists:
			if i == state.None {
				i = p.rows.Add(probe.Key, group)
			}
			p.rows.At(i).Value = probe.Row.Kept
			p.rows.Changed(i, due(false, 0))
		case i != state.None:
			p.rows.Remove(i)
		}
		if err = cmp.Or(err, p.backend.Trim()); err != nil {
			return err
		}
	}
	return p.out.Send()
}
