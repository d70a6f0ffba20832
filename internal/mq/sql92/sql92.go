// Package sql92 parses and evaluates the SQL92 message filters of Apache RocketMQ.
//
// It follows the broker, oddities included, so that it accepts what a broker accepts and selects the same messages:
//
//   - The broker stops at the first token that cannot continue the expression and ignores the rest. There is no LIKE and
//     no arithmetic, so "a LIKE 'x%'" is taken for "a", which selects nothing. [Expr.Ignored] shows such a rest.
//   - NOT binds tighter than any comparison: "NOT a = 1" compares "NOT a" with 1.
//   - A property is converted to the type of the constant that it meets. "a > 1" needs a 32-bit integer in a, so neither
//     2.5 nor 3000000000 matches it; "a > 1.0" takes both. A failed conversion fails the whole filter for that message.
//   - The constant 0.0 is refused.
//
// CONTAINS, STARTSWITH and ENDSWITH are unknown to 4.9 brokers, which ignore them and all that follows.
package sql92

import (
	"fmt"
	"strings"
)

const (
	// MaxLength is the most bytes that an expression may have.
	MaxLength = 64 << 10
	// MaxDepth is how deeply parentheses and prefix operators may nest.
	MaxDepth = 200
)

// Expr is a parsed filter, safe for concurrent use. The zero Expr matches every message.
type Expr struct {
	eval    evaluator
	ignored string
}

// Parse compiles a filter. Its error gives the position of the fault, in bytes from 1.
func Parse(text string) (Expr, error) {
	if len(text) > MaxLength {
		return Expr{}, fmt.Errorf("the filter has %d bytes, and the limit is %d", len(text), MaxLength)
	}
	p := parser{text: text}
	p.advance()
	root := p.condition(p.disjunction())
	if p.err != nil {
		return Expr{}, p.err
	}
	return Expr{eval: root.eval, ignored: strings.TrimSpace(text[p.token.start:])}, nil
}

// Match reports whether the filter selects a message with these properties. The tag is the property TAGS.
func (e Expr) Match(property func(name string) (string, bool)) bool {
	return e.eval == nil || e.eval(property) == truth(true)
}

// Ignored returns the end of the text that a broker disregards. Unless it is empty, the filter is most likely a mistake.
func (e Expr) Ignored() string { return e.ignored }
