package sql

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/sql/functions"
	"github.com/sluice/sluice/internal/sql/syntax"
	"github.com/sluice/sluice/operators"
)

// A group has a row for each key. Its totals are the leaves that are asked of it.
type group struct {
	traits
	input node
	// keys are of the input, and leaves are the same of its own rows.
	keys, leaves []*scalar
	// window is set if a row is given once, when its window closes. It then has bounds.
	window *window
	bounds []*scalar
	// instant is a key that is the end of a window, so that the group's rows all have one event time, or can be given it.
	instant *scalar
	// passesFirst is for a stream with no totals, where the first row of each key is the result.
	passesFirst bool
}

func (b *binder) newGroup(at int, in node, keys []*scalar, hasTotals bool) *group {
	g := &group{traits: above(at, in), input: in, keys: canonical(where(keys, func(s *scalar) bool { return s.value == nil }))}
	b.findWindow(at, g)
	g.meaning = "(" + g.input.facts().meaning + " GROUP BY " + listed(g.keys)
	g.leaves = each(g.keys, g.leafOf)
	switch i := slices.IndexFunc(g.keys, func(key *scalar) bool { return closes(in, key) }); {
	case g.window != nil:
		g.meaning += " in " + g.window.meaning
		g.bounds = []*scalar{ownLeaf(windowStart, functions.Timestamp, leaf{depth: g.depth}), ownLeaf(windowEnd, functions.Timestamp, leaf{depth: g.depth, isWindowEnd: true})}
	case i >= 0:
		g.instant = g.keys[i]
	case in.facts().isTable():
		g.changes = in.facts().changes
	case hasTotals:
		g.changes = "an aggregate has no window_start and window_end in its GROUP BY that event time can close"
	default:
		g.passesFirst = true
		g.meaning += " alone"
	}
	g.meaning, g.key, g.isUnique = brief(g.meaning+")"), keyOf(slices.Concat(g.leaves, g.bounds)...), true
	return g
}

// leafOf lets a leaf keep its meaning, but not the way to its fields.
func (g *group) leafOf(key *scalar) *scalar {
	if key.leaf == nil {
		return ownLeaf(key.meaning, key.Type, leaf{depth: g.depth, isWindowEnd: key.endsWindow()})
	}
	return &scalar{Type: key.Type, meaning: key.meaning, leaf: &leaf{depth: key.depth, path: key.path, isWindowEnd: key.isWindowEnd}}
}

// regrouped gives a scalar of the input as one of the group's rows. Its error is a leaf that is in no key.
func (g *group) regrouped(s *scalar) (_, ungrouped *scalar) {
	keys, leaves := g.keys, g.leaves
	if g.window != nil {
		keys, leaves = slices.Concat(keys, []*scalar{g.window.start, g.window.end}), slices.Concat(leaves, g.bounds)
	}
	return s.rewritten(func(part *scalar) *scalar {
		if i := slices.IndexFunc(keys, part.is); i >= 0 {
			return leaves[i]
		} else if part.leaf != nil && part.depth < g.depth && !isOuter(part) {
			ungrouped = part
		}
		return nil
	}), ungrouped
}

// keyed is regrouped for one of its keys.
func (g *group) keyed(key *scalar) *scalar {
	s, _ := g.regrouped(key)
	return s
}

func (g *group) lag(s *scalar) (time.Duration, bool) {
	if g.window != nil {
		return g.window.slack() - time.Millisecond, s.is(g.bounds[1])
	}
	switch i := slices.IndexFunc(g.leaves, s.is); {
	case i < 0 || g.isTable():
		return 0, false
	case g.isRetimed():
		return -time.Millisecond, g.keys[i].is(g.instant)
	default:
		return lagOf(g.input, g.keys[i])
	}
}

func (g *group) isRetimed() bool { return g.instant != nil && isAssignedEnd(g.input, g.instant) }

func (g *group) total(function string, of *scalar, t rows.Type, partOf string) *scalar {
	return ownLeaf(totalName(function, of)+partOf, t, leaf{depth: g.depth, total: &total{function: function, of: of, partOf: partOf}})
}

func totalName(function string, of *scalar) string {
	if of.is(yes) && function == "count" {
		return "COUNT(*)"
	}
	return strings.ToUpper(function) + "(" + of.meaning + ")"
}

func (g *group) title() string {
	parts := meanings(g.keys)
	if g.window != nil {
		parts = append(parts, g.window.function)
	}
	switch {
	case g.passesFirst:
		return "DISTINCT " + strings.Join(parts, ", ")
	case len(parts) == 0:
		return "totals of " + strings.Join(g.sources, ", ")
	}
	return "GROUP BY " + strings.Join(parts, ", ")
}

func (g *group) lower(l *lowering, needs []*scalar) lowered {
	if g.passesFirst {
		in := l.lower(g.input, g.keys)
		return l.stage(g.title(), g.meaning, func(stage string) lowered {
			return inSlots(plan.Ranking{Stage: stage, Meaning: versionOf(g, g.keys), Input: in.input(g.keys, g.keys), Size: 1}.FirstToCome(), g.leaves)
		}, in)
	}
	totals := where(needs, func(s *scalar) bool { return s.isLeafAt(g.depth) && s.total != nil })
	if len(totals) == 0 {
		totals = []*scalar{g.total("count", yes, functions.BigInt, "")}
	}
	arguments := each(totals, func(s *scalar) *scalar { return s.total.of })
	in, window, bounds := g.lowerInput(l, arguments)
	return l.stage(g.title(), versionOf(g, totals), func(stage string) lowered {
		// Each measure says what it means, so that the others keep their state when one is added.
		measures := each(totals, func(s *scalar) plan.Measure {
			m := s.total.measure(in, totalName(s.total.function, s.total.of)+s.total.partOf)
			if s.total.of.value == nil {
				m.Argument.Meaning += " " + m.Argument.Type.String()
			}
			m.Argument.Meaning += s.total.partOf
			return m
		})
		out := inSlots(in.Group(stage, versionOf(g, g.keys), in.named(g.keys), window, measures), g.leaves, bounds, totals)
		if g.window == nil || g.window.slack() == 0 {
			return out
		}
		end := out.compile(l.arithmetic(l.at, "-", bounds[1], duration(g.window.slack())))
		return lowered{Relation: out.Relation, leaf: func(s *scalar) plan.Expr {
			if s.is(bounds[1]) {
				return end
			}
			return out.leaf(s)
		}}
	}, in)
}

// lowerInput also gives the windows, and what stands in the slots of their bounds.
func (g *group) lowerInput(l *lowering, arguments []*scalar) (_ lowered, _ *plan.Window, bounds []*scalar) {
	switch w := g.window; {
	case g.instant != nil:
		in := l.lower(g.input, g.keys, arguments)
		if g.isRetimed() {
			in = l.retimed(in, g.instant, -time.Millisecond)
		}
		return in, &plan.Window{Windows: operators.Tumbling(time.Millisecond)}, []*scalar{null, null}
	case w == nil:
		return l.lower(g.input, g.keys, arguments), nil, nil
	case l.Mode == Batch:
		return l.retimed(l.lower(g.input, g.keys, arguments, []*scalar{w.time}), w.time, 0), &w.Window, g.bounds
	}
	return l.lower(g.input, g.keys, arguments), &g.window.Window, g.bounds
}

// A grouping is a group while its query is bound.
type grouping struct {
	*group
	// before is the scope of the arguments.
	before *scope
	// ofAll joins one row with the group, since an aggregate with no GROUP BY has a row even if its input has none.
	ofAll *join
	// legacy is the window of a GROUP BY TUMBLE(...).
	legacy *window
}

// groupBy puts a group on the scope's node.
func (s *scope) groupBy(at int, q *syntax.Select, hasTotals bool) {
	g, in := new(grouping), s.in("GROUP BY")
	in.aliases = q.Items
	var keys []*scalar
	for _, e := range q.GroupBy {
		if e = itemAt(e, q.Items); isGroupWindow(e) && g.legacy == nil {
			g.legacy = in.groupWindow(e)
			keys = append(keys, g.legacy.start, g.legacy.end)
			continue
		}
		keys = append(keys, in.bind(e))
		checkKey(e.From, in.clause, keys[len(keys)-1])
	}
	g.group, g.before = s.newGroup(at, in.node, keys, hasTotals || len(keys) == 0), in.in("an aggregate's argument")
	s.node, s.grouping = g.group, g
	if len(keys) == 0 {
		g.changes = cmp.Or(in.node.facts().changes, "an aggregate has no GROUP BY with a window")
		g.ofAll = newJoin(at, syntax.Left, newOneRow(), g.group)
		s.node = g.ofAll.on(nil)
	}
}

// itemAt gives the item of the select list that a number stands for, or else the expression itself.
func itemAt(e *syntax.Expr, items []syntax.Item) *syntax.Expr {
	if e.Kind != syntax.Number {
		return e
	}
	n, _ := number(e).value.AsInt()
	if n < 1 || n > int64(len(items)) || slices.ContainsFunc(items[:n], func(item syntax.Item) bool { return item.Kind == syntax.Star }) {
		fail(e.From, "%s is not the place of an expression in the select list; name a column", e.Text)
	}
	return items[n-1].Expr
}

// regrouped leaves a scalar as it is if there is no grouping.
func (g *grouping) regrouped(at int, s *scalar) *scalar {
	if g == nil {
		return s
	}
	s, ungrouped := g.group.regrouped(s)
	if ungrouped != nil {
		name := ungrouped.meaning
		if i := slices.IndexFunc(g.before.columns, func(c column) bool { return c.is(ungrouped) }); i >= 0 {
			name = quoted(g.before.columns[i].name)
		}
		fail(at, "%s may differ within a group; add it to GROUP BY, or put it in an aggregate such as MAX", name)
	}
	return s
}

func (s *scope) aggregate(e *syntax.Expr) *scalar {
	g := s.grouping
	if g == nil {
		fail(e.From, "an aggregate cannot stand in %s; a condition on one belongs in HAVING, and one of another needs a subquery", s.clause)
	}
	// A window may gain an aggregate while it is open. Its totals then begin together, so it shares none with the others.
	var partOf string
	if a := aggregateOf(e); g.window != nil && a.isCompound() {
		partOf = " for " + a.name()
	}
	return g.before.aggregated(e, func(function string, of *scalar, t rows.Type) *scalar {
		if g.input.facts().isTable() && (function == "first" || function == "last") {
			refuse(e.From, nameOf(e)+" of rows that change", "use MAX, or pick a row with ROW_NUMBER")
		} else if g.window != nil && of.has(g.window.assigns) {
			refuse(e.From, "an aggregate of this window's bounds", "they are the same for the whole group, so use them outside it")
		}
		total := g.total(function, of, t, partOf)
		switch {
		case g.ofAll == nil:
			return total
		case strings.Contains(function, "count"):
			return s.coalesce(e.From, g.ofAll.lifted(right, total), zeroBigInt)
		}
		return g.ofAll.lifted(right, total)
	})
}
