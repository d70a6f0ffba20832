package syntax

import (
	"fmt"
	"slices"
	"strings"
)

// The limits of a text, in bytes, and of how deep its expressions, joins and queries lie in each other.
const (
	MaxSize    = 64 << 10
	MaxNesting = 100
)

// Parse reads statements that semicolons divide. Its error is an [*Error].
func Parse(source string) (statements []Statement, err error) {
	defer Catch(&err)
	if len(source) > MaxSize {
		fail(0, "a query may have at most %d KiB", MaxSize>>10)
	}
	p := &parser{tokens: tokenize(source)}
	statements = p.statements()
	if len(statements) == 0 {
		fail(0, "there is no query; write one such as SELECT * FROM orders")
	}
	return statements, nil
}

// Catch is deferred, and turns a panic with an [*Error] into that error.
func Catch(err *error) {
	if cause := recover(); cause != nil {
		fault, isOwn := cause.(*Error)
		if !isOwn {
			panic(cause)
		}
		*err = fault
	}
}

type parser struct {
	tokens      []token
	next, depth int
}

// reserved are the words that cannot be a name without backticks. They are fewer than Flink's.
var reserved = strings.Fields(`ALL AND AS BETWEEN BY CASE CROSS DISTINCT ELSE END EXCEPT EXISTS FALSE FETCH FOR FROM FULL GROUP HAVING IN INNER
	INSERT INTERSECT INTERVAL INTO IS JOIN LATERAL LEFT LIKE LIMIT MATCH_RECOGNIZE NATURAL NOT NULL OFFSET ON OR ORDER OUTER OVER PARTITION QUALIFY
	RIGHT SELECT TABLE TABLESAMPLE THEN TRUE UNION USING VALUES WHEN WHERE WINDOW WITH`)

// unsupported has the features that are known by one word, each with what to do in its place.
var unsupported = map[string]string{
	"EXCEPT":          "write NOT EXISTS",
	"INTERSECT":       "write EXISTS",
	"MATCH_RECOGNIZE": "for a run of events, use LAG",
	"NATURAL":         "name the columns, with USING or ON",
	"QUALIFY":         "select ROW_NUMBER in a subquery, and put the condition in WHERE",
	"TABLESAMPLE":     "filter by MOD of a key",
	"SIMILAR":         "use REGEXP(text, pattern)",
	"ILIKE":           "use LOWER and LIKE",
	"RLIKE":           "use REGEXP(text, pattern)",
}

func (p *parser) peek(ahead int) token { return p.tokens[min(p.next+ahead, len(p.tokens)-1)] }

func (p *parser) at() int { return p.peek(0).From }

func (p *parser) advance() token {
	t := p.peek(0)
	p.next = min(p.next+1, len(p.tokens)-1)
	return t
}

// since is the span from a place to the end of the last token.
func (p *parser) since(from int) Span { return Span{from, p.tokens[max(p.next-1, 0)].To} }

// sees says whether these words or signs come next.
func (p *parser) sees(keys ...string) bool {
	for i, key := range keys {
		if p.peek(i).key != key {
			return false
		}
	}
	return true
}

func (p *parser) seesOneOf(keys ...string) bool { return slices.Contains(keys, p.peek(0).key) }

func (p *parser) take(keys ...string) bool {
	if !p.sees(keys...) {
		return false
	}
	p.next += len(keys)
	return true
}

func (p *parser) expect(keys ...string) {
	for _, key := range keys {
		if !p.take(key) {
			p.unexpected(key)
		}
	}
}

func (p *parser) unexpected(wanted string) {
	t := p.peek(0)
	if advice := unsupported[t.key]; advice != "" {
		p.refuse(t.key, advice)
	}
	found := fmt.Sprintf("found %.40q", t.text)
	if t.kind == end {
		found = "the query ends"
	}
	fail(t.From, "expected %s, but %s", wanted, found)
}

func (p *parser) refuse(feature, advice string) {
	fail(p.at(), "%s is not supported; %s", feature, advice)
}

func (p *parser) enter() (leave func()) {
	p.depth++
	p.checkNesting(p.depth)
	return func() { p.depth-- }
}

func (p *parser) checkNesting(depth int) {
	if depth > MaxNesting {
		fail(p.at(), "the query nests more than %d levels deep", MaxNesting)
	}
}

func (p *parser) seesName() bool {
	t := p.peek(0)
	return t.kind == quotedName || t.kind == word && !slices.Contains(reserved, t.key)
}

func (p *parser) name(what string) Identifier {
	if !p.seesName() {
		p.missName(what)
	}
	t := p.advance()
	return Identifier{t.Span, t.text}
}

func (p *parser) missName(what string) {
	if t := p.peek(0); t.kind == word && unsupported[t.key] == "" {
		fail(t.From, "expected %s, but found the keyword %s; if that is a name, write `%s`", what, t.key, t.text)
	}
	p.unexpected(what)
}

func list[T any](p *parser, item func() T) (items []T) {
	for more := true; more; more = p.take(",") {
		items = append(items, item())
	}
	return items
}

func inBrackets[T any](p *parser, inner func() T) T {
	defer p.enter()()
	p.expect("(")
	result := inner()
	p.expect(")")
	return result
}

// columns reads the names in brackets, if there are some.
func (p *parser) columns() []Identifier {
	if !p.sees("(") || p.seesQuery() {
		return nil
	}
	return inBrackets(p, func() []Identifier { return list(p, func() Identifier { return p.name("a column's name") }) })
}
