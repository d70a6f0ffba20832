package syntax

func (p *parser) statements() (all []Statement) {
	for p.peek(0).kind != end {
		// All of a job's statements run together, so the brackets of a set add nothing.
		if p.take(";") || p.take("EXECUTE", "STATEMENT", "SET", "BEGIN") || p.take("BEGIN", "STATEMENT", "SET") || p.take("END") {
			continue
		}
		all = append(all, p.statement())
		if p.peek(0).kind != end && !p.sees(";") {
			p.unexpected("the next clause, or the end of the statement")
		}
	}
	return all
}

func (p *parser) statement() (s Statement) {
	switch {
	case p.take("CREATE"):
		return p.view()
	case p.sees("INSERT", "OVERWRITE"):
		p.refuse("INSERT OVERWRITE", "write INSERT INTO")
	case p.take("INSERT"):
		p.expect("INTO")
		s.Into, s.Columns = p.name("a sink's name"), p.columns()
	case p.sees("SET"):
		p.refuse("SET", "settings are keys of the job file")
	case p.seesOneOf("UPDATE", "DELETE", "DROP", "ALTER", "USE", "SHOW", "DESCRIBE", "EXPLAIN"):
		p.refuse(p.peek(0).key, "the statements are SELECT, CREATE VIEW and INSERT INTO")
	}
	s.Query = p.query()
	return s
}

func (p *parser) view() (s Statement) {
	p.take("TEMPORARY")
	p.take("SYSTEM")
	switch {
	case p.sees("TABLE"):
		p.refuse("CREATE TABLE", "declare the table under sources or sink in the job file")
	case p.sees("FUNCTION"):
		p.refuse("CREATE FUNCTION", "a binary of your own can add functions in Go")
	}
	p.expect("VIEW")
	p.take("IF", "NOT", "EXISTS")
	s.View, s.Columns = p.name("the view's name"), p.columns()
	p.expect("AS")
	s.Query = p.query()
	return s
}

// seesQuery looks past opening brackets.
func (p *parser) seesQuery() bool {
	ahead := 0
	for ahead <= MaxNesting && p.peek(ahead).key == "(" {
		ahead++
	}
	key := p.peek(ahead).key
	return key == "SELECT" || key == "WITH" || key == "VALUES"
}

func (p *parser) query() *Query {
	from := p.at()
	var with []Statement
	if p.sees("WITH", "RECURSIVE") {
		p.refuse("WITH RECURSIVE", "join a fixed number of levels")
	} else if p.take("WITH") {
		with = list(p, func() Statement {
			s := Statement{View: p.name("a name"), Columns: p.columns()}
			p.expect("AS")
			s.Query = inBrackets(p, p.query)
			return s
		})
	}
	q := p.union()
	q.With, q.OrderBy = with, p.orderBy()
	p.limit(q)
	q.Span = p.since(from)
	return q
}

func (p *parser) union() *Query {
	from := p.at()
	q := p.queryTerm()
	for depth, isUnion := p.depth, false; p.take("UNION"); isUnion = true {
		isDistinct := !p.take("ALL")
		p.take("DISTINCT")
		if !isUnion || q.IsDistinct != isDistinct {
			depth++
			p.checkNesting(depth)
			q = &Query{Parts: []*Query{q}, IsDistinct: isDistinct}
		}
		q.Parts = append(q.Parts, p.queryTerm())
		q.Span = p.since(from)
	}
	return q
}

func (p *parser) queryTerm() *Query {
	from, q := p.at(), new(Query)
	switch {
	case p.sees("("):
		q.Parts = []*Query{inBrackets(p, p.query)}
	case p.take("VALUES"):
		q.Parts = list(p, p.rowOfValues)
	default:
		q.Select = p.selection()
	}
	q.Span = p.since(from)
	return q
}

func (p *parser) rowOfValues() *Query {
	from, row := p.at(), new(Select)
	p.take("ROW")
	for _, e := range inBrackets(p, p.expressions) {
		row.Items = append(row.Items, Item{Expr: e})
	}
	return &Query{Span: p.since(from), Select: row}
}

func (p *parser) selection() *Select {
	p.expect("SELECT")
	s := &Select{IsDistinct: !p.take("ALL") && p.take("DISTINCT"), Windows: map[string]*Over{}}
	s.Items = list(p, p.item)
	if p.take("FROM") {
		s.From = p.from()
	}
	if p.take("WHERE") {
		s.Where = p.expression()
	}
	if p.take("GROUP") {
		p.expect("BY")
		if p.sees("GROUPING", "SETS") || p.sees("ROLLUP", "(") || p.sees("CUBE", "(") {
			p.refuse("GROUPING SETS, with ROLLUP and CUBE,", "write a UNION ALL of the groupings")
		}
		s.GroupBy = p.expressions()
	}
	if p.take("HAVING") {
		s.Having = p.expression()
	}
	for more := p.take("WINDOW"); more; more = p.take(",") {
		name := p.name("the window's name")
		p.expect("AS")
		s.Windows[name.Name] = p.over()
	}
	return s
}

func (p *parser) item() Item {
	from := p.at()
	switch {
	case p.take("*"):
		return Item{Expr: &Expr{Span: p.since(from), Kind: Star}}
	case p.seesName() && p.peek(1).key == "." && p.peek(2).key == "*":
		table := p.advance().text
		p.expect(".", "*")
		return Item{Expr: &Expr{Span: p.since(from), Kind: Star, Text: table}}
	}
	return Item{p.expression(), p.alias()}
}

func (p *parser) alias() Identifier {
	if p.take("AS") || p.seesName() {
		return p.name("a name")
	}
	return Identifier{}
}

// orderBy takes null as the lowest value, unless it is told otherwise.
func (p *parser) orderBy() []Order {
	if !p.take("ORDER") {
		return nil
	}
	p.expect("BY")
	return list(p, func() Order {
		o := Order{Expr: p.expression(), IsDescending: !p.take("ASC") && p.take("DESC")}
		o.NullsFirst = p.take("NULLS", "FIRST") || !p.take("NULLS", "LAST") && !o.IsDescending
		return o
	})
}

func (p *parser) limit(q *Query) {
	takeRows := func() bool { return p.take("ROWS") || p.take("ROW") }
	if p.take("LIMIT") {
		q.Limit = p.expression()
		if p.sees(",") {
			p.refuse("LIMIT with a comma", "write LIMIT count OFFSET start")
		}
	}
	if p.take("OFFSET") {
		q.Offset = p.expression()
		takeRows()
	}
	if q.Limit == nil && (p.take("FETCH", "FIRST") || p.take("FETCH", "NEXT")) {
		q.Limit = p.expression()
		takeRows()
		p.expect("ONLY")
	}
}
