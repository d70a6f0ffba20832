package plan

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/sluice/sluice/internal/rows"
)

var numberFunctions = []function{
	{"int(decimal)", givesInt, toInt},
	{"float(decimal)", gives(rows.Float), toFloat},
	{"decimal(decimal)", gives(rows.Decimal), func(a Args) (rows.Value, error) { return exactly(a[0]) }},
	{"scaled(decimal, places)", givesInt, scaled},
	{"div(integer, integer)", givesInt, divide},
	{"abs(number)", sameKind, absolute},
	{"round(number, places?)", sameKind, rounding(rows.HalfUp)},
	{"floor(number, places?)", sameKind, rounding(rows.Floor)},
	{"ceil(number, places?)", sameKind, rounding(rows.Ceiling)},
	{"log2(number)", gives(rows.Float), func(a Args) (rows.Value, error) {
		f, _ := a[0].AsFloat()
		return rows.Finite(math.Log2(f))
	}},
	{"max(value...)", givesJSON, extremeOf(1)},
	{"min(value...)", givesJSON, extremeOf(-1)},
	{"mean(numbers...)", givesJSON, func(a Args) (rows.Value, error) { return meanOf(flattened(nil, a[0])) }},
	{"median(numbers...)", givesJSON, median},
	{"bitnot(integer)", givesInt, bitwise(func(x, _ int) int { return ^x })},
	{"bitand(integer, integer)", givesInt, bitwise(func(x, y int) int { return x & y })},
	{"bitor(integer, integer)", givesInt, bitwise(func(x, y int) int { return x | y })},
	{"bitxor(integer, integer)", givesInt, bitwise(func(x, y int) int { return x ^ y })},
	{"bitnand(integer, integer)", givesInt, bitwise(func(x, y int) int { return x &^ y })},
	{"bitshl(integer, integer)", givesInt, shifting(func(x, y int) int { return x << y })},
	{"bitshr(integer, integer)", givesInt, shifting(func(x, y int) int { return x >> y })},
	{"bitushr(integer, integer)", givesInt, shifting(func(x, y int) int { return int(uint(x) >> y) })},
}

// exactly reads a number, or text that is one.
func exactly(v rows.Value) (rows.Value, error) {
	if v.IsNumber() {
		return v.AsDecimal(), nil
	} else if n, ok := rows.ParseNumber(v.Text()); ok {
		return n.AsDecimal(), nil
	}
	return v, fmt.Errorf("%s is not a number", v.Describe())
}

func fitted(whole rows.Value, err error) (rows.Value, error) {
	n, fits := whole.AsInt()
	if err == nil && !fits {
		err = errors.New("the result does not fit in 64 bits")
	}
	return rows.OfInt(n), err
}

// toInt cuts off a number's fraction, but refuses text that has one, which is most likely money.
func toInt(a Args) (rows.Value, error) {
	n, err := exactly(a[0])
	if err != nil {
		return n, err
	}
	whole, err := n.Round(0, rows.TowardZero)
	if err == nil && a[0].Kind() == rows.Text && !rows.Equal(n, whole) {
		err = fmt.Errorf("%s is not a whole number; use decimal(), or scaled() to keep it exact", a[0].Describe())
	}
	return fitted(whole, err)
}

func toFloat(a Args) (rows.Value, error) {
	n, err := a[0], error(nil)
	if !n.IsNumber() {
		n, err = exactly(n)
	}
	if err != nil {
		return n, err
	}
	f, _ := n.AsFloat()
	return rows.Finite(f)
}

func scaled(a Args) (rows.Value, error) {
	const maxPlaces = 18
	places := a.integer(1, 0)
	if places < 0 || places > maxPlaces {
		return a[0], fmt.Errorf("the places of scaled() must be 0 to %d", maxPlaces)
	}
	n, err := exactly(a[0])
	if err == nil {
		n, err = n.Round(places, rows.Exactly)
	}
	if errors.Is(err, rows.ErrInexact) {
		return n, fmt.Errorf("%s has more than %d decimal places", a[0].Describe(), places)
	} else if err != nil {
		return n, err
	}
	return fitted(rows.Multiply(n, rows.OfInt(int64(math.Pow10(places)))))
}

func divide(a Args) (rows.Value, error) {
	x, y := a.integer(0, 0), a.integer(1, 0)
	switch y {
	case 0:
		return a[0], rows.ErrByZero
	case -1:
		return rows.Subtract(rows.OfInt(0), rows.OfInt(x))
	}
	return rows.OfInt(x / y), nil
}

func absolute(a Args) (rows.Value, error) {
	if a[0].Sign() < 0 {
		return rows.Subtract(rows.OfInt(0), a[0])
	}
	return a[0], nil
}

func rounding(how rows.Rounding) func(Args) (rows.Value, error) {
	return func(a Args) (rows.Value, error) {
		places := a.integer(1, 0)
		switch {
		case places < 0 || places > rows.MaxDigits:
			return a[0], fmt.Errorf("the places must be 0 to %d", rows.MaxDigits)
		case a[0].Kind() == rows.Int:
			return a[0], nil
		}
		rounded, err := a[0].Round(places, how)
		if a[0].Kind() == rows.Float && err == nil {
			return toFloat(Args{rounded})
		}
		return rounded, err
	}
}

func extremeOf(sign int) func(Args) (rows.Value, error) {
	return func(a Args) (best rows.Value, _ error) {
		for _, v := range flattened(nil, a[0]) {
			if order, ok := rows.Compare(v, best); !ok && !v.IsNull() && !best.IsNull() {
				return v, mismatch("cannot compare", best, v)
			} else if best.IsNull() || ok && order == sign {
				best = v
			}
		}
		return best, nil
	}
}

func sumOf(items []rows.Value) (total rows.Value, err error) {
	add := operations["+"]
	total = rows.OfInt(0)
	for i := 0; i < len(items) && err == nil; i++ {
		if !items[i].IsNull() {
			total, err = add(total, items[i])
		}
	}
	return total, err
}

func meanOf(items []rows.Value) (rows.Value, error) {
	items = slices.DeleteFunc(items, rows.Value.IsNull)
	total, err := sumOf(append([]rows.Value{rows.OfDecimal(0, 0)}, items...))
	if err != nil || len(items) == 0 {
		return total, err
	}
	return rows.Divide(total, rows.OfInt(len(items)))
}

func median(a Args) (rows.Value, error) {
	items := slices.DeleteFunc(flattened(nil, a[0]), rows.Value.IsNull)
	sorted, err := sortedBy(items, items, rows.Value{})
	if err != nil {
		return sorted, err
	}
	return meanOf(sorted.Items()[max(len(items)-1, 0)/2 : min(len(items)/2+1, len(items))])
}

func bitwise(apply func(x, y int) int) func(Args) (rows.Value, error) {
	return func(a Args) (rows.Value, error) { return rows.OfInt(apply(a.integer(0, 0), a.integer(1, 0))), nil }
}

func shifting(apply func(x, y int) int) func(Args) (rows.Value, error) {
	return func(a Args) (rows.Value, error) {
		if a[1].Sign() < 0 {
			return a[1], errors.New("a shift cannot be negative")
		}
		return bitwise(apply)(a)
	}
}
