package syntax

import (
	"slices"
	"strings"
)

func (p *parser) from() *From {
	start := p.at()
	left := p.table()
	for depth := p.depth + 1; ; depth++ {
		join := new(Join)
		isCross := p.take(",") || p.take("CROSS", "JOIN")
		if !isCross && !p.joinKind(join) {
			return left
		}
		p.checkNesting(depth)
		join.Sides = [2]*From{left, p.table()}
		switch {
		case isCross:
		case p.take("USING"):
			join.Using = inBrackets(p, func() []Identifier { return list(p, func() Identifier { return p.name("a column's name") }) })
		default:
			p.expect("ON")
			join.On = p.expression()
		}
		left = &From{Span: p.since(start), Join: join}
	}
}

func (p *parser) joinKind(join *Join) (found bool) {
	kind, isNamed := map[string]JoinKind{"INNER": Inner, "LEFT": Left, "RIGHT": Right, "FULL": Full}[p.peek(0).key]
	if !isNamed {
		return p.take("JOIN")
	}
	p.advance()
	p.take("OUTER")
	p.expect("JOIN")
	join.Kind = kind
	return true
}

// windowParameters name those that follow the table and the time. The last of each but SESSION may be left out.
var windowParameters = map[string][]string{
	"TUMBLE": {"SIZE", "OFFSET"}, "HOP": {"SLIDE", "SIZE", "OFFSET"}, "CUMULATE": {"STEP", "SIZE", "OFFSET"}, "SESSION": {"GAP"},
}

func (p *parser) seesWindow() bool {
	return windowParameters[p.peek(0).key] != nil && p.peek(1).key == "("
}

func (p *parser) table() *From {
	start, f := p.at(), new(From)
	switch {
	case p.take("UNNEST", "("), p.take("LATERAL", "UNNEST", "("):
		f.Unnest = p.expression()
		p.expect(")")
		f.HasOrdinality = p.take("WITH", "ORDINALITY")
	case p.sees("LATERAL"):
		p.refuse("LATERAL", "to make a row of each item of an array, write CROSS JOIN UNNEST(items)")
	case p.take("TABLE"):
		f.Window = inBrackets(p, p.window)
	case p.seesWindow():
		f.Window = p.window()
	case p.sees("(") && p.seesQuery() && !p.seesAliasInside():
		f.Query = inBrackets(p, p.query)
	case p.sees("("):
		return inBrackets(p, p.from)
	default:
		f.Table = p.tableName()
		if p.take("FOR") {
			p.expect("SYSTEM_TIME", "AS", "OF")
			f.AsOf = p.expression()
		}
	}
	f.Alias = p.alias()
	if f.Alias.Name != "" {
		f.Columns = p.columns()
	}
	f.Span = p.since(start)
	return f
}

// seesAliasInside tells ((SELECT ...) a JOIN b ON ...) from ((SELECT ...) UNION ...).
func (p *parser) seesAliasInside() bool {
	if p.peek(1).key != "(" {
		return false
	}
	ahead := 2
	for open := 1; open > 0 && p.peek(ahead).kind != end; ahead++ {
		open += map[string]int{"(": 1, ")": -1}[p.peek(ahead).key]
	}
	return !slices.Contains([]string{")", "UNION", "ORDER", "LIMIT", "OFFSET", "FETCH"}, p.peek(ahead).key)
}

func (p *parser) tableName() Identifier {
	name := p.name("a table's name")
	if p.seesOneOf("-", ".", "%") && p.at() == name.To {
		fail(name.From, "put a table's name in backticks if it has a sign in it, as in `order-events`")
	}
	return name
}

func (p *parser) window() *Window {
	if !p.seesWindow() {
		p.refuse("this table function", "there are TUMBLE, HOP, CUMULATE and SESSION")
	}
	start, w := p.at(), &Window{Function: p.advance().key}
	names := slices.Concat([]string{"DATA", "TIMECOL"}, windowParameters[w.Function])
	given := make([]*Expr, len(names))
	misused := func(at int) {
		fail(at, "write it as %s(TABLE name, DESCRIPTOR(time), %s)", w.Function, strings.Replace(strings.ToLower(strings.Join(names[2:], ", ")), ", offset", "[, offset]", 1))
	}
	p.expect("(")
	for place, more := 0, true; more; place, more = place+1, p.take(",") {
		if p.peek(1).key == "=>" {
			place = slices.Index(names, strings.ToUpper(p.advance().text))
			p.advance()
		}
		switch {
		case place < 0 || place >= len(names):
			misused(p.at())
		case place == 0:
			p.windowData(w)
		case place == 1:
			p.expect("DESCRIPTOR")
			w.Time = inBrackets(p, p.expression)
		default:
			given[place] = p.expression()
		}
	}
	p.expect(")")
	w.Lengths = given[2:]
	if last := len(names) - 1; names[last] == "OFFSET" && given[last] == nil {
		w.Lengths = given[2:last]
	}
	if w.Data == nil || w.Time == nil || slices.Contains(w.Lengths, nil) {
		misused(start)
	}
	return w
}

func (p *parser) windowData(w *Window) {
	w.Data = new(From)
	start := p.at()
	if p.sees("(") {
		w.Data.Query = inBrackets(p, p.query)
	} else {
		p.expect("TABLE")
		w.Data.Table = p.tableName()
	}
	w.Data.Span = p.since(start)
	if !p.take("PARTITION", "BY") {
		return
	}
	if p.sees("(") {
		w.PartitionBy = inBrackets(p, p.expressions)
	} else {
		w.PartitionBy = []*Expr{p.expression()}
	}
}
