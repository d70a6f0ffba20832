package plan

import (
	"strconv"
	"sync"

	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/operators/tables"
)

// Union has the carried values of inputs that are all streams or all tables.
func (p *Plan) Union(stage string, inputs []Input) Relation {
	schema, slots := p.Closed(columnsOf(inputs[0].Carried))
	part := func(i int) string { return stage + " (part " + strconv.Itoa(i+1) + ")" }
	if !inputs[0].Rows.IsTable() {
		return Relation{Schema: schema, plan: p, stream: sync.OnceValue(func() Stream {
			streams := make([]Stream, len(inputs))
			for i, in := range inputs {
				streams[i] = operators.Map(in.Rows.stream(), part(i), func(r rows.Row) (rows.Row, error) { return fill(schema.NewRow(), r, slots, in.Carried) })
			}
			return operators.Union(stage, streams[0], streams[1:]...)
		})}
	}
	return p.tableOf(schema, []keyPart{{}}, func() Table {
		packed := make([]tables.Table[rows.Key, string], len(inputs))
		for i, in := range inputs {
			packed[i] = tables.Map(in.Rows.table.lowered(), part(i), func(_ rows.Key, r rows.Row) (string, error) { return in.pack(r) })
		}
		all := tables.MapKeys(tables.Union(stage, packed[0], packed[1:]...), stage+" (keys)", func(key tables.Tagged[rows.Key]) rows.Key {
			return rows.Key{Text: strconv.Itoa(key.Table) + distinctText(key.Key)}
		})
		return tables.Map(all, stage+" (united rows)", func(_ rows.Key, row string) (rows.Row, error) {
			r := schema.NewRow()
			return r, unpack(r.Values[:len(slots)], row)
		})
	})
}
