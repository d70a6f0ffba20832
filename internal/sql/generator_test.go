//go:build integration

package sql_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
)

// A generator writes random queries. Where the dialects differ, «ours¦theirs» has both.
type generator struct {
	*rand.Rand
	names int
}

var variants = regexp.MustCompile(`«([^«¦»]*)¦([^«¦»]*)»`)

type kind int

const (
	whole kind = iota
	money
	word
	truth
)

type field struct {
	name string
	kind kind
}

var (
	baseTables = []string{"a", "b", "c", "d"}
	baseFields = []field{{"id", whole}, {"k", whole}, {"n", whole}, {"m", money}, {"s", word}, {"f", truth}}
)

func pick[T any](g *generator, from ...T) T { return from[g.IntN(len(from))] }

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func (g *generator) name(prefix string) string {
	g.names++
	return fmt.Sprint(prefix, g.names)
}

func (g *generator) literal(k kind) string {
	if g.oneIn(12) {
		return "CAST(NULL AS " + [...]string{"BIGINT", "DECIMAL(8, 2)", "VARCHAR", "BOOLEAN"}[k] + ")"
	}
	return pick(g, [...][]string{{"0", "1", "2", "3", "(-1)"}, {"1.5", "2.00", "0.25"}, {"'a'", "'ab'", "'b'", "''"}, {"TRUE", "FALSE"}}[k]...)
}

func (g *generator) column(k kind, in []field) string {
	if fitting := slices.DeleteFunc(slices.Clone(in), func(f field) bool { return f.kind != k }); len(fitting) > 0 {
		return pick(g, fitting...).name
	}
	// A bare number would be a place in the select list, and PostgreSQL takes no other constant there.
	return "COALESCE(" + g.literal(k) + ", " + g.literal(k) + ")"
}

func (g *generator) value(k kind, in []field, depth int) string {
	of := func(k kind) string {
		if g.oneIn(4) {
			return g.literal(k)
		}
		return g.value(k, in, depth-1)
	}
	switch n := g.IntN(8); {
	case k == truth && depth > 0:
		return g.condition(in, depth-1, 0)
	case depth <= 0 || n < 3:
		return g.column(k, in)
	case n == 3:
		return fmt.Sprintf("COALESCE(%s, %s)", of(k), of(k))
	case n == 4:
		return fmt.Sprintf("CASE WHEN %s THEN %s%s END", g.condition(in, depth-1, 0), of(k), pick(g, "", " ELSE "+of(k)))
	case n == 5:
		return fmt.Sprintf("NULLIF(%s, %s)", g.column(k, in), of(k))
	case k == word:
		return pick(g, fmt.Sprintf("(%s || %s)", g.column(k, in), of(k)), fmt.Sprintf("SUBSTRING(%s FROM 1 FOR 1)", g.column(k, in)))
	case k == money:
		return fmt.Sprintf("(%s %s %s)", g.column(k, in), pick(g, "+", "-"), of(pick(g, money, whole)))
	}
	return pick(g, fmt.Sprintf("(%s %s %s)", of(k), pick(g, "+", "-"), of(k)), fmt.Sprintf("(%s %s 2)", of(k), pick(g, "*", "/", "%")), fmt.Sprintf("CHAR_LENGTH(%s)", g.column(word, in)))
}

// condition may have so many levels of subqueries.
func (g *generator) condition(in []field, depth, levels int) string {
	k := pick(g, whole, whole, money, word)
	v := func() string { return g.value(k, in, min(depth, 1)) }
	switch n := g.IntN(10); {
	case levels > 0 && g.oneIn(3):
		return g.subquery(in, levels-1)
	case depth > 0 && n < 3:
		return fmt.Sprintf("(%s %s %s)", g.condition(in, depth-1, levels), pick(g, "AND", "OR", "OR"), g.condition(in, depth-1, 0))
	case depth > 0 && n == 3:
		return fmt.Sprintf(pick(g, "(NOT %s)", "(%s IS NOT TRUE)", "(%s IS NULL)"), g.condition(in, depth-1, levels))
	case n == 4:
		return fmt.Sprintf("(%s %s (%s, %s))", v(), pick(g, "IN", "NOT IN"), g.literal(k), pick(g, g.literal(k), v()))
	case n == 5:
		return pick(g, fmt.Sprintf("(%s %s %s AND %s)", v(), pick(g, "BETWEEN", "NOT BETWEEN"), g.literal(k), v()), fmt.Sprintf("(%s IS NOT NULL)", v()))
	case n == 6:
		return pick(g, g.column(truth, in), fmt.Sprintf("(%s LIKE %s)", g.column(word, in), pick(g, "'a%'", "'_'", "'%b'")))
	}
	return fmt.Sprintf("(%s %s %s)", v(), pick(g, "=", "<>", "<>", "<", "<=", ">", ">=", "IS DISTINCT FROM"), pick(g, v(), g.literal(k)))
}

func (g *generator) subquery(outer []field, levels int) string {
	from, in := g.table(levels)
	k := pick(g, whole, whole, word)
	where := pick(g, "TRUE", g.condition(in, 1, 0), g.equality(outer, in), g.equality(outer, in)+" AND "+g.condition(in, 0, 0), g.condition(slices.Concat(outer, in), 1, 0))
	return pick(g,
		fmt.Sprintf("%sEXISTS (SELECT 1 FROM %s WHERE %s)", pick(g, "", "NOT "), from, where),
		fmt.Sprintf("%s %s (SELECT %s FROM %s WHERE %s)", g.value(k, outer, 1), pick(g, "IN", "IN", "NOT IN"), g.value(k, in, 1), from, where),
		fmt.Sprintf("%s <= (SELECT MAX(%s) FROM %s)", g.column(k, outer), g.column(k, in), from))
}

func (g *generator) equality(left, right []field) string {
	k := pick(g, whole, whole, whole, word)
	return g.column(k, left) + " = " + g.column(k, right)
}

func (g *generator) table(levels int) (string, []field) {
	text, fields := pick(g, baseTables...), slices.Clone(baseFields)
	if levels > 0 && !g.oneIn(3) {
		text, fields = g.query(levels-1, nil)
		text = "(" + text + ")"
	}
	alias := g.name("t")
	for i := range fields {
		fields[i].name = alias + "." + fields[i].name
	}
	return text + " " + alias, fields
}

func (g *generator) from(levels int) (string, []field) {
	text, fields := g.table(levels)
	for n := 0; n < 2 && g.oneIn(2+2*n); n++ {
		other, others := g.table(levels)
		// Every query's first column is a whole number, and PostgreSQL needs an equality of columns for a full join.
		on, join := pick(g, fields[0].name, g.column(whole, fields))+" = "+pick(g, others[0].name, g.column(whole, others)), pick(g, "JOIN", "JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN")
		both := slices.Concat(fields, others)
		if g.oneIn(3) {
			on += " AND " + pick(g, g.condition(both, 1, 0), g.equality(fields, others))
		} else if join != "FULL JOIN" && n == 0 && g.oneIn(8) {
			on = g.condition(both, 1, 0)
		}
		text, fields = fmt.Sprintf("%s %s %s ON %s", text, join, other, on), both
	}
	return text, fields
}

// query has columns of the given kinds, or of any.
func (g *generator) query(levels int, kinds []kind) (string, []field) {
	if kinds == nil {
		kinds = []kind{whole}
		for range g.IntN(4) {
			kinds = append(kinds, pick(g, whole, whole, money, word, truth))
		}
	}
	fields := make([]field, len(kinds))
	for i, k := range kinds {
		fields[i] = field{fmt.Sprint("c", i), k}
	}
	switch n := g.IntN(12); {
	case levels > 0 && n == 0:
		first, _ := g.query(levels-1, kinds)
		second, _ := g.query(levels-1, kinds)
		return fmt.Sprintf("(%s) %s (%s)", first, pick(g, "UNION", "UNION ALL"), second), fields
	case levels > 0 && n == 1:
		inner, _ := g.query(levels-1, kinds)
		return g.ranked(inner, fields)
	case levels > 0 && n == 2:
		inner, _ := g.query(levels-1, kinds)
		view := g.name("v")
		return fmt.Sprintf("WITH %s AS (%s) SELECT x.* FROM %[1]s x %[3]s %[1]s y ON x.c0 = y.c0 + %[4]d", view, inner, pick(g, "JOIN", "LEFT JOIN"), g.IntN(2)), fields
	case n == 3:
		return g.selection(levels, fields) + " ORDER BY " + g.order(fields) + pick(g, " LIMIT 1", " LIMIT 3", " LIMIT 2 OFFSET 1"), fields
	}
	return g.selection(levels, fields), fields
}

// order leaves ties only between rows that are the same.
func (g *generator) order(fields []field) string {
	var parts []string
	for _, i := range g.Perm(len(fields)) {
		parts = append(parts, fields[i].name+pick(g, " «¦NULLS FIRST»", " DESC «¦NULLS LAST»", " NULLS LAST", " DESC NULLS FIRST"))
	}
	return strings.Join(parts, ", ")
}

func (g *generator) ranked(inner string, fields []field) (string, []field) {
	var names []string
	for _, f := range fields {
		names = append(names, f.name)
	}
	names[0] = pick(g, "c0", "place AS c0")
	return fmt.Sprintf("SELECT %s FROM (SELECT *, ROW_NUMBER() OVER (%s ORDER BY %s) AS place FROM (%s) x) y WHERE %s", strings.Join(names, ", "),
		pick(g, "", "PARTITION BY "+pick(g, fields...).name, "PARTITION BY c0 % 2"), g.order(fields), inner, pick(g, "place = 1", "place <= 2", "3 > place", "place = 2", "place BETWEEN 2 AND 3")), fields
}

func (g *generator) selection(levels int, fields []field) string {
	from, in := g.from(levels)
	if g.oneIn(2) {
		from += " WHERE " + g.condition(in, 2, levels) + pick(g, "", "", " AND "+g.condition(in, 1, 0))
	}
	items, isGrouped := make([]string, len(fields)), g.oneIn(3)
	var keys []string
	for i, f := range fields {
		switch items[i] = g.value(f.kind, in, 2*g.IntN(2)); {
		case isGrouped && (f.kind == truth || g.oneIn(2)):
			keys = append(keys, items[i])
		case isGrouped:
			items[i] = g.aggregate(f.kind, in)
		case f.kind == truth && levels > 0 && g.oneIn(3):
			items[i] = g.subquery(in, levels-1)
		}
		items[i] += " AS " + f.name
	}
	if isGrouped && g.oneIn(3) {
		keys = append(keys, g.column(pick(g, whole, word), in))
	}
	if len(keys) > 0 {
		from += " GROUP BY " + strings.Join(keys, ", ")
	}
	if isGrouped && g.oneIn(4) {
		from += " HAVING " + g.aggregate(whole, in) + pick(g, " > 1", " <> 2", " IN (SELECT k FROM a)")
	}
	return "SELECT " + pick(g, "", "", "", "", "DISTINCT ") + strings.Join(items, ", ") + " FROM " + from
}

func (g *generator) aggregate(k kind, in []field) string {
	call := func(function string, of kind) string {
		return fmt.Sprintf("%s(%s%s)%s", function, pick(g, "", "", "DISTINCT "), g.value(of, in, 1), pick(g, "", "", " FILTER (WHERE "+g.condition(in, 1, 0)+")"))
	}
	switch n := g.IntN(6); {
	case k == word || n < 2:
		return call(pick(g, "MIN", "MAX"), k)
	case k == money:
		return call("SUM", k)
	case n == 2:
		return "CAST(«¦TRUNC(»" + call(pick(g, "SUM", "AVG"), k) + "«¦)» AS BIGINT)"
	}
	return pick(g, "COUNT(*)", call("COUNT", pick(g, whole, money, word, truth)))
}

// row gives the JSON of one.
func (g *generator) row(id int) string {
	or := func(values ...string) string { return pick(g, append(values, "null")...) }
	return fmt.Sprintf(`{"id":%d,"k":%s,"n":%s,"m":%s,"s":%s,"f":%s}`, id, or("0", "1", "2", "3"), or("-3", "0", "1", "2", "7"), or("1.5", "2.00", "0.25", "-1"), or(`"a"`, `"ab"`, `"b"`, `""`), or("true", "false"))
}
