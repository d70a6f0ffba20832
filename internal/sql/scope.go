package sql

import (
	"slices"

	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/plan/spelling"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/sql/syntax"
)

// A relation is a node, and what a query calls its values.
type relation struct {
	node    node
	columns []column
}

type column struct {
	table, name string
	*scalar
	// isHidden keeps it out of *. One that isShadowed, as by USING, needs its table's name.
	isHidden, isShadowed bool
}

func (r relation) scalars() []*scalar {
	return each(r.columns, func(c column) *scalar { return c.scalar })
}

// renamed gives the columns other names, if there are any.
func (r relation) renamed(names []syntax.Identifier) relation {
	if len(names) == 0 {
		return r
	}
	r.columns = where(r.columns, func(c column) bool { return !c.isHidden && !c.isShadowed })
	if len(names) != len(r.columns) {
		fail(names[0].From, "there are %d names here for %d columns", len(names), len(r.columns))
	}
	for i := range names {
		r.columns[i].name = names[i].Name
	}
	return r
}

func (r relation) as(table string) relation {
	r.columns = each(r.columns, func(c column) column { c.table = table; return c })
	return r
}

func (r relation) hasTable(name string) bool {
	return slices.ContainsFunc(r.columns, func(c column) bool { return c.table == name })
}

// find gives nil if there is no such column. The table may be empty.
func (r relation) find(at int, table, name string) *scalar {
	found := where(r.columns, func(c column) bool { return c.name == name && (c.table == table || table == "" && !c.isShadowed) })
	switch {
	case len(found) == 0:
		return nil
	case len(found) > 1 && found[0].table != found[1].table:
		fail(at, "%s could be %s.%[1]s or %[3]s.%[1]s; say which", quoted(name), quoted(found[0].table), quoted(found[1].table))
	case len(found) > 1 && !found[0].is(found[1].scalar):
		fail(at, "two columns are called %s; give one another name with AS", quoted(name))
	}
	return found[0].scalar
}

// A scope is what the expressions of one clause may use. Binding a subquery or a window function puts a node on top of its own.
type scope struct {
	*binder
	relation
	// clause is for messages. Only one that isOpen takes subqueries, and only the select list window functions.
	clause               string
	isOpen, isSelectList bool
	// grouping is set after GROUP BY.
	grouping *grouping
	// aliases are those of the select list, for the clauses that fall back on them.
	aliases []syntax.Item
	windows map[string]*syntax.Over
	// outer is the scope around a subquery. Only the subquery's WHERE may use it.
	outer *scope
}

func (s *scope) in(clause string) *scope {
	return &scope{binder: s.binder, relation: s.relation, clause: clause, outer: s.outer}
}

// lookup gives nil if neither this query nor the one around it has a column.
func (s *scope) lookup(at int, table, name string) *scalar {
	if found := s.find(at, table, name); found != nil || s.outer == nil || table != "" && s.hasTable(table) {
		return found
	}
	found := s.outer.lookup(at, table, name)
	switch {
	case found == nil:
		return nil
	case s.clause != "WHERE" || found.has(isOuter):
		refuse(at, "this use of an outer query's column", "only the WHERE of an IN or EXISTS can have one, of the query just around it; write a join")
	}
	return outerLeaf(found)
}

func (s *scope) name(e *syntax.Expr) *scalar {
	if found := s.lookup(e.From, "", e.Text); found != nil {
		return found
	}
	if i := slices.IndexFunc(s.aliases, func(item syntax.Item) bool { return item.Alias.Name == e.Text }); i >= 0 {
		aliases := s.aliases
		s.aliases = nil
		defer func() { s.aliases = aliases }()
		return s.term(aliases[i].Expr)
	}
	s.missColumn(e.From, "", e.Text)
	return nil
}

func (s *scope) missColumn(at int, table, name string) {
	checkHidden(at, name)
	shown := where(s.columns, func(c column) bool { return !c.isHidden && (table == "" || c.table == table) })
	names, advice := each(shown, func(c column) string { return c.name }), ""
	if len(names) == 0 {
		fail(at, "there is no column %s, since none is known; %s", quoted(name), s.adviceOnColumns())
	} else if spelling.Nearest(name, names) == "" && s.node.facts().depth == 0 {
		advice = "; " + s.adviceOnColumns()
	}
	if table != "" {
		table = " in " + quoted(table)
	}
	fail(at, "there is no column %s%s; %s%s", quoted(name), table, spelling.Suggest(name, "the columns", names), advice)
}

func checkHidden(at int, name string) {
	if name == metadataColumn || name == timeColumn {
		fail(at, "there is no %s here; * leaves it out, so a view or a subquery must name it. Only a job's source with an event time has $time", name)
	}
}

func (b *binder) adviceOnColumns() string {
	if b.Mode == Job {
		return "a query sees what its sources declare under columns"
	}
	return "if the latest messages lack it, declare it with --type TABLE.COLUMN=TYPE"
}

func (s *scope) member(e *syntax.Expr) *scalar {
	owner := e.Args[0]
	if owner.Kind != syntax.Name {
		return memberOf(e.To-len(e.Text), s.term(owner), e.Text)
	}
	if found := s.lookup(e.From, owner.Text, e.Text); found != nil {
		return found
	}
	if found := s.lookup(e.From, "", owner.Text); found != nil && (!s.hasTable(owner.Text) || plan.KindsOf(rows.Object).Admits(found.Type)) {
		return memberOf(e.To-len(e.Text), found, e.Text)
	}
	for around := s; around != nil; around = around.outer {
		if around.hasTable(owner.Text) {
			around.missColumn(e.To-len(e.Text), owner.Text, e.Text)
		}
	}
	checkHidden(e.From, owner.Text)
	names := slices.Concat(each(s.columns, func(c column) string { return c.table }), each(s.columns, func(c column) string { return c.name }))
	names = where(slices.Compact(names), func(name string) bool { return name != "" && name[0] != '$' })
	fail(e.From, "there is no table or column %s here; %s", quoted(owner.Text), spelling.Suggest(owner.Text, "the names", names))
	return nil
}

func memberOf(at int, owner *scalar, name string) *scalar {
	switch names := rows.Names(owner.Type.Columns); {
	case !plan.KindsOf(rows.Object).Admits(owner.Type):
		fail(at, "a value of type %s has no field %s; for text that holds JSON, use JSON_VALUE", owner.Type, quoted(name))
	case len(names) > 0 && !slices.Contains(names, name):
		fail(at, "there is no field %s; %s", quoted(name), spelling.Suggest(name, "the fields", names))
	case owner.leaf != nil && owner.member != nil:
		return owner.member(name)
	}
	return apply(at, "FIELD", func(a []plan.Expr) (plan.Expr, error) { return plan.Member(a[0], a[1]) }, owner, text(name))
}
