package sql

import (
	"slices"

	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/sql/functions"
	"github.com/sluice/sluice/internal/sql/syntax"
)

// outerDepth is that of a leaf which stands for a value of the query around a subquery.
const outerDepth = -1

func outerLeaf(s *scalar) *scalar {
	return ownLeaf(s.meaning, s.Type, leaf{depth: outerDepth, inner: s, member: func(name string) *scalar { return outerLeaf(memberOf(0, s, name)) }})
}

func isOuter(l *scalar) bool { return l.depth == outerDepth }
func isInner(l *scalar) bool { return l.depth != outerDepth }

// subquery joins the scope's rows with what they need to know of one. If it isRequired, those for which it is not true go.
func (s *scope) subquery(e *syntax.Expr, isRequired bool) *scalar {
	if !s.isOpen {
		refuse(e.From, "a subquery in "+s.clause, "select its value in a view first")
	}
	found := s.result(e.Query, s)
	inner := found.cut(e.From)
	if e.Text == "EXISTS" {
		return s.exists(e.From, inner.node, found.correlated, isRequired)
	} else if len(inner.columns) != 1 {
		fail(e.Query.From, "this subquery must have one column, and has %d", len(inner.columns))
	}
	if e.Text == "" {
		return s.onlyValue(e.From, inner, found.correlated)
	}
	x, y := s.bind(e.Args[0]), inner.columns[0].scalar
	if x.has(isOuter) {
		refuse(e.From, "IN with a column of a query further out", "write a join")
	}
	with := func(c *scalar) []*scalar { return append(slices.Clip(found.correlated), c) }
	matches := s.exists(e.From, inner.node, with(s.compare(e.From, "=", outerLeaf(x), y)), isRequired)
	if isRequired {
		return yes
	}
	// With no match, a null on either side leaves the answer unknown.
	hasNull, hasAny := s.exists(e.From, inner.node, with(isNull(y)), false), s.exists(e.From, inner.node, found.correlated, false)
	return s.cases(e.From, []*scalar{matches, yes, connect("OR", hasNull, connect("AND", isNull(x), hasAny)), null, no})
}

func (s *scope) onlyValue(at int, inner relation, correlated []*scalar) *scalar {
	if facts := inner.node.facts(); len(correlated) > 0 || !facts.hasKey() || len(facts.key) > 0 {
		refuse(at, "a subquery as a value that may have several rows, or that uses the outer query's columns", "use an aggregate or LIMIT 1, or write a join")
	}
	j := newJoin(at, syntax.Left, s.node, inner.node)
	s.node = j.on(nil)
	return j.lifted(right, inner.columns[0].scalar)
}

// exists joins with the different keys that the inner rows have, so that no outer row is doubled.
func (s *scope) exists(at int, inner node, conditions []*scalar, isRequired bool) *scalar {
	inner = filtered(inner, where(conditions, func(c *scalar) bool { return !c.has(isOuter) })...)
	conditions = where(conditions, func(c *scalar) bool { return c.has(isOuter) })
	ours, theirs, areEqualities := s.equalities(at, conditions)
	if !areEqualities {
		inner, ours, theirs = s.matchingValues(at, inner, conditions)
	}
	const hasTotals = false
	keys, kind := s.newGroup(at, inner, theirs, hasTotals), syntax.Left
	if isRequired {
		kind = syntax.Inner
	}
	j, on := newJoin(at, kind, s.node, keys), make([]*scalar, len(ours))
	for i := range on {
		on[i] = s.compare(at, "=", ours[i], j.lifted(right, keys.keyed(theirs[i])))
	}
	s.node = j.on(on)
	return not(isNull(j.lifted(right, yes)))
}

// inScope gives a scalar of outer leaves as the scope around has it.
func (s *scope) inScope(at int, outer *scalar) *scalar {
	return s.grouping.regrouped(at, outer.rewritten(func(part *scalar) *scalar {
		if part.isLeafAt(outerDepth) {
			return part.inner
		}
		return nil
	}))
}

func (s *scope) equalities(at int, conditions []*scalar) (ours, theirs []*scalar, areAll bool) {
	for _, c := range conditions {
		i := slices.IndexFunc(c.args, func(arg *scalar) bool { return !arg.has(isOuter) })
		if c.op != "=" || i < 0 || c.args[1-i].has(isInner) || !isKey(c.args[i]) {
			return nil, nil, false
		}
		ours, theirs = append(ours, s.inScope(at, c.args[1-i])), append(theirs, c.args[i])
	}
	return ours, theirs, true
}

// matchingValues pairs the inner rows with each set of values that the conditions take from outside. A text then stands for the set, since null is one of its values too.
func (s *scope) matchingValues(at int, inner node, conditions []*scalar) (_ node, ours, theirs []*scalar) {
	values := each(where(leavesOf(conditions...), isOuter), func(l *scalar) *scalar { return s.inScope(at, l) })
	for _, v := range values {
		checkKey(at, "a subquery", v)
	}
	const hasTotals = false
	sets := s.newGroup(at, s.node, values, hasTotals)
	j := newJoin(at, syntax.Inner, sets, inner)
	on := each(conditions, func(c *scalar) *scalar {
		return c.rewritten(func(part *scalar) *scalar {
			switch {
			case part.leaf == nil:
				return nil
			case isOuter(part):
				return sets.keyed(s.inScope(at, part))
			}
			return j.lifted(right, part)
		})
	})
	return j.on(on), []*scalar{identity(values)}, []*scalar{identity(each(values, sets.keyed))}
}

func identity(values []*scalar) *scalar {
	return sure(0, "KEY", func(a []plan.Expr) plan.Expr {
		return functions.Unary(functions.Text, plan.List(a), func(list rows.Value) (rows.Value, error) { return rows.OfText(rows.KeyOf(list).Text), nil })
	}, values...)
}
