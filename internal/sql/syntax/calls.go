package syntax

import (
	"slices"
	"strconv"
	"strings"
)

func (p *parser) call() *Expr {
	from, name := p.at(), p.advance()
	p.expect("(")
	e := Expr{Kind: Call, Text: name.text}
	switch name.key {
	case "CAST", "TRY_CAST":
		e = Expr{Kind: Cast, Text: name.key, Args: []*Expr{p.expression()}}
		p.expect("AS")
		e.Type = p.typeName()
	case "EXTRACT":
		unit := p.unitAsText()
		p.expect("FROM")
		e.Args = []*Expr{unit, p.expression()}
	case "TIMESTAMPADD", "TIMESTAMPDIFF":
		unit := p.unitAsText()
		p.expect(",")
		e.Args = append([]*Expr{unit}, p.expressions()...)
	case "POSITION":
		e.Text, e.Args = "LOCATE", []*Expr{p.sum()}
		p.expect("IN")
		e.Args = p.clauses(append(e.Args, p.sum()), "FROM")
	case "TRIM":
		p.trim(&e)
	case "JSON_OBJECT":
		e.Args = p.jsonMembers()
	default:
		p.arguments(&e, name.key)
	}
	p.expect(")")
	if p.take("FILTER", "(") {
		p.expect("WHERE")
		e.Filter = p.expression()
		p.expect(")")
	}
	if p.take("OVER") {
		e.Over = p.over()
	}
	return p.made(from, e)
}

func (p *parser) arguments(e *Expr, name string) {
	e.IsDistinct = !p.take("ALL") && p.take("DISTINCT")
	switch from := p.at(); {
	case p.take("*"):
		e.Args = []*Expr{p.made(from, Expr{Kind: Star})}
	case !p.sees(")"):
		e.Args = p.expressions()
	}
	switch {
	case name == "SUBSTRING":
		e.Args = p.clauses(e.Args, "FROM", "FOR")
	case name == "OVERLAY":
		e.Args = p.clauses(e.Args, "PLACING", "FROM", "FOR")
	case slices.Contains([]string{"FLOOR", "CEIL", "CEILING"}, name) && p.take("TO"):
		e.Text, e.Args = strings.TrimSuffix(name, "ING")+"_TO", append(e.Args, p.unitAsText())
	case name == "JSON_VALUE" && p.take("RETURNING"):
		to := p.typeName()
		*e = Expr{Kind: Cast, Text: "TRY_CAST", Args: []*Expr{p.made(to.From, *e)}, Type: to}
	}
	if strings.HasPrefix(name, "JSON_") && p.peek(0).kind == word {
		p.refuse("this clause of "+name, "it gives null for a path that is not there, which COALESCE can replace")
	}
}

// clauses adds the arguments that follow words in place of commas.
func (p *parser) clauses(args []*Expr, words ...string) []*Expr {
	for _, word := range words {
		if !p.take(word) {
			break
		}
		args = append(args, p.expression())
	}
	return args
}

func (p *parser) trim(e *Expr) {
	if name := map[string]string{"BOTH": "TRIM", "LEADING": "LTRIM", "TRAILING": "RTRIM"}[p.peek(0).key]; name != "" {
		e.Text = name
		p.advance()
		p.take("FROM")
	}
	e.Args = p.clauses([]*Expr{p.expression()}, "FROM")
	slices.Reverse(e.Args)
}

func (p *parser) jsonMembers() (args []*Expr) {
	for more := !p.sees(")"); more; more = p.take(",") {
		p.take("KEY")
		args = append(args, p.expression())
		p.expect("VALUE")
		args = append(args, p.expression())
	}
	return args
}

func (p *parser) unitAsText() *Expr {
	from := p.at()
	if p.peek(0).kind != word {
		p.unexpected("a unit such as DAY or SECOND")
	}
	return p.made(from, Expr{Kind: String, Text: strings.TrimSuffix(p.advance().key, "S")})
}

func (p *parser) over() *Over {
	from, o := p.at(), new(Over)
	if !p.take("(") {
		name := p.name("a window")
		return &Over{Span: name.Span, Name: name.Name}
	}
	if p.take("PARTITION") {
		p.expect("BY")
		o.PartitionBy = p.expressions()
	}
	o.OrderBy = p.orderBy()
	o.IsRows = p.take("ROWS")
	if o.IsRows || p.take("RANGE") {
		p.frame(o)
	}
	p.expect(")")
	o.Span = p.since(from)
	return o
}

func (p *parser) frame(o *Over) {
	hasEnd := p.take("BETWEEN")
	if !p.take("UNBOUNDED") {
		o.Preceding = p.sum()
	}
	if !p.take("PRECEDING") || hasEnd && !p.take("AND", "CURRENT", "ROW") {
		p.refuse("this frame", "one begins at some PRECEDING row or time, and ends at CURRENT ROW")
	}
}

func (p *parser) typeName() *Type {
	defer p.enter()()
	from := p.at()
	if p.peek(0).kind != word {
		p.unexpected("a type")
	}
	t := &Type{Name: p.advance().key}
	p.take("PRECISION")
	if p.take("<") {
		t.Inner = list(p, func() *Type {
			if t.Name == "ROW" {
				t.Fields = append(t.Fields, p.name("a field's name").Name)
			}
			return p.typeName()
		})
		p.expect(">")
	} else if p.sees("(") {
		t.Numbers = inBrackets(p, func() []int { return list(p, p.count) })
	}
	_ = p.take("WITH", "LOCAL", "TIME", "ZONE") || p.take("WITHOUT", "TIME", "ZONE")
	t.Span = p.since(from)
	return t
}

func (p *parser) count() int {
	n, err := strconv.ParseInt(p.peek(0).text, 10, 32)
	if err != nil || p.peek(0).kind != number {
		p.unexpected("a whole number")
	}
	p.advance()
	return int(n)
}
