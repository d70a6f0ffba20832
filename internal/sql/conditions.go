package sql

import (
	"slices"

	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/sql/functions"
)

// truth refuses what cannot be a condition.
func (b *binder) truth(at int, s *scalar) *scalar {
	if !plan.KindsOf(rows.Bool).Admits(s.Type) {
		fail(at, "a condition must be true or false, but this is of type %s; compare it with something", s.Type)
	}
	return b.converted(at, s, functions.Boolean)
}

// connect takes AND or OR.
func connect(op string, operands ...*scalar) *scalar {
	var flat []*scalar
	for _, s := range operands {
		if s.op == op {
			flat = append(flat, s.args...)
		} else {
			flat = append(flat, s)
		}
	}
	if len(flat) == 1 {
		return flat[0]
	}
	return sure(0, op, func(a []plan.Expr) plan.Expr { return functions.Connective(op == "OR", a) }, flat...)
}

func not(s *scalar) *scalar {
	return sure(0, "NOT", func(a []plan.Expr) plan.Expr { return functions.Not(a[0]) }, s)
}

func is(op string, wanted rows.Value, s *scalar) *scalar {
	return sure(0, op, func(a []plan.Expr) plan.Expr { return functions.Is(wanted, a[0]) }, s)
}

func isNull(s *scalar) *scalar { return is("IS NULL", rows.Nil(), s) }

// compare turns > and >= round, so that they mean the same as the others.
func (b *binder) compare(at int, op string, x, y *scalar) *scalar {
	x, y = b.comparable(at, x, y)
	if turned := map[string]string{">": "<", ">=": "<="}[op]; turned != "" {
		op, x, y = turned, y, x
	}
	if (op == "<" || op == "<=") && !plan.Scalars.Admits(x.Type) {
		fail(at, "values of type %s have no order", x.Type)
	}
	return sure(at, op, func(a []plan.Expr) plan.Expr {
		if op == "IS DISTINCT FROM" {
			return functions.Distinct(a[0], a[1])
		}
		return functions.Comparison(op, a[0], a[1])
	}, x, y)
}

// comparable reads text as a time next to one, and a constant text also as a number or a truth value.
func (b *binder) comparable(at int, x, y *scalar) (_, _ *scalar) {
	readAs := func(text, other *scalar) *scalar {
		switch kind := other.Type.Kind; {
		case text.Type.Kind != rows.Text:
			return text
		case plan.Times.Has(kind) || text.value != nil && kind == rows.Bool:
			return b.converted(at, text, other.Type)
		case text.value != nil && plan.Numbers.Has(kind):
			return b.converted(at, text, rows.TypeOf(rows.Decimal))
		}
		return text
	}
	x, y = readAs(x, y), readAs(y, x)
	common, exists := functions.Common(x.Type, y.Type)
	if !exists {
		fail(at, "cannot compare %s and %s; convert one with CAST", x.Type, y.Type)
	} else if common.Kind == rows.Time {
		return b.converted(at, x, common), b.converted(at, y, common)
	}
	return x, y
}

func (b *binder) among(at int, s *scalar, items []*scalar) *scalar {
	var constants []*scalar
	for _, item := range items {
		if same, other := b.comparable(at, s, item); same == s && other.value != nil && !s.Type.IsJSON() {
			constants = append(constants, other)
		}
	}
	if len(items) == 1 || len(constants) < len(items) {
		return connect("OR", each(items, func(item *scalar) *scalar { return b.compare(at, "=", s, item) })...)
	}
	values := each(constants, func(c *scalar) rows.Value { return *c.value })
	return sure(at, "IN", func(a []plan.Expr) plan.Expr { return functions.Among(a[0], values) }, append([]*scalar{s}, canonical(constants)...)...)
}

// cases takes conditions and results in turn, and then the last resort.
func (b *binder) cases(at int, parts []*scalar) *scalar {
	parts = slices.Clone(parts)
	var places []int
	for i := range parts {
		if i%2 == 1 || i == len(parts)-1 {
			places = append(places, i)
		} else {
			parts[i] = b.truth(at, parts[i])
		}
	}
	for i, result := range b.unified(at, each(places, func(i int) *scalar { return parts[i] })) {
		parts[places[i]] = result
	}
	return sure(at, "CASE", functions.Case, parts...)
}

func (b *binder) coalesce(at int, items ...*scalar) *scalar {
	return sure(at, "COALESCE", func(a []plan.Expr) plan.Expr {
		first := a[0]
		for _, next := range a[1:] {
			first = plan.Coalesce(first, next)
		}
		first.Type = a[0].Type
		return first
	}, b.unified(at, items)...)
}
