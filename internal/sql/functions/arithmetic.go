package functions

import (
	"errors"
	"fmt"
	"math"
	"math/big"

	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/rows"
)

type operator struct {
	exact func(whole1, scale1, whole2, scale2 int) rows.Type
	apply func(a, b rows.Value) (rows.Value, error)
}

func sumType(whole1, scale1, whole2, scale2 int) rows.Type {
	return Decimal(max(whole1, whole2)+max(scale1, scale2)+1, max(scale1, scale2))
}

var operators = map[string]operator{
	"+": {sumType, rows.Add},
	"-": {sumType, rows.Subtract},
	"*": {func(whole1, scale1, whole2, scale2 int) rows.Type {
		return Decimal(whole1+scale1+whole2+scale2+1, scale1+scale2)
	}, rows.Multiply},
	"/": {func(whole1, scale1, whole2, scale2 int) rows.Type {
		scale := max(6, scale1+whole2+scale2+1)
		return Decimal(whole1+scale2+scale, scale)
	}, rows.Divide},
	"%": {func(whole1, scale1, whole2, scale2 int) rows.Type {
		return Decimal(max(min(whole1, whole2)+max(scale1, scale2), 1), max(scale1, scale2))
	}, rows.Remainder},
}

// Arithmetic applies +, -, *, / or % to numbers, and to times and intervals what applies to those.
func Arithmetic(p *plan.Plan, sign string, a, b plan.Expr) (plan.Expr, error) {
	if a.Type.Kind == rows.Duration || b.Type.Kind == rows.Duration {
		return p.Binary(sign, a, b)
	}
	if !plan.Numbers.Admits(a.Type) || !plan.Numbers.Admits(b.Type) {
		advice := "convert with CAST"
		if isTime(a.Type) {
			advice = "use an INTERVAL, or TIMESTAMPDIFF"
		} else if sign == "+" {
			advice = "join texts with ||, or convert with CAST"
		}
		return a, fmt.Errorf("cannot apply %s to %s and %s; %s", sign, a.Type, b.Type, advice)
	}
	t := numeric(a.Type, b.Type, operators[sign].exact)
	if sign == "/" {
		return Quotient(t, a, b), nil
	} else if sign == "%" && t.Kind == rows.Int {
		t = b.Type
	}
	return onNumbers(t, sign, a, b, operators[sign].apply), nil
}

func onNumbers(t rows.Type, sign string, a, b plan.Expr, apply func(a, b rows.Value) (rows.Value, error)) plan.Expr {
	return strict(t, a, b, func(x, y rows.Value) (rows.Value, error) {
		if !x.IsNumber() || !y.IsNumber() {
			return x, fmt.Errorf("cannot apply %s to %s and %s; convert with CAST", sign, x.Describe(), y.Describe())
		}
		v, err := apply(x, y)
		if err != nil {
			return v, err
		}
		return fitted(v, &t)
	})
}

// Quotient has a type of the caller's choice. That of integers is cut towards zero.
func Quotient(t rows.Type, a, b plan.Expr) plan.Expr {
	return onNumbers(t, "/", a, b, func(x, y rows.Value) (rows.Value, error) {
		switch {
		case y.Sign() == 0:
			return y, rows.ErrByZero
		case t.Kind == rows.Int:
			n, _ := x.AsInt()
			by, _ := y.AsInt()
			if by == -1 {
				return rows.Subtract(rows.OfInt(0), x)
			}
			return rows.OfInt(n / by), nil
		case t.Precision == 0:
			return rows.Divide(x, y)
		}
		n, _ := new(big.Rat).SetString(x.String())
		by, _ := new(big.Rat).SetString(y.String())
		v, _ := rows.ParseNumber(n.Quo(n, by).FloatString(t.Scale))
		return v, nil
	})
}

var errNoInt = errors.New("the result does not fit in an INT; CAST an operand AS BIGINT")

// fitted rounds a decimal to the places of its type, and refuses a number that is too large for it.
func fitted(v rows.Value, t *rows.Type) (rows.Value, error) {
	switch {
	case t.Small:
		if n, _ := v.AsInt(); n < math.MinInt32 || n > math.MaxInt32 {
			return v, errNoInt
		}
	case t.Precision > 0:
		rounded, err := v.Round(t.Scale, rows.HalfUp)
		if err == nil && rounded.Digits() > t.Precision {
			err = fmt.Errorf("%s does not fit in %s", v.Describe(), t)
		}
		return rounded, err
	}
	return v, nil
}

// Checked refuses an INT that a function such as ABS or ROUND has taken out of its range.
func Checked(e plan.Expr) plan.Expr {
	if !e.Type.Small {
		return e
	}
	return Unary(Int, e, func(v rows.Value) (rows.Value, error) { return fitted(v, &Int) })
}

// Negative keeps the type.
func Negative(p *plan.Plan, a plan.Expr) (plan.Expr, error) {
	minusOne := plan.Constant(rows.OfInt(-1))
	if !isNumber(a.Type) {
		return Arithmetic(p, "*", a, minusOne)
	}
	return onNumbers(a.Type, "-", a, minusOne, rows.Multiply), nil
}
