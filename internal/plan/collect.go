package plan

import (
	"context"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/state"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/operators/tables"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink"
)

// A Collected is the values of a row's fields, in their order. That of a stream has no key.
type Collected = codec.Upsert[rows.Key, []rows.Value]

var collectedCodec, _ = state.NewCodec[Collected]()

type collecting struct{}

func (collecting) Encode(dst []byte, c Collected) ([]byte, error) {
	saved, err := collectedCodec.Encode(&c)
	return append(dst, saved...), err
}

func (collecting) Decode(saved []byte, c *Collected) error {
	return collectedCodec.Decode(string(saved), c)
}

// Collector gives them to a function, which several goroutines may call at once.
func Collector(take func(Collected)) sink.Sink[Collected] {
	return sink.Func(collecting{}, func(_ context.Context, c Collected) error { take(c); return nil })
}

// Collect takes the rows that a [Relation.Project] has made.
func (in Relation) Collect(stage string, to sink.Sink[Collected]) {
	in.plan.lowerings = append(in.plan.lowerings, func() {
		if in.IsTable() {
			tables.To(tables.Map(in.table.lowered(), stage+" (values)", func(_ rows.Key, r rows.Row) ([]rows.Value, error) { return r.Values, nil }), stage, to)
			return
		}
		pipelines.To(operators.Map(in.stream(), stage+" (values)", func(r rows.Row) (Collected, error) { return Collected{Row: r.Values}, nil }), stage, to)
	})
}
