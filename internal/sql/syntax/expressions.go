package syntax

import "slices"

func (p *parser) expressions() []*Expr { return list(p, p.expression) }

// made finishes an expression. A chain such as a + b + c nests with no brackets, so its height counts too.
func (p *parser) made(from int, e Expr) *Expr {
	e.Span = p.since(from)
	for _, arg := range e.Args {
		e.height = max(e.height, arg.height+1)
	}
	p.checkNesting(e.height)
	return &e
}

func (p *parser) operator(from int, name string, args ...*Expr) *Expr {
	return p.made(from, Expr{Kind: Operator, Text: name, Args: args})
}

func (p *parser) expression() *Expr {
	return p.joinedBy("OR", func() *Expr { return p.joinedBy("AND", p.negation) })
}

func (p *parser) joinedBy(name string, operand func() *Expr) *Expr {
	from, all := p.at(), []*Expr{operand()}
	for p.take(name) {
		all = append(all, operand())
	}
	if len(all) == 1 {
		return all[0]
	}
	return p.operator(from, name, all...)
}

func (p *parser) negation() *Expr {
	from := p.at()
	if !p.take("NOT") {
		return p.predicate()
	}
	defer p.enter()()
	return p.operator(from, "NOT", p.negation())
}

func (p *parser) predicate() *Expr {
	from, e := p.at(), p.sum()
	for {
		isNegated := slices.Contains([]string{"IN", "BETWEEN", "LIKE", "SIMILAR"}, p.peek(1).key) && p.take("NOT")
		switch {
		case p.seesOneOf("=", "<>", "!=", "<", "<=", ">", ">="):
			e = p.comparison(from, e)
		case p.take("IS"):
			isNegated = p.take("NOT")
			e = p.test(from, e)
		case p.take("BETWEEN"):
			low := p.sum()
			p.expect("AND")
			e = p.operator(from, "BETWEEN", e, low, p.sum())
		case p.take("LIKE"):
			args := []*Expr{e, p.sum()}
			if p.take("ESCAPE") {
				args = append(args, p.sum())
			}
			e = p.operator(from, "LIKE", args...)
		case p.take("IN"):
			e = p.membership(from, e)
		case p.seesOneOf("SIMILAR", "ILIKE", "RLIKE"):
			p.unexpected("")
		default:
			return e
		}
		if isNegated {
			e = p.operator(from, "NOT", e)
		}
	}
}

func (p *parser) comparison(from int, left *Expr) *Expr {
	name := p.advance().key
	if p.seesOneOf("ANY", "SOME", "ALL") && p.peek(1).key == "(" {
		p.refuse("a comparison with ANY, SOME or ALL", "use IN or EXISTS")
	}
	if name == "!=" {
		name = "<>"
	}
	return p.operator(from, name, left, p.sum())
}

func (p *parser) test(from int, e *Expr) *Expr {
	switch {
	case p.take("NULL"), p.take("UNKNOWN"):
		return p.operator(from, "IS NULL", e)
	case p.seesOneOf("TRUE", "FALSE"):
		return p.operator(from, "IS "+p.advance().key, e)
	case p.take("JSON"):
		return p.made(from, Expr{Kind: Call, Text: "IS_JSON", Args: []*Expr{e}})
	case !p.take("DISTINCT", "FROM"):
		p.unexpected("NULL, TRUE, FALSE, JSON or DISTINCT FROM")
	}
	return p.operator(from, "IS DISTINCT FROM", e, p.sum())
}

func (p *parser) seesSubquery() bool { return p.sees("(") && p.seesQuery() && p.peek(1).key != "(" }

func (p *parser) membership(from int, e *Expr) *Expr {
	if !p.seesSubquery() {
		return p.operator(from, "IN", append([]*Expr{e}, inBrackets(p, p.expressions)...)...)
	}
	return p.made(from, Expr{Kind: Subquery, Text: "IN", Args: []*Expr{e}, Query: inBrackets(p, p.query)})
}

func (p *parser) sum() *Expr {
	return p.chain(func() *Expr { return p.chain(p.signed, "*", "/", "%", "||") }, "+", "-")
}

func (p *parser) chain(operand func() *Expr, signs ...string) *Expr {
	from, e := p.at(), operand()
	for p.seesOneOf(signs...) {
		e = p.operator(from, p.advance().key, e, operand())
	}
	return e
}

func (p *parser) signed() *Expr {
	defer p.enter()()
	from := p.at()
	switch {
	case p.sees("-") && p.peek(1).kind == number: // The lowest integer has no positive twin.
		return p.made(from, Expr{Kind: Number, Text: p.advance().key + p.advance().text})
	case p.take("-"):
		return p.operator(from, "NEGATE", p.signed())
	case p.take("+"):
		return p.signed()
	}
	e := p.primary()
	for {
		switch {
		case p.take("."):
			if kind := p.peek(0).kind; kind != word && kind != quotedName {
				p.unexpected("a name")
			}
			e = p.made(from, Expr{Kind: Member, Text: p.advance().text, Args: []*Expr{e}})
		case p.take("["):
			index := p.expression()
			p.expect("]")
			e = p.operator(from, "[]", e, index)
		default:
			return e
		}
	}
}

func (p *parser) primary() *Expr {
	from, t := p.at(), p.peek(0)
	switch {
	case t.kind == number:
		return p.made(from, Expr{Kind: Number, Text: p.advance().text})
	case t.kind == text:
		return p.made(from, Expr{Kind: String, Text: p.advance().text})
	case p.seesOneOf("TRUE", "FALSE", "NULL"):
		return p.operator(from, p.advance().key)
	case p.take("INTERVAL"):
		return p.interval(from)
	case p.seesOneOf("DATE", "TIME", "TIMESTAMP") && p.peek(1).kind == text:
		to := &Type{Span: t.Span, Name: p.advance().key}
		return p.made(from, Expr{Kind: Cast, Text: "CAST", Args: []*Expr{p.primary()}, Type: to})
	case p.take("CASE"):
		return p.cases(from)
	case p.take("EXISTS"):
		return p.made(from, Expr{Kind: Subquery, Text: "EXISTS", Query: inBrackets(p, p.query)})
	case p.seesSubquery():
		return p.made(from, Expr{Kind: Subquery, Query: inBrackets(p, p.query)})
	case p.take("("):
		return p.bracketed(from)
	case p.take("ARRAY", "["), p.take("MAP", "["):
		items := p.expressions()
		p.expect("]")
		return p.operator(from, t.key, items...)
	case p.peek(1).key == "(" && (p.seesName() || p.seesOneOf("LEFT", "RIGHT")):
		return p.call()
	case p.seesOneOf("CURRENT_TIMESTAMP", "LOCALTIMESTAMP", "CURRENT_DATE"):
		return p.made(from, Expr{Kind: Call, Text: p.advance().key})
	}
	return p.made(from, Expr{Kind: Name, Text: p.name("an expression").Name})
}

func (p *parser) bracketed(from int) *Expr {
	items := p.expressions()
	p.expect(")")
	if len(items) > 1 {
		return p.operator(from, "ROW", items...)
	}
	return items[0]
}

// cases gives conditions and results in turn, and then the last resort. The other form has its operand before those.
func (p *parser) cases(from int) *Expr {
	name, args := "CASE", []*Expr(nil)
	if !p.sees("WHEN") {
		name, args = "CASE OF", []*Expr{p.expression()}
	}
	p.expect("WHEN")
	for more := true; more; more = p.take("WHEN") {
		args = append(args, p.expression())
		p.expect("THEN")
		args = append(args, p.expression())
	}
	otherwise := p.operator(from, "NULL")
	if p.take("ELSE") {
		otherwise = p.expression()
	}
	p.expect("END")
	return p.operator(from, name, append(args, otherwise)...)
}
