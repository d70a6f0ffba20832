package tablemodel

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/operators/tables"
)

// A node is one table of a graph, as an operator and as a batch computation.
type node struct {
	name, kind string
	from       []*node
	build      func(from ...table) table
	model      func(from ...rows) rows
	// input is set in place of those.
	input *input
	// isWide says that its rows may be many times those of its inputs.
	isWide bool
	// output is how it leaves the job, if it does.
	output string
}

type graph struct {
	dice
	keys, groups int
	nodes        []*node
}

func randomGraph(d dice) *graph {
	// Many keys in few groups make maps that outgrow their entries.
	g := &graph{dice: d, keys: pick(d, 3, 12, 12, 150), groups: pick(d, 1, 2, 5)}
	for i := range 1 + d.IntN(3) {
		in := g.randomInput(fmt.Sprint("in", i))
		g.nodes = append(g.nodes, &node{name: in.name, kind: string(in.kind), input: in})
	}
	for i := range 1 + d.IntN(5) {
		n := &node{name: fmt.Sprint("t", i), from: []*node{g.nodes[max(d.IntN(len(g.nodes)), d.IntN(len(g.nodes)))]}}
		pick(d, g.filter, g.mapping, g.aggregate, g.aggregate, g.distinct, g.top, g.join, g.joinOn, g.joinOn, g.joinBy)(n)
		n.isWide = n.isWide || slices.ContainsFunc(n.from, func(from *node) bool { return from.isWide })
		g.nodes = append(g.nodes, n)
	}
	for _, n := range g.nodes {
		isRead := slices.ContainsFunc(g.nodes, func(other *node) bool { return slices.Contains(other.from, n) })
		if !isRead || d.oneIn(4) {
			n.output = pick(d, "upserts", "changes")
		}
	}
	return g
}

func (g *graph) String() string {
	var text strings.Builder
	for _, n := range g.nodes {
		fmt.Fprintf(&text, "%s: %s", n.name, n.kind)
		for _, from := range n.from {
			fmt.Fprintf(&text, " %s", from.name)
		}
		fmt.Fprintln(&text, " ->", cmp.Or(n.output, "no sink"))
	}
	return text.String()
}

// tablesAt is the batch computation.
func (g *graph) tablesAt(read prefix) map[*node]rows {
	all := map[*node]rows{}
	for _, n := range g.nodes {
		if n.input != nil {
			all[n] = n.input.rows(read[n.name])
			continue
		}
		var from []rows
		for _, other := range n.from {
			from = append(from, all[other])
		}
		all[n] = n.model(from...)
	}
	return all
}

func eachRow(convert func(int, row) (row, bool)) func(...rows) rows {
	return func(from ...rows) rows {
		result := rows{}
		for key, r := range from[0] {
			if r, ok := convert(key, r); ok {
				result[key] = r
			}
		}
		return result
	}
}

func (g *graph) filter(n *node) {
	keep := func(r row) bool { return (r.N+r.Link)%3 != 0 }
	n.kind, n.model = "filter", eachRow(func(_ int, r row) (row, bool) { return r, keep(r) })
	n.build = func(from ...table) table {
		return tables.Filter(from[0], n.name, func(r row) (bool, error) { return keep(r), nil })
	}
}

// mapping fails on some rows, which the job skips.
func (g *graph) mapping(n *node) {
	convert := func(key int, r row) (row, bool) { return row{key, r.Link % g.groups, r.Group, r.N / 2}, r.N%7 != 3 }
	n.kind, n.model = "map", eachRow(convert)
	n.build = func(from ...table) table {
		return tables.Map(from[0], n.name, func(key int, r row) (row, error) {
			if r, ok := convert(key, r); ok {
				return r, nil
			}
			return r, errors.New("refused")
		})
	}
}

func grouped(of rows, group func(row) int) map[int][]row {
	groups := map[int][]row{}
	for _, r := range of {
		groups[group(r)] = append(groups[group(r)], r)
	}
	return groups
}

func (g *graph) grouping() func(row) int {
	return pick(g.dice, func(r row) int { return r.Group }, func(r row) int { return r.Link })
}

type totals struct {
	Count, Distinct        int64
	Sum, Min, Max, Squares int
	Mean                   float64
}

// row has all of the totals in N, so that an error in any shows.
func (t totals) row(group, groups int) row {
	return row{group, int(t.Count) % groups, int(t.Distinct), (t.Sum + 3*t.Min + 7*t.Max + 11*t.Squares + int(t.Mean*1000)) % 1009}
}

func (g *graph) aggregate(n *node) {
	by, value := g.grouping(), func(r row) int { return r.N }
	n.kind = "aggregate"
	n.model = func(from ...rows) rows {
		result := rows{}
		for group, members := range grouped(from[0], by) {
			t, seen := totals{Count: int64(len(members)), Min: members[0].N, Max: members[0].N}, map[int]bool{}
			for _, r := range members {
				t.Sum, t.Min, t.Max, t.Squares, seen[r.N] = t.Sum+r.N, min(t.Min, r.N), max(t.Max, r.N), t.Squares+r.N*r.N, true
			}
			t.Distinct, t.Mean = int64(len(seen)), float64(t.Sum)/float64(t.Count)
			result[group] = t.row(group, g.groups)
		}
		return result
	}
	squares := operators.Fold(func(sum int, r row) (int, error) { return sum + r.N*r.N, nil }).WithRemove(func(sum int, r row) (int, error) { return sum - r.N*r.N, nil })
	n.build = func(from ...table) table {
		return tables.Map(tables.Aggregate(from[0], n.name, by, operators.Several(
			operators.Into(operators.Count[row](), func(t *totals, n int64) { t.Count = n }),
			operators.Into(operators.CountDistinct(value), func(t *totals, n int64) { t.Distinct = n }),
			operators.Into(operators.Sum(value), func(t *totals, n int) { t.Sum = n }),
			operators.Into(operators.Min(value), func(t *totals, n int) { t.Min = n }),
			operators.Into(operators.Max(value), func(t *totals, n int) { t.Max = n }),
			operators.Into(operators.Avg(value), func(t *totals, mean float64) { t.Mean = mean }),
			operators.Into(squares, func(t *totals, n int) { t.Squares = n }),
		)), n.name+".rows", func(group int, t totals) (row, error) { return t.row(group, g.groups), nil })
	}
}

func (g *graph) distinct(n *node) {
	of := func(r row) int { return r.N % 13 }
	rowOf := func(value int) row { return row{value, value & 1, value, value} }
	n.kind = "distinct"
	n.model = func(from ...rows) rows {
		result := rows{}
		for value := range grouped(from[0], of) {
			result[value] = rowOf(value)
		}
		return result
	}
	n.build = func(from ...table) table {
		return tables.Map(tables.Distinct(from[0], n.name, of), n.name+".rows", func(_, value int) (row, error) { return rowOf(value), nil })
	}
}

func (g *graph) top(n *node) {
	by, size := g.grouping(), pick(g.dice, 1, 3, 40)
	// Only equal rows tie.
	score := func(r row) string { return fmt.Sprint(r.N, r) }
	place := func(group, rank int) int { return 64*group + rank }
	n.kind = "top"
	n.model = func(from ...rows) rows {
		result := rows{}
		for group, members := range grouped(from[0], by) {
			slices.SortFunc(members, func(a, b row) int { return cmp.Compare(score(b), score(a)) })
			for i, r := range members[:min(size, len(members))] {
				result[place(group, i+1)] = r
			}
		}
		return result
	}
	n.build = func(from ...table) table {
		return tables.MapKeys(tables.TopN(from[0], n.name, by, size, score), n.name+".keys", func(r tables.Ranked[int]) int { return place(r.Group, r.Rank) })
	}
}

type pair = tables.Pair[row, row]

func (g *graph) rowOfPair(p pair) row {
	r := row{p.Left.ID + p.Right.ID, (p.Left.Group + p.Right.Group) % g.groups, p.Right.Link, (p.Left.N + 2*p.Right.N) % 1009}
	if !p.HasLeft || !p.HasRight {
		r.N, r.Link = r.N+100, p.Left.Link+1
	}
	return r
}

func joinKey(keys tables.Pair[int, int]) int {
	if !keys.HasLeft {
		keys.Left = -1 << 20
	}
	if !keys.HasRight {
		keys.Right = -1 << 20
	}
	// Two odd factors keep apart all pairs that occur.
	return keys.Left*0x3779B97F4A7C15 + keys.Right*0x2545F491
}

// joining sets a node up with a nested loop as its model.
func (g *graph) joining(n *node, what string, kind operators.JoinKind, matches func(l, r int, p pair) bool, keyOf func(tables.Pair[int, int]) int) {
	n.kind, n.from = fmt.Sprint([]string{"inner ", "left ", "full "}[kind], what), append(n.from, pick(g.dice, g.nodes...))
	n.model = func(from ...rows) rows {
		result, lefts, rights := rows{}, maps.Clone(from[0]), maps.Clone(from[1])
		for l, left := range from[0] {
			for r, right := range from[1] {
				if p := (pair{Left: left, Right: right, HasLeft: true, HasRight: true}); matches(l, r, p) {
					result[keyOf(tables.Pair[int, int]{Left: l, Right: r, HasLeft: true, HasRight: true})] = g.rowOfPair(p)
					delete(lefts, l)
					delete(rights, r)
				}
			}
		}
		for l, left := range lefts {
			if kind != operators.Inner {
				result[keyOf(tables.Pair[int, int]{Left: l, HasLeft: true})] = g.rowOfPair(pair{Left: left, HasLeft: true})
			}
		}
		for r, right := range rights {
			if kind == operators.Full {
				result[keyOf(tables.Pair[int, int]{Right: r, HasRight: true})] = g.rowOfPair(pair{Right: right, HasRight: true})
			}
		}
		return result
	}
}

func rowsOfPairs[K comparable](g *graph, n *node, pairs tables.Table[K, pair]) tables.Table[K, row] {
	return tables.Map(pairs, n.name+".rows", func(_ K, p pair) (row, error) { return g.rowOfPair(p), nil })
}

func (g *graph) join(n *node) {
	kind := pick(g.dice, operators.Inner, operators.Left, operators.Full)
	g.joining(n, "join on the key", kind, func(l, r int, _ pair) bool { return l == r }, func(keys tables.Pair[int, int]) int { return cmp.Or(keys.Left, keys.Right) })
	n.build = func(from ...table) table { return rowsOfPairs(g, n, tables.Join(from[0], from[1], n.name, kind)) }
}

func (g *graph) joinOn(n *node) {
	kind, by := pick(g.dice, operators.Inner, operators.Left), g.grouping()
	foreign := func(r row) (int, bool) { return by(r), r.N%9 != 0 }
	g.joining(n, "join on a foreign key", kind, func(_, r int, p pair) bool {
		key, ok := foreign(p.Left)
		return ok && key == r
	}, func(keys tables.Pair[int, int]) int { return keys.Left })
	n.build = func(from ...table) table {
		return rowsOfPairs(g, n, tables.JoinOn(from[0], from[1], n.name, kind, foreign))
	}
}

func (g *graph) joinBy(n *node) {
	if slices.ContainsFunc(g.nodes, func(other *node) bool { return other.isWide }) {
		g.joinOn(n)
		return
	}
	kind := pick(g.dice, operators.Inner, operators.Left, operators.Full)
	ofLeft := func(_ int, r row) (int, bool) { return r.Link, r.N%9 != 0 }
	ofRight := func(key int, r row) (int, bool) { return (key + r.Group) % (1 + g.keys/4), r.N%5 != 0 }
	g.joining(n, "join by values", kind, func(l, r int, p pair) bool {
		left, hasLeft := ofLeft(l, p.Left)
		right, hasRight := ofRight(r, p.Right)
		return hasLeft && hasRight && left == right
	}, joinKey)
	n.isWide = true
	n.build = func(from ...table) table {
		return tables.MapKeys(rowsOfPairs(g, n, tables.JoinBy(from[0], from[1], n.name, kind, ofLeft, ofRight)), n.name+".keys", joinKey)
	}
}
