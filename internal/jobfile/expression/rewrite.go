package expression

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"

	"github.com/sluice/sluice/internal/jobfile/record"
	"github.com/sluice/sluice/internal/jobfile/settings"
)

// maxVisits bounds an expression whose nodes are shared, as in a ?: b, and so are walked many times.
const maxVisits = 20_000

type visitor func(*ast.Node)

func (v visitor) Visit(node *ast.Node) { v(node) }

// checkSize panics, since a walk has no other way out.
func checkSize(root *ast.Node) {
	visits := 0
	ast.Walk(root, visitor(func(*ast.Node) {
		visits++
		if visits > maxVisits {
			panic("it is too involved; split it with let")
		}
	}))
}

// sharedIn finds the nodes that stand in two places, as b does in a < b < c.
func sharedIn(root *ast.Node) map[ast.Node]bool {
	shared, places := map[ast.Node]bool{}, map[ast.Node]*ast.Node{}
	ast.Walk(root, visitor(func(place *ast.Node) {
		places[*place] = cmp.Or(places[*place], place)
		shared[*place] = shared[*place] || places[*place] != place
	}))
	return shared
}

// rewrite puts our operators and functions in place of expr's, and slots in place of fields.
func rewrite(root *ast.Node) (inputs []Input, err error) {
	w := rewriter{done: map[ast.Node]ast.Node{}, called: map[ast.Node]bool{}, local: map[ast.Node]bool{}, slots: map[string]Input{}}
	shared := sharedIn(root)
	ast.Walk(root, visitor(func(node *ast.Node) { w.survey(*node) }))
	ast.Walk(root, visitor(func(node *ast.Node) {
		if w.done[*node] == nil {
			next := w.replace(*node)
			next.SetLocation((*node).Location())
			if shared[*node] { // The walk comes here again, and must leave what has been made below.
				ast.Walk(node, visitor(func(made *ast.Node) { w.done[*made] = cmp.Or(w.done[*made], *made) }))
			}
			w.done[*node] = next
		}
		*node = w.done[*node]
	}))
	ast.Walk(root, visitor(func(node *ast.Node) {
		if name, ok := (*node).(*ast.IdentifierNode); ok {
			if in, found := w.slots[name.Value]; found && !slices.Contains(inputs, in) {
				inputs = append(inputs, in)
			}
		}
	}))
	return inputs, w.err
}

type rewriter struct {
	// called holds the names of functions, and local those that a let has declared.
	called, local map[ast.Node]bool
	guards        int
	done          map[ast.Node]ast.Node
	slots         map[string]Input
	err           error
}

func (w *rewriter) survey(node ast.Node) {
	switch node := node.(type) {
	case *ast.VariableDeclaratorNode:
		ast.Walk(&node.Expr, visitor(func(inner *ast.Node) {
			if name, ok := (*inner).(*ast.IdentifierNode); ok && name.Value == node.Name {
				w.local[name] = true
			}
		}))
	case *ast.CallNode:
		w.called[node.Callee] = true
	}
}

func (w *rewriter) fail(format string, args ...any) {
	w.err = cmp.Or(w.err, fmt.Errorf(format, args...))
}

func (w *rewriter) replace(node ast.Node) ast.Node {
	switch node := node.(type) {
	case *ast.IdentifierNode:
		return w.identifier(node)
	case *ast.MemberNode:
		return w.member(node)
	case *ast.CallNode:
		return w.call(node)
	case *ast.BuiltinNode:
		return w.builtin(node)
	case *ast.BinaryNode:
		if node.Operator == ".." {
			return w.unlessAnyNull([]ast.Node{node.Left, node.Right}, 2, func(ends []ast.Node) ast.Node {
				return &ast.BinaryNode{Operator: "..", Left: ends[0], Right: ends[1]}
			})
		}
		return binary(node)
	case *ast.VariableDeclaratorNode:
		return &ast.VariableDeclaratorNode{Name: localPrefix + node.Name, Value: node.Value, Expr: node.Expr}
	case *ast.SliceNode:
		ends := []ast.Node{node.Node, cmp.Or[ast.Node](node.From, &ast.IntegerNode{}), cmp.Or[ast.Node](node.To, &ast.IntegerNode{Value: math.MaxInt})}
		return w.unlessAnyNull(ends, len(ends), func(ends []ast.Node) ast.Node { return call("[:]", ends...) })
	case *ast.ConditionalNode:
		return &ast.ConditionalNode{Ternary: node.Ternary, Cond: truth(node.Cond), Exp1: node.Exp1, Exp2: node.Exp2}
	case *ast.UnaryNode:
		if node.Operator == "-" {
			return call("-", &ast.IntegerNode{}, node.Node)
		} else if node.Operator != "+" {
			return &ast.UnaryNode{Operator: node.Operator, Node: truth(node.Node)}
		}
	}
	return node
}

// localPrefix lets a local variable have the name of a function.
const localPrefix = "let "

func (w *rewriter) identifier(node *ast.IdentifierNode) ast.Node {
	switch name := node.Value; {
	case w.called[node]:
		return node
	case w.local[node]:
		return &ast.IdentifierNode{Value: localPrefix + name}
	case name == "null":
		return &ast.NilNode{}
	case name == "$env", name == "$meta":
		return w.slot("", name == "$meta")
	case strings.HasPrefix(name, "$"):
		w.fail(`there is no %s; use $meta for the message, $env["%[1]s"] for a field, or ${NAME} for a variable`, name)
	}
	return w.slot(node.Value, false)
}

func (w *rewriter) slot(name string, metadata bool) ast.Node {
	in := newInput(name, metadata)
	w.slots[in.slot] = in
	return &ast.IdentifierNode{Value: in.slot}
}

func (w *rewriter) member(node *ast.MemberNode) ast.Node {
	if node.Method {
		return node
	}
	owner, _ := node.Node.(*ast.IdentifierNode)
	if name, ok := node.Property.(*ast.StringNode); ok && owner != nil && name.Value != "" {
		if in, found := w.slots[owner.Value]; found && in.Name == "" {
			if in.Metadata && record.MetadataFields[name.Value] == nil {
				w.fail("$meta has no %s; %s", name.Value, settings.Suggest(name.Value, "its parts", slices.Sorted(maps.Keys(record.MetadataFields))))
			}
			return w.slot(name.Value, in.Metadata)
		}
	}
	return call(".", node.Node, node.Property)
}

func (w *rewriter) call(node *ast.CallNode) ast.Node {
	switch callee := node.Callee.(type) {
	case *ast.MemberNode:
		return w.unlessNull(callee.Node, func(value ast.Node) ast.Node {
			return &ast.CallNode{Callee: &ast.MemberNode{Node: value, Property: callee.Property, Method: true}, Arguments: node.Arguments}
		})
	case *ast.IdentifierNode:
		if _, known := functions[callee.Value]; known {
			return w.function(callee.Value, node.Arguments)
		}
		hint := "see the documentation of expressions"
		if nearest := settings.Nearest(callee.Value, Functions()); nearest != "" {
			hint = "did you mean " + nearest + "?"
		}
		w.fail("there is no function %s; %s", callee.Value, hint)
	default:
		w.err = cmp.Or(w.err, errors.New("only a function can be called"))
	}
	return node
}

func (w *rewriter) function(name string, arguments []ast.Node) ast.Node {
	if f := functions[name]; len(arguments) < f.least || len(arguments) > f.most {
		w.fail("write it as %s", f.usage)
		return &ast.NilNode{}
	}
	return w.unlessNull(arguments[0], func(first ast.Node) ast.Node { return call(name, append([]ast.Node{first}, arguments[1:]...)...) })
}

var takeConditions = []string{"all", "none", "any", "one", "filter", "find", "findIndex", "findLast", "findLastIndex", "count"}

func (w *rewriter) builtin(node *ast.BuiltinNode) ast.Node {
	name, arguments := node.Name, slices.Clone(node.Arguments)
	if len(arguments) == 0 || name == "type" || name == "toJSON" {
		return node
	}
	if name == "sum" && len(arguments) == 2 {
		arguments = []ast.Node{w.builtin(&ast.BuiltinNode{Name: "map", Arguments: arguments})}
	}
	if _, own := functions[name]; own {
		return w.function(name, arguments)
	}
	if predicate, ok := arguments[len(arguments)-1].(*ast.PredicateNode); ok && slices.Contains(takeConditions, name) {
		arguments[len(arguments)-1] = &ast.PredicateNode{Node: truth(predicate.Node)}
	}
	values := len(arguments)
	if at := slices.IndexFunc(arguments, isPredicate); at >= 0 {
		values = at // what follows is a sort order, or the first total of a reduce
	}
	return w.unlessAnyNull(arguments, values, func(arguments []ast.Node) ast.Node { return &ast.BuiltinNode{Name: name, Arguments: arguments} })
}

func isPredicate(node ast.Node) bool {
	_, is := node.(*ast.PredicateNode)
	return is
}

// unlessAnyNull is unlessNull for the first n values.
func (w *rewriter) unlessAnyNull(values []ast.Node, n int, use func([]ast.Node) ast.Node) ast.Node {
	if n == 0 {
		return use(values)
	}
	return w.unlessNull(values[n-1], func(value ast.Node) ast.Node {
		values[n-1] = value
		return w.unlessAnyNull(values, n-1, use)
	})
}

// unlessNull gives null for a null value, and otherwise what use makes of it.
func (w *rewriter) unlessNull(value ast.Node, use func(ast.Node) ast.Node) ast.Node {
	w.guards++
	name := fmt.Sprint(localPrefix, w.guards)
	return &ast.VariableDeclaratorNode{Name: name, Value: call("untyped", value), Expr: &ast.ConditionalNode{
		Cond: &ast.BinaryNode{Operator: "==", Left: &ast.IdentifierNode{Value: name}, Right: &ast.NilNode{}},
		Exp1: &ast.IdentifierNode{Value: name},
		Exp2: use(&ast.IdentifierNode{Value: name}),
	}}
}

func binary(node *ast.BinaryNode) ast.Node {
	switch op := node.Operator; op {
	case "and", "&&", "or", "||":
		return &ast.BinaryNode{Operator: op, Left: truth(node.Left), Right: truth(node.Right)}
	case "==", "!=":
		if isPlainLiteral(node.Left) || isPlainLiteral(node.Right) {
			return node
		}
	}
	if operators[node.Operator] != nil {
		return call(node.Operator, node.Left, node.Right)
	}
	return node
}

// isPlainLiteral finds the comparisons that expr makes as we would, with no call.
func isPlainLiteral(node ast.Node) bool {
	switch node.(type) {
	case *ast.StringNode, *ast.BoolNode, *ast.NilNode:
		return true
	}
	return false
}

// truth makes null false.
func truth(node ast.Node) ast.Node {
	if binary, ok := node.(*ast.BinaryNode); ok && slices.Contains([]string{"==", "!=", "and", "&&", "or", "||"}, binary.Operator) {
		return node
	}
	return call("truth", node)
}

func call(name string, arguments ...ast.Node) ast.Node {
	return &ast.CallNode{Callee: &ast.IdentifierNode{Value: functionPrefix + name}, Arguments: arguments}
}
