// Package expression reads the expressions of job files. The syntax is expr's, and the meaning is that of package plan.
package expression

import (
	"errors"
	"fmt"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/conf"
	exprfile "github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
)

const (
	maxSize = 4096
	// maxVisits bounds an expression whose nodes are shared, as in a ?: b, and so are compiled many times.
	maxVisits = 20_000
)

// An Expression has been parsed, and is compiled for the rows that it is used on. The zero value gives null.
type Expression struct {
	// source is what was parsed, and typed is that before variables were replaced.
	source, typed string
	root          ast.Node
}

// Form names it in the reference.
func (*Expression) Form() string { return "expression" }

// UnmarshalText parses.
func (e *Expression) UnmarshalText(text []byte) error {
	if len(text) > maxSize {
		return fmt.Errorf("an expression may have at most %d bytes", maxSize)
	}
	source := strings.TrimSpace(string(text))
	root, err := parse(source)
	if located, ok := errors.AsType[*exprfile.Error](err); ok {
		err = errors.New(located.Message) // The library's drawing of the source takes several lines.
	}
	if err != nil {
		return fmt.Errorf("cannot read the expression: %w%s", err, typingHint(source))
	}
	*e = Expression{source, source, root}
	return nil
}

type visitor func(*ast.Node)

func (v visitor) Visit(node *ast.Node) { v(node) }

func parse(source string) (_ ast.Node, err error) {
	defer func() {
		if reason := recover(); reason != nil {
			err = fmt.Errorf("%v", reason)
		}
	}()
	tree, err := parser.ParseWithConfig(source, conf.CreateNew())
	if err != nil {
		return nil, err
	}
	visits := 0
	ast.Walk(&tree.Node, visitor(func(*ast.Node) {
		visits++
		if visits > maxVisits {
			panic("it is too involved; split it with let") // A walk has no other way out.
		}
	}))
	return tree.Node, nil
}

func typingHint(text string) string {
	if strings.ContainsAny(text, "“”‘’（），＝") {
		return "; if a word processor or input method has changed its quotes, brackets or commas, type plain ones"
	}
	if strings.Count(text, "(") > strings.Count(text, ")") {
		return "; if it is cut short, put quotes around it, since YAML takes # for a comment and, in braces, a comma for its end"
	}
	return ""
}

// ShowAs implements [settings.Shown].
func (e *Expression) ShowAs(typed string) { e.typed = typed }

// String returns the text as it was written.
func (e *Expression) String() string { return e.typed }

// Source is the text with the values of its variables, which no message may show.
func (e *Expression) Source() string { return e.source }

// Meaning is the same however the expression is spaced.
func (e *Expression) Meaning() string {
	if e.root == nil {
		return ""
	}
	return e.root.String()
}

// IsSet is false for an expression that was left out or has a fault.
func (e *Expression) IsSet() bool { return e.root != nil }

// Leaf is the last name of an expression such as buyer.city, and "" for one that computes.
func (e *Expression) Leaf() string {
	path := pathOf(e.root)
	if len(path) == 0 || len(path) == 1 && (path[0] == "null" || strings.HasPrefix(path[0], "$")) {
		return ""
	}
	return path[len(path)-1]
}

// pathOf gives the names in a.b["c"], and nil for any other kind of node.
func pathOf(node ast.Node) []string {
	switch node := node.(type) {
	case *ast.IdentifierNode:
		return []string{node.Value}
	case *ast.ChainNode:
		return pathOf(node.Node)
	case *ast.MemberNode:
		if name, ok := node.Property.(*ast.StringNode); ok && name.Value != "" {
			if owner := pathOf(node.Node); owner != nil {
				return append(owner, name.Value)
			}
		}
	}
	return nil
}
