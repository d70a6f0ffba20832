package plan

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/rows"
)

type operation func(a, b rows.Value) (rows.Value, error)

// Apply gives a function the values of two expressions.
func Apply(t rows.Type, a, b Expr, apply func(a, b rows.Value) (rows.Value, error)) Expr {
	left, right := a.Eval, b.Eval
	if b.constant != nil {
		y := *b.constant
		if a.slot != nil {
			slot := *a.slot
			return Expr{Type: t, Eval: func(r rows.Row) (rows.Value, error) { return apply(r.Values[slot], y) }}
		}
		return Expr{Type: t, Eval: func(r rows.Row) (rows.Value, error) {
			x, err := left(r)
			if err != nil {
				return x, err
			}
			return apply(x, y)
		}}
	}
	return Expr{Type: t, Eval: func(r rows.Row) (rows.Value, error) {
		x, err := left(r)
		if err != nil {
			return x, err
		}
		y, err := right(r)
		if err != nil {
			return y, err
		}
		return apply(x, y)
	}}
}

var operations = map[string]operation{
	"+":  arithmetic("+", rows.Add, addOthers),
	"-":  arithmetic("-", rows.Subtract, subtractOthers),
	"*":  arithmetic("*", rows.Multiply, multiplyOthers),
	"/":  arithmetic("/", rows.Divide, nil),
	"%":  arithmetic("%", rows.Remainder, nil),
	"**": arithmetic("**", power, nil),
	"<":  ordering(func(order int) bool { return order < 0 }),
	"<=": ordering(func(order int) bool { return order <= 0 }),
	">":  ordering(func(order int) bool { return order > 0 }),
	">=": ordering(func(order int) bool { return order >= 0 }),
	"==": func(a, b rows.Value) (rows.Value, error) { return rows.OfBool(rows.Equal(a, b)), nil },
	"!=": func(a, b rows.Value) (rows.Value, error) { return rows.OfBool(!rows.Equal(a, b)), nil },
	"in": contains,

	"contains":   textTest("contains", strings.Contains),
	"startsWith": textTest("startsWith", strings.HasPrefix),
	"endsWith":   textTest("endsWith", strings.HasSuffix),
	"matches":    matches,
}

// examples has a value of each kind. An operation gives the same kind for all values of two kinds, or
// refuses them all, so its result for these is its type.
var examples = [...]rows.Value{
	rows.Bool: rows.OfBool(true), rows.Int: rows.OfInt(1), rows.Decimal: rows.OfDecimal(1, 0), rows.Float: rows.OfFloat(1),
	rows.Text: rows.OfText("a"), rows.Bytes: rows.OfBytes("a"), rows.Date: rows.OfDate(time.Time{}), rows.Time: rows.OfTime(time.Time{}),
	rows.Duration: rows.OfDuration(1), rows.List: rows.OfList(nil), rows.Object: rows.OfObject(nil),
}

// Binary applies an operator that takes both of its operands.
func (p *Plan) Binary(sign string, a, b Expr) (Expr, error) {
	apply := operations[sign]
	result, err := apply(examples[a.Type.Kind], examples[b.Type.Kind])
	switch {
	case err != nil:
		return Expr{}, typeMismatch("cannot apply "+sign+" to", a, b)
	case sign == "matches" && b.constant != nil && !b.isNull():
		_, err = regexps.get(b.constant.Text())
	case sign == "==" || sign == "!=":
		err = p.mayEqual(a, b)
	case sign == "in" && b.Type.Kind == rows.List:
		err = p.mayEqual(a, Expr{Type: b.Type.ItemType()})
	case sign == "**":
		result = rows.Value{}
	}
	if err != nil {
		return Expr{}, err
	}
	return folded(Apply(rows.TypeOf(result.Kind()), a, b, apply), a, b)
}

// mayEqual holds only a job with declared columns to this, since any other may compare what it likes.
func (p *Plan) mayEqual(a, b Expr) error {
	_, compares := rows.Compare(examples[a.Type.Kind], examples[b.Type.Kind])
	if p.Typed && !compares && a.Type.Kind != b.Type.Kind && !a.Type.IsJSON() && !b.Type.IsJSON() {
		return typeMismatch("nothing is equal between", a, b)
	}
	return nil
}

// folded works an expression out now if its operands are constants.
func folded(e Expr, operands ...Expr) (Expr, error) {
	if slices.ContainsFunc(operands, func(operand Expr) bool { return operand.constant == nil }) {
		return e, nil
	}
	v, err := e.Eval(rows.Row{})
	return Constant(v), err
}

const convertOne = "; convert one with string(), int(), decimal() or time(), or declare its type under columns"

func typeMismatch(what string, a, b Expr) error {
	name := func(e Expr) string { return strings.Replace(e.describe(), "of type", "a value of type", 1) }
	if (a.Type.Kind == rows.Text) != (b.Type.Kind == rows.Text) {
		return fmt.Errorf("%s %s and %s; convert one with string(), int(), decimal() or time()", what, name(a), name(b))
	}
	return fmt.Errorf("%s %s and %s", what, name(a), name(b))
}

func mismatch(what string, a, b rows.Value) error {
	hint := ""
	if (a.Kind() == rows.Text) != (b.Kind() == rows.Text) {
		hint = convertOne
	}
	return fmt.Errorf("%s %s and %s%s", what, a.Describe(), b.Describe(), hint)
}

var errOperands = errors.New("wrong operands")

// arithmetic leaves texts, times and durations to others.
func arithmetic(sign string, numbers, others operation) operation {
	return func(a, b rows.Value) (v rows.Value, err error) {
		switch {
		case a.IsNumber() && b.IsNumber():
			return numbers(a, b)
		case a.IsNull() || b.IsNull():
			return v, nil
		case others != nil:
			if v, err = others(a, b); !errors.Is(err, errOperands) {
				return v, err
			}
		}
		return v, mismatch("cannot apply "+sign+" to", a, b)
	}
}

func addOthers(a, b rows.Value) (rows.Value, error) {
	switch x, y := a.Kind(), b.Kind(); {
	case x == rows.Text && y == rows.Text && len(a.Text())+len(b.Text()) > maxText:
		return a, errTooLarge
	case x == rows.Text && y == rows.Text:
		return rows.OfText(a.Text() + b.Text()), nil
	case Times.Has(x) && y == rows.Duration:
		return rows.OfTime(a.Time().Add(b.Duration())), nil
	case x == rows.Duration && Times.Has(y):
		return addOthers(b, a)
	case x == rows.Duration && y == rows.Duration:
		return asDuration(rows.Add(nanoseconds(a), nanoseconds(b)))
	}
	return a, errOperands
}

func subtractOthers(a, b rows.Value) (rows.Value, error) {
	switch x, y := a.Kind(), b.Kind(); {
	case Times.Has(x) && Times.Has(y):
		return rows.OfDuration(a.Time().Sub(b.Time())), nil
	case y == rows.Duration && (Times.Has(x) || x == rows.Duration):
		return addOthers(a, rows.OfDuration(-b.Duration()))
	}
	return a, errOperands
}

func multiplyOthers(a, b rows.Value) (rows.Value, error) {
	if b.Kind() == rows.Duration {
		a, b = b, a
	}
	if a.Kind() != rows.Duration || !b.IsNumber() {
		return a, errOperands
	}
	return asDuration(rows.Multiply(nanoseconds(a), b))
}

func nanoseconds(d rows.Value) rows.Value { return rows.OfInt(int64(d.Duration())).AsDecimal() }

func asDuration(nanoseconds rows.Value, err error) (rows.Value, error) {
	rounded, roundingErr := nanoseconds.Round(0, rows.HalfUp)
	n, fits := rounded.AsInt()
	if !fits {
		err = errors.New("the duration is longer than 292 years")
	}
	return rows.OfDuration(time.Duration(n)), cmp.Or(err, roundingErr)
}

// power is exact for a whole exponent, as long as the result is no longer than a database's decimals.
func power(a, b rows.Value) (rows.Value, error) {
	const maxLength = 38
	if n, whole := b.AsInt(); whole && a.Kind() != rows.Float && b.Kind() != rows.Float && n > -128 && n < 128 {
		result, err := rows.OfDecimal(1, 0), error(nil)
		for i := max(n, -n); i > 0 && err == nil; i-- {
			result, err = rows.Multiply(result, a)
		}
		if err == nil && len(result.String()) <= maxLength {
			if n < 0 {
				return rows.Divide(rows.OfInt(1), result)
			}
			return result, nil
		}
	}
	x, _ := a.AsFloat()
	y, _ := b.AsFloat()
	return rows.Finite(math.Pow(x, y))
}

func ordering(holds func(order int) bool) operation {
	return func(a, b rows.Value) (rows.Value, error) {
		if order, ok := rows.Compare(a, b); ok {
			return rows.OfBool(holds(order)), nil
		} else if a.IsNull() || b.IsNull() {
			return rows.OfBool(false), nil
		}
		return a, mismatch("cannot compare", a, b)
	}
}

func contains(item, in rows.Value) (rows.Value, error) {
	switch in.Kind() {
	case rows.Null, rows.List:
		return rows.OfBool(slices.ContainsFunc(in.Items(), func(other rows.Value) bool { return rows.Equal(item, other) })), nil
	case rows.Object:
		return rows.OfBool(!item.IsNull() && slices.ContainsFunc(in.Fields(), func(f rows.Field) bool { return f.Name == item.String() })), nil
	}
	return in, errors.New("in needs a list or an object; for text, write a contains b")
}

func textTest(sign string, holds func(a, b string) bool) operation {
	return func(a, b rows.Value) (rows.Value, error) {
		switch {
		case a.IsNull() || b.IsNull():
			return rows.OfBool(false), nil
		case a.Kind() != rows.Text || b.Kind() != rows.Text:
			return a, mismatch("cannot apply "+sign+" to", a, b)
		}
		return rows.OfBool(holds(a.Text(), b.Text())), nil
	}
}

var areTexts = textTest("matches", func(_, _ string) bool { return true })

func matches(a, b rows.Value) (rows.Value, error) {
	if both, err := areTexts(a, b); !both.Bool() || err != nil {
		return both, err
	}
	pattern, err := regexps.get(b.Text())
	return rows.OfBool(err == nil && pattern.MatchString(a.Text())), err
}
