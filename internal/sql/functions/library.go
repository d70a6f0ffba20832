// Package functions is what SQL's operators and functions do to values, with the types that Flink gives their results.
// Where Flink would give a wrong value, such as an integer that wraps, they fail.
package functions

import (
	"cmp"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/rows"
)

// A Section is the functions under one heading of the reference.
type Section struct {
	Title     string
	Functions []plan.Function
}

// Sections declares them all. The zone, which may be nil, is where times are read and shown.
func Sections(zone *time.Location) []Section {
	return []Section{
		{"Text", slices.Concat(textFunctions, patternFunctions, digestFunctions)}, {"Numbers", numberFunctions}, {"Times", calendar{cmp.Or(zone, time.UTC)}.functions()},
		{"JSON", jsonFunctions}, {"Arrays and maps", collectionFunctions},
	}
}

// Library has them by name, with those of a custom binary.
func Library(zone *time.Location, custom []plan.Function) map[string]plan.Function {
	all := map[string]plan.Function{}
	for _, section := range append(Sections(zone), Section{Functions: custom}) {
		for _, f := range section.Functions {
			all[f.Name()] = f
		}
	}
	return all
}

type (
	typing = func(operands []plan.Expr) rows.Type
	body   = func(a plan.Args) (rows.Value, error)
)

func declare(usage string, result typing, doc string, call body) plan.Function {
	return plan.Function{Usage: usage, Doc: doc, Result: result, Call: call}
}

// The types that are often needed.
var (
	Boolean   = rows.TypeOf(rows.Bool)
	Int       = rows.Type{Kind: rows.Int, Small: true}
	BigInt    = rows.TypeOf(rows.Int)
	Double    = rows.TypeOf(rows.Float)
	Text      = rows.TypeOf(rows.Text)
	Date      = rows.TypeOf(rows.Date)
	Timestamp = rows.TypeOf(rows.Time)
)

func gives(t rows.Type) typing { return func([]plan.Expr) rows.Type { return t } }

func likeFirst(operands []plan.Expr) rows.Type { return operands[0].Type }

var null = rows.Nil()

// integer gives an argument that has been checked, or a fallback for one that was left out. It is cut to 32 bits, so that sums of them cannot overflow.
func integer(v rows.Value, fallback int) int {
	n, isGiven := v.AsInt()
	if !isGiven {
		return fallback
	}
	return int(min(max(n, -1<<30), 1<<30))
}

func textOr(v rows.Value, fallback string) string {
	if v.IsNull() {
		return fallback
	}
	return v.Text()
}

// strict gives null if either operand is.
func strict(t rows.Type, a, b plan.Expr, apply func(a, b rows.Value) (rows.Value, error)) plan.Expr {
	return plan.Apply(t, a, b, func(x, y rows.Value) (rows.Value, error) {
		if x.IsNull() || y.IsNull() {
			return null, nil
		}
		return apply(x, y)
	})
}

// Unary gives a function the value of an expression, even if that is null.
func Unary(t rows.Type, a plan.Expr, apply func(rows.Value) (rows.Value, error)) plan.Expr {
	return plan.Apply(t, a, plan.Constant(null), func(v, _ rows.Value) (rows.Value, error) { return apply(v) })
}
