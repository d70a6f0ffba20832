package sql

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/sql/syntax"
)

// A result is a query's rows before they are sorted and cut.
type result struct {
	relation
	order []order
	// limit is -1 if there is none.
	offset, limit int
	// correlated are the conditions of its WHERE that use the query around it.
	correlated []*scalar
}

type order struct {
	*scalar
	isDescending, nullsFirst bool
}

func (b *binder) query(q *syntax.Query) relation { return b.result(q, nil).cut(q.From) }

// cut applies the limit. An order alone means nothing, since rows have none.
func (r result) cut(at int) relation {
	switch {
	case r.limit < 0 && r.offset > 0:
		refuse(at, "OFFSET without LIMIT", "give both")
	case r.limit >= 0:
		ranked := newRank(at, r.node, nil, r.order)
		bound := func(op string, x, y *scalar) *scalar { return new(binder).compare(at, op, x, y) }
		r.node = filtered(ranked, bound("<=", ranked.number, integer(r.offset+r.limit)))
		if r.offset > 0 {
			r.node = filtered(r.node, bound(">", ranked.number, integer(r.offset)))
		}
	}
	return r.relation
}

func (b *binder) result(q *syntax.Query, outer *scope) result {
	views := len(b.views)
	defer func() { b.views = b.views[:views] }()
	for _, with := range q.With {
		b.define(with, views)
	}
	r := result{offset: b.count(q.Offset, 0), limit: b.count(q.Limit, -1)}
	switch {
	case q.Select != nil:
		b.selection(q, outer, &r)
	case len(q.Parts) == 1 && q.OrderBy == nil && q.Limit == nil && q.Offset == nil:
		return b.result(q.Parts[0], outer)
	default:
		r.relation = b.united(q)
		r.order = (&scope{binder: b, relation: r.relation, clause: "ORDER BY"}).orderBy(q.OrderBy, r.columns)
	}
	if len(r.correlated) > 0 && r.limit >= 0 {
		refuse(q.From, "LIMIT in a subquery that uses the outer query's columns", "join with the rows that have ROW_NUMBER() = 1")
	}
	return r
}

func (b *binder) count(e *syntax.Expr, ifNone int) int {
	if e == nil {
		return ifNone
	}
	s := (&scope{binder: b, relation: b.from(nil), clause: "LIMIT"}).bind(e)
	if s.value == nil || !s.Type.Small || s.value.Kind() != rows.Int || s.value.Sign() < 0 {
		fail(e.From, "this must be a whole number, from 0")
	}
	n, _ := s.value.AsInt()
	return int(n)
}

func (b *binder) selection(q *syntax.Query, outer *scope, r *result) {
	given := q.Select
	s := &scope{binder: b, relation: b.from(given.From), clause: "WHERE", isOpen: true, outer: outer, windows: given.Windows}
	r.correlated = s.filter(given.Where)
	hasTotals := hasAggregate(given.Having) || slices.ContainsFunc(given.Items, func(item syntax.Item) bool { return hasAggregate(item.Expr) }) ||
		slices.ContainsFunc(q.OrderBy, func(o syntax.Order) bool { return hasAggregate(o.Expr) })
	if hasTotals || given.GroupBy != nil || given.Having != nil {
		s.groupBy(q.From, given, hasTotals)
	}
	s.clause, s.aliases = "HAVING", given.Items
	s.filter(given.Having)
	before := s.node
	s.clause, s.aliases, s.isSelectList = "the select list", nil, true
	r.columns = s.selectList(given.Items)
	if len(r.correlated) > 0 && (s.grouping != nil || s.node != before) {
		refuse(q.From, "grouping or a window function in a subquery that uses the outer query's columns", "group by those columns in a view, and join with it")
	}
	s.clause, s.aliases = "ORDER BY", given.Items
	r.order = s.orderBy(q.OrderBy, r.columns)
	if r.node = s.node; given.IsDistinct && len(r.correlated) == 0 {
		b.distinct(q.From, r)
	}
}

// filter applies a WHERE or a HAVING, and returns the conditions that use an outer query.
func (s *scope) filter(e *syntax.Expr) (correlated []*scalar) {
	if e == nil {
		return nil
	}
	parts := []*syntax.Expr{e}
	if e.Kind == syntax.Operator && e.Text == "AND" {
		parts = e.Args
	}
	for _, part := range parts {
		if part.Kind == syntax.Subquery && part.Text != "" {
			const isRequired = true
			s.subquery(part, isRequired)
			continue
		}
		for _, c := range s.condition(part).conjuncts() {
			if c.has(isOuter) {
				correlated = append(correlated, c)
			} else {
				s.node = filtered(s.node, c)
			}
		}
	}
	return correlated
}

func (s *scope) selectList(items []syntax.Item) (columns []column) {
	for _, item := range items {
		if item.Kind == syntax.Star {
			columns = append(columns, s.star(item.Expr)...)
			continue
		}
		value := s.bind(item.Expr)
		if value.isVolatile {
			once := newComputed(item.From, s.node, value)
			s.node, value = once, once.result
		}
		columns = append(columns, column{name: cmp.Or(item.Alias.Name, s.nameFor(item.Expr, len(columns))), scalar: value})
	}
	checkWidth(items[0].From, columns)
	return columns
}

func (b *binder) nameFor(e *syntax.Expr, place int) string {
	switch {
	case e.Kind == syntax.Name || e.Kind == syntax.Member:
		return e.Text
	case b.Mode != Job:
		return b.quote(e.Span)
	}
	return "EXPR$" + strconv.Itoa(place)
}

func (s *scope) star(e *syntax.Expr) []column {
	columns := where(s.columns, func(c column) bool {
		return !c.isHidden && (e.Text == "" && !c.isShadowed || e.Text != "" && c.table == e.Text)
	})
	if e.Text != "" && !s.hasTable(e.Text) {
		row := s.name(&syntax.Expr{Span: e.Span, Text: e.Text})
		columns = each(row.Type.Columns, func(c rows.Column) column { return column{name: c.Name, scalar: memberOf(e.From, row, c.Name)} })
	}
	if len(columns) == 0 && s.outer == nil {
		fail(e.From, "* stands for no columns here; %s", s.adviceOnColumns())
	}
	return each(columns, func(c column) column { return column{name: c.name, scalar: s.grouping.regrouped(e.From, c.scalar)} })
}

// orderBy takes a name or a place of the select list before a column of the input.
func (s *scope) orderBy(given []syntax.Order, selected []column) []order {
	return each(given, func(o syntax.Order) order {
		var by *scalar
		if o.Kind == syntax.Name {
			by = relation{columns: selected}.find(o.From, "", o.Text)
		} else if o.Kind == syntax.Number && selected != nil {
			n, _ := number(o.Expr).value.AsInt()
			if n < 1 || n > int64(len(selected)) {
				fail(o.From, "the select list has no column %s", o.Text)
			}
			by = selected[n-1].scalar
		}
		if by == nil {
			by = s.bind(o.Expr)
		}
		checkKey(o.From, "ORDER BY", by)
		return order{by, o.IsDescending, o.NullsFirst}
	})
}

func (b *binder) distinct(at int, r *result) {
	for _, c := range r.columns {
		checkKey(at, "DISTINCT or UNION", c.scalar)
	}
	const hasTotals = false
	g := b.newGroup(at, r.node, r.scalars(), hasTotals)
	r.node, r.columns = g, each(r.columns, func(c column) column { c.scalar = g.keyed(c.scalar); return c })
	for i := range r.order {
		var ungrouped *scalar
		if r.order[i].scalar, ungrouped = g.regrouped(r.order[i].scalar); ungrouped != nil {
			fail(at, "with DISTINCT, ORDER BY can use only what is selected")
		}
	}
}

func (b *binder) united(q *syntax.Query) relation {
	parts := each(q.Parts, b.query)
	if len(parts) == 1 {
		return parts[0]
	}
	columns := make([][]*scalar, len(parts[0].columns))
	for i, part := range parts {
		if len(part.columns) != len(columns) {
			fail(q.Parts[i].From, "this has %d columns, and the first has %d; they must have as many", len(part.columns), len(columns))
		}
	}
	for i := range columns {
		columns[i] = b.unified(q.From, each(parts, func(part relation) *scalar { return part.columns[i].scalar }))
	}
	u, leaves := newUnion(q.From, each(parts, func(part relation) node { return part.node }), columns)
	r := result{relation: relation{u, slices.Clone(parts[0].columns)}}
	for i := range leaves {
		r.columns[i].scalar = leaves[i]
	}
	if q.IsDistinct {
		b.distinct(q.From, &r)
	}
	return r.relation
}
