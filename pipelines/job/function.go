package job

import (
	"strings"
	"time"

	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/rows"
)

// A Scalar is a type that a function can take or give.
type Scalar interface {
	string | int64 | float64 | bool | time.Time
}

// Function declares one that queries may call by its name in any case, and steps by its name in capitals.
// It is not called for a null argument, and gives null then. Its error makes the record a bad one.
// It must give the same result for the same argument, and be safe for concurrent use.
func Function[A, R Scalar](name, doc string, call func(A) (R, error)) Component {
	a := kindOf[A]()
	return function(name, doc, func(args plan.Args) (R, error) { return call(a.read(args[0])) }, a.word)
}

// Function2 is [Function] for two arguments.
func Function2[A, B, R Scalar](name, doc string, call func(A, B) (R, error)) Component {
	a, b := kindOf[A](), kindOf[B]()
	return function(name, doc, func(args plan.Args) (R, error) { return call(a.read(args[0]), b.read(args[1])) }, a.word, b.word)
}

// Function3 is [Function] for three.
func Function3[A, B, C, R Scalar](name, doc string, call func(A, B, C) (R, error)) Component {
	a, b, c := kindOf[A](), kindOf[B](), kindOf[C]()
	return function(name, doc, func(args plan.Args) (R, error) { return call(a.read(args[0]), b.read(args[1]), c.read(args[2])) }, a.word, b.word, c.word)
}

func function[R Scalar](name, doc string, call func(plan.Args) (R, error), words ...string) Component {
	result := kindOf[R]()
	return Component(build.Function(plan.Function{
		Usage: strings.ToUpper(name) + "(" + strings.Join(words, ", ") + ")", Doc: doc,
		Result: func([]plan.Expr) rows.Type { return rows.TypeOf(result.kind) },
		Call: func(args plan.Args) (rows.Value, error) {
			r, err := call(args)
			if err != nil {
				return rows.Nil(), err
			}
			return result.write(r)
		},
	}))
}

// A scalarKind has the word for a parameter, by which the plan checks an argument before it is read.
type scalarKind[T Scalar] struct {
	word  string
	kind  rows.Kind
	read  func(rows.Value) T
	write func(T) (rows.Value, error)
}

func kindOf[T Scalar]() (found scalarKind[T]) {
	for _, k := range scalarKinds {
		if own, isOwn := k.(scalarKind[T]); isOwn {
			found = own
		}
	}
	return found
}

func (scalarKind[T]) isScalarKind() {}

var scalarKinds = []interface{ isScalarKind() }{
	scalarKind[string]{"text", rows.Text, rows.Value.Text, always(rows.OfText)},
	scalarKind[int64]{"integer", rows.Int, func(v rows.Value) int64 { n, _ := v.AsInt(); return n }, always(rows.OfInt[int64])},
	scalarKind[float64]{"number", rows.Float, func(v rows.Value) float64 { f, _ := v.AsFloat(); return f }, rows.Finite},
	scalarKind[bool]{"boolean", rows.Bool, rows.Value.Bool, always(rows.OfBool)},
	scalarKind[time.Time]{"time", rows.Time, rows.Value.Time, always(rows.OfTime)},
}

func always[T Scalar](write func(T) rows.Value) func(T) (rows.Value, error) {
	return func(value T) (rows.Value, error) { return write(value), nil }
}
