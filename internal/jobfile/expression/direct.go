package expression

import (
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/vm/runtime"

	"github.com/sluice/sluice/internal/jobfile/record"
)

// A direct works out an expression without expr's machine, which costs more to start than most
// conditions cost to run. Only fields, literals, comparisons and logic have one.
type direct func(record.Record) (any, error)

// directOf takes a rewritten tree, and returns nil if it needs the machine.
func directOf(node ast.Node, inputs []Input) direct {
	switch node := node.(type) {
	case *ast.IdentifierNode:
		for _, in := range inputs {
			if in.slot == node.Value {
				return func(r record.Record) (any, error) { return in.read(r), nil }
			}
		}
	case *ast.NilNode:
		return constant(nil)
	case *ast.BoolNode:
		return constant(node.Value)
	case *ast.StringNode:
		return constant(node.Value)
	case *ast.IntegerNode:
		return constant(node.Value)
	case *ast.FloatNode:
		return constant(node.Value)
	case *ast.UnaryNode:
		if node.Operator == "not" || node.Operator == "!" {
			return applied(directOf(node.Node, inputs), constant(false), same)
		}
	case *ast.BinaryNode:
		return directBinary(node.Operator, directOf(node.Left, inputs), directOf(node.Right, inputs))
	case *ast.CallNode:
		if callee, ok := node.Callee.(*ast.IdentifierNode); ok {
			return directCall(strings.TrimPrefix(callee.Value, functionPrefix), node.Arguments, inputs)
		}
	}
	return nil
}

func constant(value any) direct { return func(record.Record) (any, error) { return value, nil } }

func same(a, b any) (any, error) { return runtime.Equal(a, b), nil }

func directBinary(sign string, left, right direct) direct {
	switch sign {
	case "==":
		return applied(left, right, same)
	case "!=":
		return applied(left, right, func(a, b any) (any, error) { return !runtime.Equal(a, b), nil })
	case "and", "&&":
		return unless(false, left, right)
	case "or", "||":
		return unless(true, left, right)
	}
	return nil
}

func directCall(name string, arguments []ast.Node, inputs []Input) direct {
	switch name {
	case "truth":
		return applied(directOf(arguments[0], inputs), constant(nil), func(value, _ any) (any, error) { return toTruth(value) })
	case "==", "!=", "<", "<=", ">", ">=":
		return applied(directOf(arguments[0], inputs), directOf(arguments[1], inputs), operators[name])
	}
	return nil
}

func applied(left, right direct, apply operator) direct {
	if left == nil || right == nil {
		return nil
	}
	return func(r record.Record) (any, error) {
		a, err := left(r)
		if err != nil {
			return nil, err
		}
		b, err := right(r)
		if err != nil {
			return nil, err
		}
		return apply(a, b)
	}
}

// unless gives the right side, unless the left one has the value that settles it.
func unless(settled bool, left, right direct) direct {
	if left == nil || right == nil {
		return nil
	}
	return func(r record.Record) (any, error) {
		value, err := left(r)
		if holds, _ := value.(bool); err != nil || holds == settled {
			return value, err
		}
		return right(r)
	}
}
