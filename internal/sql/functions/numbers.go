package functions

import (
	"math"

	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/rows"
)

var numberFunctions = []plan.Function{
	declare("ABS(number)", likeFirst, "Without its sign", func(a plan.Args) (rows.Value, error) { return rows.Multiply(a[0], rows.OfInt(a[0].Sign())) }),
	declare("SIGN(number)", likeFirst, "-1, 0 or 1", func(a plan.Args) (rows.Value, error) {
		return like(a[0], rows.OfDecimal(int64(a[0].Sign()), 0), a[0].Scale())
	}),
	declare("FLOOR(number)", withNoPlaces, "Rounded down", rounding(rows.Floor)),
	declare("CEIL(number)", withNoPlaces, "Rounded up. CEILING is the same", rounding(rows.Ceiling)),
	declare("ROUND(number, integer?)", roundedType, "To so many places, with a half away from zero. A negative number of them gives tens or hundreds", rounding(rows.HalfUp)),
	declare("TRUNCATE(number, integer?)", roundedType, "Cut to so many places", rounding(rows.TowardZero)),
	declare("POWER(number, number)", gives(Double), "The first to the power of the second", onDoubles(math.Pow)),
	declare("SQRT(number)", gives(Double), "The square root", onDouble(math.Sqrt)),
	declare("EXP(number)", gives(Double), "e to its power", onDouble(math.Exp)),
	declare("LN(number)", gives(Double), "The natural logarithm", onDouble(math.Log)),
	declare("LOG10(number)", gives(Double), "The logarithm to base 10", onDouble(math.Log10)),
	declare("LOG2(number)", gives(Double), "The logarithm to base 2", onDouble(math.Log2)),
	declare("LOG(number, number?)", gives(Double), "LN, or with two numbers the logarithm of the second to the first as its base", func(a plan.Args) (rows.Value, error) {
		if a[1].IsNull() {
			return onDouble(math.Log)(a)
		}
		return onDoubles(func(base, x float64) float64 { return math.Log(x) / math.Log(base) })(a)
	}),
	declare("SIN(number)", gives(Double), "Of an angle in radians", onDouble(math.Sin)),
	declare("COS(number)", gives(Double), "Likewise", onDouble(math.Cos)),
	declare("TAN(number)", gives(Double), "Likewise", onDouble(math.Tan)),
	declare("ASIN(number)", gives(Double), "The inverse of SIN", onDouble(math.Asin)),
	declare("ACOS(number)", gives(Double), "The inverse of COS", onDouble(math.Acos)),
	declare("ATAN(number)", gives(Double), "The inverse of TAN", onDouble(math.Atan)),
	declare("ATAN2(number, number)", gives(Double), "The angle of the point with this y and x", onDoubles(math.Atan2)),
	declare("RADIANS(number)", gives(Double), "From degrees", onDouble(func(x float64) float64 { return x * (math.Pi / 180) })),
	declare("DEGREES(number)", gives(Double), "From radians", onDouble(func(x float64) float64 { return x * (180 / math.Pi) })),
	declare("PI()", gives(Double), "3.14159…", func(plan.Args) (rows.Value, error) { return rows.OfFloat(math.Pi), nil }),
}

func onDouble(apply func(float64) float64) body {
	return onDoubles(func(x, _ float64) float64 { return apply(x) })
}

func onDoubles(apply func(x, y float64) float64) body {
	return func(a plan.Args) (rows.Value, error) {
		x, _ := a[0].AsFloat()
		y, _ := a[1].AsFloat()
		return rows.Finite(apply(x, y))
	}
}

func withNoPlaces(operands []plan.Expr) rows.Type {
	t := operands[0].Type
	t.Scale = 0
	return t
}

func roundedType(operands []plan.Expr) rows.Type {
	t, places := operands[0].Type, 0
	if len(operands) > 1 {
		v, isConstant := operands[1].Value()
		if places = integer(v, 0); !isConstant {
			return rows.Type{Kind: t.Kind, Small: t.Small}
		}
	}
	if t.Precision == 0 || places >= t.Scale {
		return t
	}
	return Decimal(min(t.Precision-t.Scale+max(places, 0)+1, MaxPrecision), max(places, 0))
}

func rounding(how rows.Rounding) body {
	return func(a plan.Args) (rows.Value, error) {
		n, places := a[0].AsDecimal(), integer(a[1], 0)
		if places >= n.Scale() {
			return a[0], nil
		}
		v, err := roundedTo(n, max(places, -MaxPrecision), how)
		if err != nil {
			return v, err
		}
		return like(a[0], v, max(places, 0))
	}
}

func roundedTo(n rows.Value, places int, how rows.Rounding) (_ rows.Value, err error) {
	if places >= 0 {
		return n.Round(places, how)
	}
	down, _ := rows.ParseNumber("1e" + rows.OfInt(places).String())
	up, _ := rows.ParseNumber("1e" + rows.OfInt(-places).String())
	if n, err = rows.Multiply(n, down); err == nil {
		n, err = n.Round(0, how)
	}
	if err != nil {
		return n, err
	}
	return rows.Multiply(n, up)
}

// like gives an exact result the kind of the argument that it was made of.
func like(argument, result rows.Value, places int) (rows.Value, error) {
	if argument.Kind() == rows.Decimal {
		return result.Round(places, rows.Exactly)
	}
	return Target{Type: rows.TypeOf(argument.Kind())}.number(result)
}
