package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/state"
	"github.com/sluice/sluice/operators/tables"
)

// Serve keeps a table's rows, so that they can be read by key.
func (in Relation) Serve(stage string) {
	in.plan.note(stage, unbounded, "every row")
	in.Schema.KeepBody()
	in.plan.lowerings = append(in.plan.lowerings, func() {
		tables.Serve(tables.Map(in.table.lowered(), stage+" (text)", func(_ rows.Key, r rows.Row) (string, error) {
			text, err := r.AppendJSON(nil)
			return string(text), err
		}), stage)
		readable := in.plan.graph.Readable(stage)
		readable.ParseKey = in.plan.keyParser(in.table.key)
		readable.Show = func(_, saved string) ([]byte, error) {
			text, _ := state.CutText(saved)
			return []byte(text), nil
		}
	})
}

var resultsCodec, _ = state.NewCodec[[]rows.Value]()

// offer lets users read an aggregate's rows, which it has anyway.
func (p *Plan) offer(stage string, g grouping) {
	p.offers = append(p.offers, func() {
		readable := p.graph.Readable(stage)
		if readable == nil { // A fault has left it out.
			return
		}
		readable.ParseKey = p.keyParser(columnParts(g.keyColumns))
		readable.Show = func(savedKey, saved string) ([]byte, error) {
			var (
				key     rows.Key
				results []rows.Value
			)
			if err := cmp.Or(keyCodec.Decode(savedKey, &key), resultsCodec.Decode(saved, &results)); err != nil {
				return nil, err
			}
			r, err := g.rowOf(key, results)
			if err != nil {
				return nil, err
			}
			return r.AppendJSON(nil)
		}
	})
}

// keyParser takes each part as text. One with no type may also be the number or the truth value that it looks like.
func (p *Plan) keyParser(key []keyPart) func([]string) ([]string, error) {
	return func(texts []string) (keys []string, _ error) {
		if len(texts) != len(key) {
			names := make([]string, len(key))
			for i, part := range key {
				names[i] = part.name
			}
			return nil, fmt.Errorf("the key has %d parts (%s), and %d were given", len(key), strings.Join(names, ", "), len(texts))
		}
		meant := [][]rows.Value{nil}
		for i, part := range key {
			v, err := part.Type.Converter(p.Zone)(rows.OfText(texts[i]))
			if err != nil {
				return nil, rows.Within("the key "+part.name, err)
			}
			other, err := rows.Parse(texts[i])
			isAmbiguous := part.Type.IsJSON() && err == nil && other.Kind() <= rows.Decimal
			for j, values := range meant {
				if isAmbiguous {
					meant = append(meant, append(slices.Clone(values), other))
				}
				meant[j] = append(slices.Clone(values), v)
			}
		}
		for _, values := range meant {
			saved, _ := keyCodec.Encode(new(keyOfValues(values))) // A key always encodes.
			keys = append(keys, saved)
		}
		return keys, nil
	}
}
