package functions

import (
	"slices"

	"github.com/sluice/sluice/internal/rows"
)

// MaxPrecision is that of a decimal that an expression makes.
const MaxPrecision = 38

// Decimal gives up places if there are too many digits, but keeps six of them.
func Decimal(precision, scale int) rows.Type {
	if precision > MaxPrecision {
		precision, scale = MaxPrecision, max(MaxPrecision-(precision-scale), min(scale, 6))
	}
	return rows.Type{Kind: rows.Decimal, Precision: precision, Scale: scale}
}

// digitsOf gives those of an exact number before and after the point. They are not known of a plain decimal.
func digitsOf(t rows.Type) (whole, scale int, isKnown bool) {
	switch {
	case t.Small:
		return 10, 0, true
	case t.Kind == rows.Int:
		return 19, 0, true
	}
	return t.Precision - t.Scale, t.Scale, t.Precision > 0
}

// numeric gives the type of a result from two numbers. Exact is asked if one is a decimal, and the digits of both are known.
func numeric(a, b rows.Type, exact func(whole1, scale1, whole2, scale2 int) rows.Type) rows.Type {
	whole1, scale1, isKnown1 := digitsOf(a)
	whole2, scale2, isKnown2 := digitsOf(b)
	switch {
	case a.IsJSON() || b.IsJSON():
		return rows.Type{}
	case a.Kind == rows.Int && b.Kind == rows.Int:
		return rows.Type{Kind: rows.Int, Small: a.Small && b.Small}
	case a.Kind == rows.Float || b.Kind == rows.Float:
		return Double
	case !isKnown1 || !isKnown2:
		return rows.TypeOf(rows.Decimal)
	}
	return exact(whole1, scale1, whole2, scale2)
}

func isNumber(t rows.Type) bool { return t.Kind >= rows.Int && t.Kind <= rows.Float }

func isTime(t rows.Type) bool { return t.Kind == rows.Date || t.Kind == rows.Time }

// Plain leaves out how a time is written in a message, which no longer matters once it has been read.
func Plain(t rows.Type) rows.Type {
	t.Unit, t.Pattern = "", ""
	if t.Item != nil {
		t.Item = new(Plain(*t.Item))
	}
	t.Columns = slices.Clone(t.Columns)
	for i := range t.Columns {
		t.Columns[i].Type = Plain(t.Columns[i].Type)
	}
	return t
}

// Common gives the type that holds the values of two, if there is one.
func Common(a, b rows.Type) (_ rows.Type, exists bool) {
	switch {
	case a.String() == b.String():
		return a, true
	case a.IsJSON() || b.IsJSON():
		return rows.Type{}, true
	case isNumber(a) && isNumber(b):
		return numeric(a, b, func(whole1, scale1, whole2, scale2 int) rows.Type {
			whole, scale := max(whole1, whole2), max(scale1, scale2)
			if whole+scale > MaxPrecision {
				return rows.TypeOf(rows.Decimal) // Any fixed one would round.
			}
			return Decimal(whole+scale, scale)
		}), true
	case isTime(a) && isTime(b):
		return Timestamp, true
	case a.Kind == rows.List && b.Kind == rows.List:
		item, exists := Common(a.ItemType(), b.ItemType())
		return rows.ArrayOf(item), exists
	}
	return rows.TypeOf(a.Kind), a.Kind == b.Kind
}
