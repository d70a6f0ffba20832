package sql

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/sql/functions"
)

// A scalar is a typed expression: a constant, a leaf, or an operation on others. None is changed once it is made.
type scalar struct {
	Type rows.Type
	// meaning is equal for those that are, however they were written. It is saved with state, so its form is part of the stored format.
	meaning string

	value *rows.Value
	*leaf

	op    string
	args  []*scalar
	build builder
	// terms counts what lies inside it.
	terms      int
	isVolatile bool
	// window is set on the start and the end of one.
	window *window
}

// A leaf is a value that a node gives. It passes through the later nodes that do not group.
type leaf struct {
	// depth is that of its node. The other fields are for that kind of node.
	depth int
	path  []string
	// inner is what the node works it out from, on one side if it is a join.
	inner *scalar
	side  int
	parts []*scalar
	total *total

	// member, if set, gives a field inside it without carrying the rest.
	member func(name string) *scalar
	// isClock is true of PROCTIME().
	isClock, isWindowEnd bool
}

type builder = func(args []plan.Expr) (plan.Expr, error)

func constant(v rows.Value, t rows.Type) *scalar {
	meaning := v.String()
	switch v.Kind() {
	case rows.Null:
		meaning = "NULL"
	case rows.Text:
		meaning = "'" + strings.ReplaceAll(meaning, "'", "''") + "'"
	case rows.Time:
		meaning = "timestamp " + v.Canonical().Text()
	case rows.Bool, rows.Int:
	default:
		meaning = rows.TypeOf(v.Kind()).String() + " " + meaning
	}
	if v.IsNull() && !t.IsJSON() || v.Kind() == rows.Int && !t.Small || v.Kind() == rows.Decimal && t.Precision != literalType(v).Precision {
		meaning = "CAST(" + meaning + " AS " + t.String() + ")"
	}
	return &scalar{Type: t, meaning: brief(meaning), value: &v}
}

var (
	null       = constant(rows.Nil(), rows.Type{})
	yes, no    = constant(rows.OfBool(true), functions.Boolean), constant(rows.OfBool(false), functions.Boolean)
	zero, one  = integer(0), integer(1)
	zeroBigInt = constant(rows.OfInt(0), functions.BigInt)
)

func integer(n int) *scalar    { return constant(rows.OfInt(n), functions.Int) }
func text(text string) *scalar { return constant(rows.OfText(text), functions.Text) }

// ownLeaf has its node's depth in its meaning, since one that passes through may have been written alike.
func ownLeaf(name string, t rows.Type, l leaf) *scalar {
	return &scalar{Type: t, meaning: brief(name + "#" + strconv.Itoa(l.depth)), leaf: &l}
}

// isNull is true only of a NULL that has no type yet.
func (s *scalar) isNull() bool { return s.value != nil && s.value.IsNull() && s.Type.IsJSON() }

func (s *scalar) is(other *scalar) bool { return s.meaning == other.meaning }

// endsWindow is true of a window's end, and of what is worked out from that of one which has closed.
func (s *scalar) endsWindow() bool {
	return s.window != nil && s.is(s.window.end) || s.has(func(l *scalar) bool { return l.isWindowEnd })
}

func (s *scalar) isLeafAt(depth int) bool { return s.leaf != nil && s.depth == depth }

// operand is all that a builder needs to work out a type.
func (s *scalar) operand() plan.Expr {
	var e plan.Expr
	if s.value != nil {
		e = plan.Constant(*s.value)
	}
	e.Type, e.Text, e.Meaning = s.Type, s.meaning, s.meaning
	return e
}

// apply checks an operation's types, and works it out now if its operands are constants.
func apply(at int, op string, build builder, args ...*scalar) *scalar {
	s := operation(at, op, build, args)
	if slices.ContainsFunc(args, func(arg *scalar) bool { return arg.value == nil }) {
		return s
	}
	v, err := lowered{}.compile(s).Eval(rows.Row{})
	check(at, err)
	return constant(v, s.Type)
}

func operation(at int, op string, build builder, args []*scalar) *scalar {
	s := &scalar{op: op, args: args, build: build, meaning: meaningOf(op, args)}
	for _, arg := range args {
		s.terms += 1 + arg.terms
		s.isVolatile = s.isVolatile || arg.isVolatile
	}
	if s.terms > MaxTerms {
		fail(at, "with those of its views, an expression may have at most %d terms", MaxTerms)
	}
	e, err := build(each(args, (*scalar).operand))
	check(at, err)
	s.Type = e.Type
	return s
}

// infix says of each such operator whether its operands can change places.
var infix = map[string]bool{"=": true, "<>": true, "AND": true, "OR": true, "+": true, "*": true, "<": false, "<=": false, "-": false, "/": false, "%": false}

func meaningOf(op string, args []*scalar) string {
	parts := meanings(args)
	commutes, isInfix := infix[op]
	if commutes {
		slices.Sort(parts)
	}
	if isInfix {
		return brief("(" + strings.Join(parts, " "+op+" ") + ")")
	}
	return brief(op + "(" + strings.Join(parts, ", ") + ")")
}

// rewritten replaces the outermost parts for which a function gives something, which must be of the same type.
func (s *scalar) rewritten(replace func(*scalar) *scalar) *scalar {
	if other := replace(s); other != nil {
		return other
	}
	args := each(s.args, func(arg *scalar) *scalar { return arg.rewritten(replace) })
	if slices.Equal(args, s.args) {
		return s
	}
	return operation(0, s.op, s.build, args)
}

// has says whether any leaf in it passes a test.
func (s *scalar) has(test func(*scalar) bool) bool {
	if s.leaf != nil {
		return test(s)
	}
	return slices.ContainsFunc(s.args, func(arg *scalar) bool { return arg.has(test) })
}

func leavesOf(scalars ...*scalar) []*scalar {
	var leaves []*scalar
	for _, s := range scalars {
		s.has(func(l *scalar) bool { leaves = append(leaves, l); return false })
	}
	return canonical(leaves)
}

// canonical puts them in the order of their meanings, each once, so that the order of a query's text is not saved.
func canonical(scalars []*scalar) []*scalar {
	return slices.CompactFunc(slices.SortedFunc(slices.Values(scalars), func(a, b *scalar) int { return strings.Compare(a.meaning, b.meaning) }), (*scalar).is)
}

// conjuncts gives the conditions that must all hold.
func (s *scalar) conjuncts() (all []*scalar) {
	if s.op != "AND" {
		return where([]*scalar{s}, func(s *scalar) bool { return !s.is(yes) })
	}
	for _, arg := range s.args {
		all = append(all, arg.conjuncts()...)
	}
	return all
}

func each[T, R any](items []T, convert func(T) R) []R {
	results := make([]R, len(items))
	for i, item := range items {
		results[i] = convert(item)
	}
	return results
}

func where[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

func meanings(scalars []*scalar) []string {
	return each(scalars, func(s *scalar) string { return s.meaning })
}

func listed(scalars []*scalar) string { return strings.Join(meanings(scalars), ", ") }

// brief ends a long meaning in its hash, since views can double one at each step.
func brief(meaning string) string {
	const most = 1000
	if len(meaning) <= most {
		return meaning
	}
	sum := sha256.Sum256([]byte(meaning))
	return fmt.Sprintf("%s%x", shortened(meaning, most/4), sum[:12])
}

func shortened(text string, most int) string {
	if letters := []rune(text); len(letters) > most {
		return string(letters[:most]) + "…"
	}
	return text
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

var plainName = regexp.MustCompile(`^[\pL_$][\pL\pN_$]*$`)

func quoted(name string) string {
	if plainName.MatchString(name) {
		return name
	}
	return "`" + strings.ReplaceAll(name, "`", "``") + "`"
}
