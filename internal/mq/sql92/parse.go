package sql92

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// node is a compiled part of an expression, with what the broker checks about it while parsing.
type node struct {
	eval       evaluator
	start      int
	isBoolean  bool
	isProperty bool
	isConstant bool
}

// parser descends recursively with one token of lookahead. After a fault it sees only the end, so every rule returns.
type parser struct {
	text  string
	token token
	depth int
	err   error
}

func (p *parser) fail(position int, format string, args ...any) {
	if p.err == nil {
		p.err = fmt.Errorf("at position %d of the filter: %s", position+1, fmt.Sprintf(format, args...))
	}
	p.token = token{kind: endToken, start: len(p.text)}
}

func (p *parser) unexpected(want string) {
	found := endToken
	if p.token.kind != endToken {
		found = fmt.Sprintf("%.40q", p.token.text)
	}
	p.fail(p.token.start, "expected %s, found %s", want, found)
}

// advance returns the present token and reads the next.
func (p *parser) advance() token {
	present := p.token
	next, ok := scan(p.text, present.start+len(present.text))
	p.token = next
	if ok {
		return present
	}
	switch character, _ := utf8.DecodeRuneInString(p.text[next.start:]); character {
	case '\'':
		p.fail(next.start, "the string has no closing quote")
	case '"':
		p.fail(next.start, "strings take single quotes")
	case '!':
		p.fail(next.start, "unexpected '!': write <> or NOT")
	default:
		p.fail(next.start, "unexpected character %q", character)
	}
	return present
}

func (p *parser) accept(kind string) bool {
	if p.token.kind != kind {
		return false
	}
	p.advance()
	return true
}

func (p *parser) expect(kind string) {
	if !p.accept(kind) {
		p.unexpected(kind)
	}
}

func predicate(start int, eval evaluator) node {
	return node{eval: eval, start: start, isBoolean: true}
}

// condition checks that n can stand where a truth value is needed.
func (p *parser) condition(n node) node {
	if n.isProperty {
		// Properties are strings, and no string is true.
		return predicate(n.start, testString(n.eval, value{}, func(string) bool { return false }))
	}
	if !n.isBoolean {
		p.fail(n.start, "expected a condition, found a plain value")
	}
	return n
}

func (p *parser) disjunction() node { return p.chain("OR", true, p.conjunction) }
func (p *parser) conjunction() node { return p.chain("AND", false, p.equality) }

func (p *parser) chain(keyword string, decisive bool, operand func() node) node {
	left := operand()
	for p.accept(keyword) {
		left = predicate(left.start, logical(decisive, p.condition(left).eval, p.condition(operand()).eval))
	}
	return left
}

func (p *parser) equality() node {
	left := p.comparison()
	for {
		var eval evaluator
		var negated bool
		switch p.token.kind {
		case "=", "<>":
			negated = p.advance().kind == "<>"
			right := p.comparison()
			p.checkEquatable(left, right)
			eval = equal(left.eval, right.eval)
		case "IS":
			p.advance()
			negated = p.accept("NOT")
			p.expect("NULL")
			eval = equal(left.eval, constant(value{}))
		default:
			return left
		}
		if negated {
			eval = not(eval)
		}
		left = predicate(left.start, eval)
	}
}

func (p *parser) checkEquatable(left, right node) {
	for _, n := range []node{left, right} {
		if n.isConstant && n.eval(nil).kind == null {
			p.fail(n.start, "NULL cannot be compared: write IS NULL or IS NOT NULL")
		}
	}
	if left.isConstant && right.isConstant && left.isBoolean && !right.isBoolean {
		p.fail(right.start, "a truth value cannot be compared with this constant")
	}
}

func (p *parser) comparison() node {
	left := p.unary()
	for {
		negated := p.accept("NOT")
		var eval evaluator
		switch operator := p.token.kind; {
		case operator == "BETWEEN":
			eval = p.between(left, negated)
		case operator == "IN":
			eval = p.in(left, negated)
		case operator == "CONTAINS":
			eval = p.search(left, negated, strings.Contains)
		case operator == "STARTSWITH":
			eval = p.search(left, negated, strings.HasPrefix)
		case operator == "ENDSWITH":
			eval = p.search(left, negated, strings.HasSuffix)
		case negated:
			p.unexpected("BETWEEN, IN, CONTAINS, STARTSWITH or ENDSWITH")
			return left
		case operator == "<" || operator == "<=" || operator == ">" || operator == ">=":
			p.advance()
			eval = ordered(operator, p.orderable(left).eval, p.orderable(p.unary()).eval)
		default:
			return left
		}
		left = predicate(left.start, eval)
	}
}

func (p *parser) orderable(n node) node {
	if n.isBoolean || n.isConstant && n.eval(nil).kind == text {
		p.fail(n.start, "only numbers and properties can be compared by size")
	}
	return n
}

func (p *parser) between(subject node, negated bool) evaluator {
	p.advance()
	p.orderable(subject)
	low := p.orderable(p.unary())
	p.expect("AND")
	high := p.orderable(p.unary())
	if !negated && low.isConstant && high.isConstant && order("<", high.eval(nil), low.eval(nil)) == truth(true) {
		p.fail(low.start, "the lower bound of BETWEEN is above the upper one")
	}
	return between(subject.eval, low.eval, high.eval, negated)
}

func (p *parser) in(subject node, negated bool) evaluator {
	p.advance()
	if !subject.isProperty {
		p.fail(subject.start, "IN needs a property on its left")
	}
	p.expect("(")
	members := map[string]bool{p.quoted(): true}
	for p.accept(",") {
		members[p.quoted()] = true
	}
	p.expect(")")
	return testString(subject.eval, value{}, func(s string) bool { return members[s] != negated })
}

func (p *parser) search(subject node, negated bool, has func(s, part string) bool) evaluator {
	p.advance()
	part := p.quoted()
	if part == "" {
		return constant(truth(false))
	}
	return testString(subject.eval, truth(false), func(s string) bool { return has(s, part) != negated })
}

func (p *parser) quoted() string {
	if p.token.kind != stringToken {
		p.unexpected(stringToken)
		return ""
	}
	literal := p.advance().text
	return strings.ReplaceAll(literal[1:len(literal)-1], "''", "'")
}

func (p *parser) unary() node {
	start := p.token.start
	if p.depth > MaxDepth {
		p.fail(start, "nested more than %d deep", MaxDepth)
	}
	p.depth++
	defer func() { p.depth-- }()
	switch {
	case p.accept("+"):
		return p.unary()
	case p.accept("-"):
		return node{eval: negate(p.unary().eval), start: start}
	case p.accept("NOT"):
		return predicate(start, not(p.condition(p.unary()).eval))
	case p.accept("("):
		inner := p.disjunction()
		p.expect(")")
		return inner
	case p.token.kind == nameToken:
		return node{eval: property(p.advance().text), start: start, isProperty: true}
	}
	v := p.literal()
	return node{eval: constant(v), start: start, isConstant: true, isBoolean: v.kind == boolean || v.kind == null}
}

func (p *parser) literal() value {
	switch t := p.token; t.kind {
	case stringToken:
		return value{kind: text, text: p.quoted()}
	case "TRUE", "FALSE":
		return truth(p.advance().kind == "TRUE")
	case "NULL":
		p.advance()
	case integerToken:
		n, err := strconv.ParseInt(strings.TrimRight(p.advance().text, "lL"), 10, 64)
		if err != nil {
			p.fail(t.start, "the integer does not fit 64 bits")
		}
		if n == int64(int32(n)) {
			return value{kind: integer, whole: n}
		}
		return value{kind: long, whole: n}
	case floatToken:
		f, err := strconv.ParseFloat(p.advance().text, 64)
		if err != nil {
			p.fail(t.start, "the number is too large")
		} else if f == 0 {
			p.fail(t.start, "RocketMQ refuses a decimal number that is zero: write 0")
		}
		return value{kind: double, real: f}
	default:
		p.unexpected("a property or a value")
	}
	return value{}
}
