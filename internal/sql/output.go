package sql

import (
	"regexp"
	"slices"
	"strconv"

	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/sql/syntax"
)

// rankedLimit is the highest LIMIT for which a ranking spares the reader of a result from holding every row.
const rankedLimit = 1000

func (b *binder) output(l *lowering, s syntax.Statement) Output {
	r, out := b.result(s.Query, nil), Output{Into: s.Into, Limit: -1}
	if l.at = s.Query.From; s.Into.Name == "" {
		out.Into.Span = s.Query.Span
	}
	switch {
	case b.Mode == Job && len(r.order) > 0 && r.limit < 0:
		fail(s.Query.From, "a job's rows have no order, since they keep coming; leave ORDER BY out, or add a LIMIT to keep the first")
	case b.Mode == Job:
		r.relation, r.order = r.cut(l.at), nil
	case s.Into.Name != "":
		fail(s.Into.From, "this command only prints rows; INSERT INTO belongs in a job file")
	default:
		out.IsSorted, out.Offset, out.Limit = len(r.order) > 0, r.offset, r.limit
		if out.IsSorted && r.limit >= 0 && r.offset+r.limit <= rankedLimit && !r.node.facts().isTable() {
			r.offset, r.limit = 0, r.offset+r.limit
			r.relation = r.cut(l.at)
		}
	}
	r.relation = r.renamed(s.Columns)
	in := l.lower(r.node, r.scalars(), each(r.order, func(o order) *scalar { return o.scalar }))
	fields := in.fields(r.columns)
	if out.IsSorted {
		sortKey := plan.SortKey(in.orders(r.order))
		fields = append(fields, plan.Named{Name: "$order", Expr: plan.Expr{Type: rows.TypeOf(rows.Bytes), Eval: func(r rows.Row) (rows.Value, error) {
			key, err := sortKey(r)
			return rows.OfBytes(key), err
		}}})
	}
	out.Rows, out.Changes, out.Sources = in.Project(l.name("SELECT"), fields), r.node.facts().changes, r.node.facts().sources
	if out.Changes != "" {
		out.Rows = l.withKey(out.Rows, r.relation, fields)
	}
	return out
}

// fields adds a number to a name that an earlier column has.
func (in lowered) fields(columns []column) (fields []plan.Named) {
	taken := map[string]bool{}
	for _, c := range columns {
		name := c.name
		for i := 0; taken[name]; i++ {
			name = c.name + strconv.Itoa(i)
		}
		taken[name], fields = true, append(fields, plan.Named{Name: name, Expr: in.compile(c.scalar)})
	}
	return fields
}

// depthMark is what [ownLeaf] adds to a name.
var depthMark = regexp.MustCompile(`#\d+`)

// withKey tells the sinks which fields are a table's key. A table of one row takes a constant for it, if it has one.
func (l *lowering) withKey(table plan.Relation, r relation, fields []plan.Named) plan.Relation {
	key := r.node.facts().key
	if i := slices.IndexFunc(r.columns, func(c column) bool { return c.value != nil && !c.value.IsNull() && isKey(c.scalar) }); i >= 0 && len(key) == 0 {
		table, key = table.UnderKey(l.name("the one key"), fields[i].Expr), keyOf(r.columns[i].scalar)
	}
	return table.KeyedAt(each(key, func(part keyPart) plan.Expr {
		if i := slices.IndexFunc(r.columns, func(c column) bool { return part.has(c.scalar) }); i >= 0 {
			return plan.Expr{Type: fields[i].Type, Text: fields[i].Name, Path: []string{fields[i].Name}}
		} else if len(part) > 0 {
			return plan.Expr{Text: depthMark.ReplaceAllString(part[0].meaning, "")}
		}
		return plan.Expr{Text: "a number for each row of a stream or a UNION ALL"}
	}))
}
