package sql

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/sql/functions"
)

// passing is what the nodes share that keep each row's event time.
type passing struct {
	traits
	input node
}

func (p *passing) lag(s *scalar) (time.Duration, bool) { return p.input.lag(s) }

// A filter has its conditions in the order of the text, since one may guard the next.
type filter struct {
	passing
	conditions []*scalar
}

func newFilter(in node, conditions []*scalar) node {
	if inner, isFilter := in.(*filter); isFilter {
		in, conditions = inner.input, slices.Concat(inner.conditions, conditions)
	}
	f := &filter{passing{*in.facts(), in}, conditions}
	f.meaning = brief("(" + f.meaning + " WHERE " + strings.Join(meanings(canonical(conditions)), " AND ") + ")")
	return f
}

// filtered puts each condition as far down as it can go.
func filtered(in node, conditions ...*scalar) node {
	for _, c := range conditions {
		if taken := absorbed(in, c); taken != nil {
			in = taken
		} else {
			in = newFilter(in, []*scalar{c})
		}
	}
	return in
}

// absorbed gives nil if a node can do nothing better with a condition than to pass its rows on.
func absorbed(n node, c *scalar) node {
	switch n := n.(type) {
	case *filter:
		if taken := absorbed(n.input, c); taken != nil {
			return newFilter(taken, n.conditions)
		}
	case *join:
		return n.absorb(c)
	case *rank:
		return n.absorb(c)
	}
	return nil
}

func (f *filter) lower(l *lowering, needs []*scalar) lowered {
	in := l.lower(f.input, needs, f.conditions)
	return l.stage("WHERE", f.meaning, func(stage string) lowered {
		return lowered{Relation: in.Filter(stage, in.holds(f.conditions), f.meaning), leaf: in.leaf}
	}, in)
}

// holds gives nil for no conditions.
func (in lowered) holds(conditions []*scalar) plan.Getter[bool] {
	if len(conditions) == 0 {
		return nil
	}
	all := in.compile(conditions[0])
	if len(conditions) > 1 {
		all = functions.Connective(false, in.compileAll(conditions))
	}
	holds, _ := plan.Condition(all) // Their types have been checked.
	return holds
}

// A computed works a value out once for each row, since it reads the clock and two uses of it must agree.
type computed struct {
	passing
	result *scalar
}

func newComputed(at int, in node, s *scalar) *computed {
	c := &computed{passing: passing{*in.facts(), in}}
	c.depth, c.meaning = above(at, in).depth, brief("("+c.meaning+" with "+s.meaning+")")
	c.result = ownLeaf(s.meaning, s.Type, leaf{depth: c.depth, inner: s, isClock: s.op == clockFunction})
	return c
}

func (c *computed) lower(l *lowering, needs []*scalar) lowered {
	own, others := owned(needs, c.depth)
	if len(own) == 0 {
		return l.lower(c.input, needs)
	}
	in := l.lower(c.input, others, []*scalar{c.result.inner})
	return l.stage(c.result.inner.meaning, c.meaning, func(stage string) lowered {
		return in.adding(in.Set(stage, []plan.Named{{Name: c.result.meaning, Expr: in.compile(c.result.inner)}}), c.depth)
	}, in)
}

// adding is for rows that also have the leaves of a depth, as fields that are named by their meanings.
func (in lowered) adding(out plan.Relation, depth int) lowered {
	return lowered{Relation: out, leaf: func(s *scalar) plan.Expr {
		if s.depth != depth {
			return in.leaf(s)
		}
		return plan.Slot(out.Schema.Resolve([]string{s.meaning})[0], s.Type)
	}}
}

// An unnest gives a row for each item of a list, with its index from 0.
type unnest struct {
	passing
	list, item, index *scalar
}

func newUnnest(at int, in node, list *scalar, what string) *unnest {
	if in.facts().isTable() {
		refuse(at, what+" of rows that change", "these do, since "+in.facts().changes)
	}
	u := &unnest{passing: passing{above(at, in), in}, list: list}
	u.meaning = brief("(" + in.facts().meaning + ", UNNEST(" + list.meaning + "))")
	u.item = ownLeaf("an item of "+list.meaning, list.Type.ItemType(), leaf{depth: u.depth})
	u.index = ownLeaf("an index of "+list.meaning, functions.Int, leaf{depth: u.depth})
	return u
}

func (u *unnest) lower(l *lowering, needs []*scalar) lowered {
	_, others := owned(needs, u.depth)
	in := l.lower(u.input, others, []*scalar{u.list})
	return l.stage("UNNEST", u.meaning, func(stage string) lowered {
		return in.adding(in.Unnest(stage, in.compile(u.list), u.item.meaning, u.index.meaning), u.depth)
	}, in)
}

// A keyed is a stream as a table, whose rows are only ever added.
type keyed struct {
	traits
	input node
}

func asTable(in node, changes string) node {
	if in.facts().isTable() {
		return in
	}
	k := &keyed{*in.facts(), in}
	k.changes, k.meaning = changes, brief("a table of "+k.meaning)
	if !k.isUnique {
		k.key = []keyPart{nil}
	}
	return k
}

func (*keyed) lag(*scalar) (time.Duration, bool) { return 0, false }

func (k *keyed) lower(l *lowering, needs []*scalar) lowered {
	var key []*scalar
	if k.isUnique {
		key = each(k.key, func(part keyPart) *scalar { return part[0] })
	}
	in := l.lower(k.input, needs, key)
	return l.stage("as a table", k.meaning, func(stage string) lowered {
		if !k.isUnique {
			return lowered{Relation: in.Numbered(stage), leaf: in.leaf}
		}
		return lowered{Relation: in.Unique(stage, in.compileAll(key)), leaf: in.leaf}
	}, in)
}

// A union has the rows of all its parts.
type union struct {
	traits
	parts []node
	// lags are those of its leaves that have one.
	lags map[string]time.Duration
}

// newUnion takes the columns of each part, which have one type in each place.
func newUnion(at int, parts []node, columns [][]*scalar) (_ *union, leaves []*scalar) {
	u := &union{traits: above(at, parts...), parts: parts, lags: map[string]time.Duration{}}
	if i := slices.IndexFunc(parts, func(n node) bool { return n.facts().isTable() }); i >= 0 {
		u.changes, u.key = parts[i].facts().changes, []keyPart{nil}
		u.parts = each(parts, func(n node) node { return asTable(n, u.changes) })
	}
	u.meaning = brief("(" + strings.Join(each(u.parts, func(n node) string { return n.facts().meaning }), " UNION ALL ") + ")")
	for _, values := range columns {
		s := ownLeaf("UNION("+listed(values)+")", values[0].Type, leaf{depth: u.depth, parts: values})
		lag, isShared := lagOf(u.parts[0], values[0])
		for i := range values {
			other, isKnown := lagOf(u.parts[i], values[i])
			isShared = isShared && isKnown && other == lag
		}
		if isShared {
			u.lags[s.meaning] = lag
		}
		leaves = append(leaves, s)
	}
	return u, leaves
}

func (u *union) lag(s *scalar) (time.Duration, bool) {
	lag, isKnown := u.lags[s.meaning]
	return lag, isKnown
}

func (u *union) lower(l *lowering, needs []*scalar) lowered {
	parts, inputs := make([]lowered, len(u.parts)), make([]plan.Input, len(u.parts))
	for i, part := range u.parts {
		values := each(needs, func(s *scalar) *scalar { return s.parts[i] })
		parts[i] = l.lower(part, values)
		inputs[i] = numbered(parts[i].input(nil, values), 0)
	}
	return l.stage("UNION", versionOf(u, needs), func(stage string) lowered { return inSlots(l.Plan.Union(stage, inputs), needs) }, parts...)
}

// numbered names the carried values by their slots, since two may be the same before they are those of a join or a union.
func numbered(in plan.Input, first int) plan.Input {
	for i := range in.Carried {
		in.Carried[i].Name = strconv.Itoa(first + i)
	}
	return in
}

// isKey is true of a value by which rows can be grouped, matched and sorted.
func isKey(s *scalar) bool { return (plan.Scalars &^ plan.KindsOf(rows.Duration)).Admits(s.Type) }

func checkKey(at int, clause string, s *scalar) {
	if !isKey(s) {
		fail(at, "%s cannot take a value of type %s; name its parts, or use JSON_STRING", clause, s.Type)
	}
}
