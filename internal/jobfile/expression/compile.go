package expression

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"strings"

	"github.com/expr-lang/expr/ast"

	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/rows"
)

// Rows is what the names in an expression stand for. A [plan.Relation] is one.
type Rows interface {
	Plan() *plan.Plan
	Field(path ...string) (plan.Expr, error)
	Metadata(name string) (plan.Expr, error)
	Whole() (plan.Expr, error)
	Body() (plan.Expr, error)
}

var null = plan.Constant(rows.Nil())

// Compile gives null along with its error, so that the rest of a job can be checked.
func (e *Expression) Compile(in Rows) (plan.Expr, error) {
	if e.root == nil {
		return null, nil
	}
	c := compiler{Rows: in, source: []rune(e.source)}
	compiled := c.locals.Around(c.compile(e.root, nil))
	if c.err != nil {
		compiled = null
	} else if _, isLiteral := c.literal(e.root); !isLiteral && len(pathOf(e.root)) != 1 {
		compiled = e.finished(compiled)
	}
	compiled.Text, compiled.Meaning = e.typed, e.Meaning()
	return compiled, c.err
}

// finished names the expression in its errors, and writes a duration out, since no column has that type.
func (e *Expression) finished(compiled plan.Expr) plan.Expr {
	eval := compiled.Eval
	compiled.Eval = func(r rows.Row) (rows.Value, error) {
		v, err := eval(r)
		if err != nil {
			return rows.Value{}, fmt.Errorf("%s: %w", e.typed, err)
		} else if v.Kind() == rows.Duration {
			v = rows.OfText(v.String())
		}
		return v, nil
	}
	if compiled.Type.Kind == rows.Duration {
		compiled.Type.Kind = rows.Text
	}
	return compiled
}

// A compiler's first error sticks.
type compiler struct {
	Rows
	source []rune
	locals plan.Locals
	err    error
}

// variables are those of let, and of the loop around a node under their names with #.
type variables map[string]plan.Expr

func (v variables) with(more variables) variables {
	all := variables{}
	maps.Copy(all, v)
	maps.Copy(all, more)
	return all
}

func (c *compiler) must(e plan.Expr, err error) plan.Expr {
	if err != nil {
		c.err = cmp.Or(c.err, err)
		return null
	}
	return e
}

func (c *compiler) call(name string, operands ...plan.Expr) plan.Expr {
	return c.must(c.Plan().Call(name, operands...))
}

func (c *compiler) each(nodes []ast.Node, vars variables) []plan.Expr {
	all := make([]plan.Expr, len(nodes))
	for i, node := range nodes {
		all[i] = c.compile(node, vars)
	}
	return all
}

func (c *compiler) compile(node ast.Node, vars variables) plan.Expr {
	if path := pathOf(node); path != nil {
		return c.path(path, vars)
	} else if v, ok := c.literal(node); ok {
		return plan.Constant(v)
	}
	switch node := node.(type) {
	case *ast.ChainNode:
		return c.compile(node.Node, vars)
	case *ast.PredicateNode:
		return c.compile(node.Node, vars)
	case *ast.PointerNode:
		if e, found := vars["#"+node.Name]; found {
			return e
		}
		return c.must(null, fmt.Errorf("there is no #%s here", node.Name))
	case *ast.MemberNode:
		return c.must(plan.Member(c.compile(node.Node, vars), c.compile(node.Property, vars)))
	case *ast.SliceNode:
		ends := []ast.Node{node.Node, cmp.Or[ast.Node](node.From, &ast.IntegerNode{}), cmp.Or[ast.Node](node.To, &ast.IntegerNode{Value: math.MaxInt})}
		return c.call("[:]", c.each(ends, vars)...)
	case *ast.UnaryNode:
		return c.unary(node.Operator, c.compile(node.Node, vars))
	case *ast.BinaryNode:
		return c.binary(node.Operator, c.compile(node.Left, vars), c.compile(node.Right, vars))
	case *ast.ConditionalNode:
		return c.must(plan.If(c.compile(node.Cond, vars), c.compile(node.Exp1, vars), c.compile(node.Exp2, vars)))
	case *ast.VariableDeclaratorNode:
		value := c.compile(node.Value, vars)
		local := c.locals.New(value.Type)
		return local.Let(value, c.compile(node.Expr, vars.with(variables{node.Name: local.Expr})))
	case *ast.SequenceNode:
		return c.must(plan.Member(plan.List(c.each(node.Nodes, vars)), plan.Constant(rows.OfInt(-1))))
	case *ast.ArrayNode:
		return plan.List(c.each(node.Nodes, vars))
	case *ast.MapNode:
		return c.call("fromPairs", plan.List(c.each(node.Pairs, vars)))
	case *ast.PairNode:
		return plan.List(c.each([]ast.Node{node.Key, node.Value}, vars))
	case *ast.BuiltinNode:
		return c.builtin(node, vars)
	case *ast.CallNode:
		return c.called(node, vars)
	}
	return c.must(null, fmt.Errorf("%s is not supported", node))
}

func (c *compiler) literal(node ast.Node) (rows.Value, bool) {
	switch node := node.(type) {
	case *ast.NilNode:
		return rows.Nil(), true
	case *ast.BoolNode:
		return rows.OfBool(node.Value), true
	case *ast.IntegerNode:
		return rows.OfInt(node.Value), true
	case *ast.StringNode:
		return rows.OfText(node.Value), true
	case *ast.BytesNode:
		return rows.OfBytes(string(node.Value)), true
	case *ast.FloatNode: // The parser has rounded it, so the digits come from the source.
		digits, _ := rows.ParseNumber(strings.ReplaceAll(string(c.source[node.Location().From:node.Location().To]), "_", ""))
		v, ok := rows.ParseNumber(digits.String())
		return v.AsDecimal(), ok
	}
	return rows.Value{}, false
}

func (c *compiler) path(path []string, vars variables) plan.Expr {
	root, isLocal := vars[path[0]]
	rest := path[1:]
	switch name := path[0]; {
	case isLocal:
	case name == "null":
		root = null
	case name == "$body":
		root = c.must(c.Body())
	case name == "$meta" && len(rest) > 0:
		root, rest = c.must(c.Metadata(rest[0])), rest[1:]
	case name == "$meta":
		root = c.must(c.Metadata(""))
	case name == "$env" && len(rest) > 0:
		return c.must(c.Field(rest...))
	case name == "$env":
		root = c.must(c.Whole())
	case strings.HasPrefix(name, "$"):
		return c.must(null, fmt.Errorf(`there is no %s; use $meta for the message, $env["%[1]s"] for a field, or ${NAME} for a variable`, name))
	default:
		return c.must(c.Field(path...))
	}
	for _, name := range rest {
		root = c.must(plan.Member(root, plan.Constant(rows.OfText(name))))
	}
	return root
}

func (c *compiler) unary(sign string, operand plan.Expr) plan.Expr {
	switch sign {
	case "+":
		return operand
	case "-":
		return c.binary("*", operand, plan.Constant(rows.OfInt(-1)))
	}
	return c.must(plan.Not(operand))
}

func (c *compiler) binary(sign string, a, b plan.Expr) plan.Expr {
	switch sign {
	case "and", "&&":
		return c.must(plan.And(a, b))
	case "or", "||":
		return c.must(plan.Or(a, b))
	case "??":
		return plan.Coalesce(a, b)
	case "..":
		return c.call(sign, a, b)
	case "^":
		sign = "**"
	}
	return c.must(c.Plan().Binary(sign, a, b))
}

func (c *compiler) builtin(node *ast.BuiltinNode, vars variables) plan.Expr {
	if !plan.IsLoop(node.Name) {
		return c.call(node.Name, c.each(node.Arguments, vars)...)
	}
	list := c.compile(node.Arguments[0], vars)
	loop := c.locals.NewLoop(list)
	body, last := loop.Item.Expr, (*plan.Expr)(nil)
	if len(node.Arguments) > 1 {
		inner := variables{"#": loop.Item.Expr, "#index": loop.Index.Expr}
		if node.Name == "reduce" {
			inner["#acc"] = loop.Total.Expr
		}
		body = c.compile(node.Arguments[1], vars.with(inner))
	}
	if len(node.Arguments) > 2 {
		last = new(c.compile(node.Arguments[2], vars))
	}
	return c.must(loop.Call(node.Name, list, body, last))
}

func (c *compiler) called(node *ast.CallNode, vars variables) plan.Expr {
	if name, ok := node.Callee.(*ast.IdentifierNode); ok {
		return c.call(name.Value, c.each(node.Arguments, vars)...)
	}
	name, owner := methodOf(node)
	if name == "" {
		return c.must(null, errors.New("only a function can be called"))
	}
	// In Go a month and a weekday are numbers that know their names.
	if part, of := methodOf(owner); name == "String" && (part == "Month" || part == "Weekday") {
		return c.call(".Format", c.compile(of, vars), plan.Constant(rows.OfText(map[string]string{"Month": "January", "Weekday": "Monday"}[part])))
	} else if name == "String" && part == "Location" { // A zone is its name.
		return c.compile(owner, vars)
	}
	return c.call("."+name, c.each(append([]ast.Node{owner}, node.Arguments...), vars)...)
}

// methodOf gives no name for a node that is no call of a method.
func methodOf(node ast.Node) (name string, owner ast.Node) {
	if call, ok := node.(*ast.CallNode); ok {
		if method, ok := call.Callee.(*ast.MemberNode); ok {
			if name, ok := method.Property.(*ast.StringNode); ok {
				return name.Value, method.Node
			}
		}
	}
	return "", nil
}
