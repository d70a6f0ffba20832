package plan

import (
	"slices"

	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/operators"
)

// A contribution is what one row adds to its key's measures. It is worked out before the shuffle,
// where lanes do not wait for each other. It is part of the shuffle's format.
type contribution struct {
	Key   rows.Key
	Terms []rows.Value
	// Record is there only if late rows are wanted.
	Record *rows.Record
}

// record is empty if the contribution was sent before the job wanted late rows.
func (c contribution) record() (r rows.Record) {
	if c.Record != nil {
		r = *c.Record
	}
	return r
}

// Aggregate gives a row for each key and window, or with no window a running total after each row.
// It has three stages: rows become contributions, those are added up, and totals become rows.
func (in Relation) Aggregate(stage string, by []Named, window *Window, measures []Measure) Relation {
	parts := make([]Expr, len(by))
	for i := range by {
		parts[i] = by[i].Expr
	}
	k := keyBy(parts)
	keyColumns, restore := in.plan.keyColumns(by)
	columns := slices.Concat(keyColumns, window.Columns())
	for _, m := range measures {
		columns = append(columns, rows.Column{Name: m.Name, Type: m.resultType()})
	}
	schema, slots := in.plan.Closed(columns)
	rowOf := func(key rows.Key, results []rows.Value) (_ rows.Row, err error) {
		r := schema.NewRow()
		for i, v := range k.values(key) {
			if r.Values[slots[i]], err = restore[i](v); err != nil {
				return r, err
			}
		}
		for i, slot := range slots[len(slots)-len(results):] {
			r.Values[slot] = results[i]
		}
		return r, nil
	}
	withLate := maybeLate(in, stage, window.canBeLate(), contribution.record)
	contribute := contributions(k, measures, in.plan.KeepLate && window.canBeLate())
	return in.Then(schema, func(s Stream) Stream {
		k.watch(s, stage, in.plan)
		keyed := withLate(operators.KeyBy(operators.Map(s, stage+" (input)", contribute), func(c contribution) rows.Key { return c.Key }))
		total := together(measures, in.plan.Zone).Labelled(k.meaning())
		if window == nil {
			return operators.Map(operators.Running(keyed, stage, operators.Aggregator[contribution, []rows.Value](total)), stage+" (output)",
				func(update operators.Update[rows.Key, []rows.Value]) (rows.Row, error) {
					return rowOf(update.Key, update.Value)
				})
		}
		return operators.Map(operators.Aggregate(keyed, stage, window.Windows, apart(in.plan, total)), stage+" (output)",
			func(result operators.Windowed[rows.Key, []rows.Value]) (rows.Row, error) {
				r, err := rowOf(result.Key, result.Value)
				setWindow(r, slots[len(by):], window, result)
				return r, err
			})
	}).WithoutMetadata()
}

// keyColumns also gives what makes the parts of a key, which is JSON, values of their types again.
func (p *Plan) keyColumns(by []Named) (columns []rows.Column, restore []rows.Converter) {
	for _, part := range by {
		t := p.keyType(part.Type)
		columns, restore = append(columns, rows.Column{Name: part.Name, Type: t}), append(restore, t.Converter(p.Zone))
	}
	return columns, restore
}

func contributions(k *key, measures []Measure, keepsRecord bool) Getter[contribution] {
	terms := make([]Getter[rows.Value], len(measures))
	for i := range measures {
		terms[i] = measures[i].term()
	}
	return func(r rows.Row) (c contribution, err error) {
		if keepsRecord {
			c.Record = new(r.Passing())
		}
		c.Terms = make([]rows.Value, len(terms))
		c.Key, err = k.of(r)
		for i := 0; i < len(terms) && err == nil; i++ {
			c.Terms[i], err = terms[i](r)
		}
		return c, err
	}
}
