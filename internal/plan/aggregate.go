package plan

import (
	"slices"
	"sync"

	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/operators/tables"
	"github.com/sluice/sluice/pipelines"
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

// A grouping is the key of an aggregate, and the rows that it gives.
type grouping struct {
	key        *key
	keyColumns []rows.Column
	restore    []rows.Converter
	schema     *rows.Schema
	slots      []int
}

func (p *Plan) grouping(by []Named, window *Window, measures []Measure) (g grouping) {
	parts := make([]Expr, len(by))
	for i := range by {
		parts[i] = by[i].Expr
	}
	g.key = keyBy(parts)
	g.keyColumns, g.restore = p.keyColumns(by)
	columns := slices.Concat(g.keyColumns, window.Columns())
	for _, m := range measures {
		columns = append(columns, rows.Column{Name: m.Name, Type: m.resultType()})
	}
	g.schema, g.slots = p.Closed(columns)
	return g
}

func (g grouping) rowOf(key rows.Key, results []rows.Value) (_ rows.Row, err error) {
	r := g.schema.NewRow()
	for i, v := range g.key.values(key) {
		if r.Values[g.slots[i]], err = g.restore[i](v); err != nil {
			return r, err
		}
	}
	for i, slot := range g.slots[len(g.slots)-len(results):] {
		r.Values[slot] = results[i]
	}
	return r, nil
}

// Aggregate gives a row for each key and window. With no window it gives a table of a table, and of a stream a running total after each row.
// It has three stages: rows become contributions, those are added up, and totals become rows.
func (in Relation) Aggregate(stage string, by []Named, window *Window, measures []Measure) Relation {
	return in.aggregate(stage, in.plan.grouping(by, window, measures), window, measures)
}

// Group is [Relation.Aggregate] as SQL has it: null is a key like any other, and with no window the result is only a table.
// Its slots are the keys, the window's bounds and the measures. Meaning is that of the input, and is saved with the state.
func (in Relation) Group(stage, meaning string, by []Named, window *Window, measures []Measure) Relation {
	g := in.plan.grouping(by, window, measures)
	g.key.takesNull, g.key.input = true, " of "+meaning
	out := in.aggregate(stage, g, window, measures)
	if window == nil {
		out.stream, out.UpdatesOf = nil, ""
	}
	return out
}

func (in Relation) aggregate(stage string, g grouping, window *Window, measures []Measure) Relation {
	in.noteAggregate(stage, window, measures)
	if window == nil && in.table != nil {
		return in.aggregateTable(stage, g, measures)
	}
	withLate := maybeLate(in, stage, window.canBeLate(), contribution.record)
	contribute := contributions(g.key, measures, in.plan.KeepLate && window.canBeLate())
	keyed := func() operators.Keyed[rows.Key, contribution] {
		g.key.watch(stage, in.plan)
		return withLate(operators.KeyBy(operators.Map(in.stream(), stage+" (input)", contribute), func(c contribution) rows.Key { return c.Key }))
	}
	total := together(measures, in.plan.Zone).Labelled(g.key.meaning())
	if window == nil {
		in.plan.offer(stage, g)
		return in.plan.running(stage, g, sync.OnceValue(func() pipelines.Stream[running] {
			return operators.Running(keyed(), stage, operators.Aggregator[contribution, []rows.Value](total))
		}))
	}
	return in.plan.windowed(stage, g, window, func() pipelines.Stream[windowed] {
		return operators.Aggregate(keyed(), stage, window.Windows, apart(in.plan, total))
	})
}

type (
	running  = operators.Update[rows.Key, []rows.Value]
	windowed = operators.Windowed[rows.Key, []rows.Value]
)

func (p *Plan) running(stage string, g grouping, updates func() pipelines.Stream[running]) Relation {
	out := p.tableOf(g.schema, columnParts(g.keyColumns), func() Table {
		few := netted(updates(), stage, func(u *running) rows.Key { return u.Key }, func(u *running) int { return len(u.Key.Text) + rows.OfList(u.Value).Size() })
		latest := tables.From(few, stage+" (table)", tables.Rows[rows.Key, running]{Key: func(u running) rows.Key { return u.Key }, InOrder: true})
		return tables.Map(latest, stage+" (fields)", func(_ rows.Key, u running) (rows.Row, error) { return g.rowOf(u.Key, u.Value) })
	})
	out.UpdatesOf, out.stream = stage, sync.OnceValue(func() Stream {
		return operators.Map(updates(), stage+" (output)", func(u running) (rows.Row, error) { return g.rowOf(u.Key, u.Value) })
	})
	return out
}

// windowed gives a table if the windows are kept, since their rows may then change.
func (p *Plan) windowed(stage string, g grouping, window *Window, results func() pipelines.Stream[windowed]) Relation {
	rowOf := func(result windowed) (rows.Row, error) {
		r, err := g.rowOf(result.Key, result.Value)
		setWindow(r, g.slots[len(g.keyColumns):], window, result)
		return r, err
	}
	if !window.IsKept {
		return Relation{Schema: g.schema, plan: p, stream: sync.OnceValue(func() Stream { return operators.Map(results(), stage+" (output)", rowOf) })}
	}
	return p.tableOf(g.schema, columnParts(slices.Concat(g.keyColumns, window.Columns()[:1])), func() Table {
		latest := tables.From(results(), stage+" (table)", tables.Rows[rows.Key, windowed]{InOrder: true, Key: func(w windowed) rows.Key {
			return keyOfValues(append(slices.Clip(g.key.values(w.Key)), rows.OfTime(w.Start)))
		}})
		return tables.Map(latest, stage+" (output)", func(_ rows.Key, w windowed) (rows.Row, error) { return rowOf(w) })
	})
}

// keyColumns also gives what makes the parts of a key, which is JSON, values of their types again.
func (p *Plan) keyColumns(by []Named) (columns []rows.Column, restore []rows.Converter) {
	for _, part := range by {
		t := p.keyType(part.Type)
		columns, restore = append(columns, rows.Column{Name: part.Name, Type: t}), append(restore, t.Converter(p.Zone))
	}
	return columns, restore
}

// A termGroup is the terms of the measures that have one filter, or none.
type termGroup struct {
	condition Expr
	places    []int
	terms     []Getter[rows.Value]
}

func groupTerms(measures []Measure) (groups []termGroup) {
	for place, m := range measures {
		var condition Expr
		if m.Filter != nil {
			condition, m.Argument = m.Filter.Condition, m.Filter.Argument
		}
		i := slices.IndexFunc(groups, func(g termGroup) bool { return g.condition.Meaning == condition.Meaning })
		if i < 0 {
			i, groups = len(groups), append(groups, termGroup{condition: condition})
		}
		groups[i].places, groups[i].terms = append(groups[i].places, place), append(groups[i].terms, m.term())
	}
	return groups
}

func (g *termGroup) fill(terms []rows.Value, r rows.Row) (err error) {
	if g.condition.Eval != nil {
		if holds, err := g.condition.Eval(r); err != nil || !holds.Bool() {
			return err
		}
	}
	for i := 0; i < len(g.terms) && err == nil; i++ {
		terms[g.places[i]], err = g.terms[i](r)
	}
	return err
}

func contributions(k *key, measures []Measure, keepsRecord bool) Getter[contribution] {
	groups := groupTerms(measures)
	return func(r rows.Row) (c contribution, err error) {
		if keepsRecord {
			c.Record = new(r.Passing())
		}
		c.Terms = make([]rows.Value, len(measures))
		c.Key, err = k.of(r)
		for i := 0; i < len(groups) && err == nil; i++ {
			err = groups[i].fill(c.Terms, r)
		}
		return c, err
	}
}
