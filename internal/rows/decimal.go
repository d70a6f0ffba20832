package rows

import (
	"bytes"
	"errors"
	"math"
	"math/bits"
	"strconv"
	"strings"
)

// A decimal is narrow if it is an int64 with up to narrowDigits of it after the point, as nearly all money is.
// Any other is held as its JSON text, and computed with as a [bigDecimal].
const narrowDigits = 18

var powersOfTen = func() (powers [narrowDigits + 1]int64) {
	for i := range powers {
		powers[i] = int64(math.Pow10(i))
	}
	return powers
}()

// OfDecimal gives units × 10^-scale, for a scale from 0 to 18.
func OfDecimal(units int64, scale int) Value {
	return Value{kind: Decimal, n: units, aux: int32(scale)}
}

// Scale counts the places of a Decimal after its point.
func (v Value) Scale() int {
	if v.isNarrow() {
		return int(v.aux)
	}
	_, fraction, _ := strings.Cut(v.String(), ".")
	return len(fraction)
}

// isNarrow is for a Decimal or an Int.
func (v Value) isNarrow() bool { return v.ptr == nil }

func (v Value) appendDigits(dst []byte) []byte {
	if !v.isNarrow() {
		return append(dst, v.chars()...)
	}
	var scratch [20]byte
	return appendScaled(dst, strconv.AppendInt(scratch[:0], v.n, 10), int(v.aux))
}

// appendScaled puts a point into an integer.
func appendScaled(dst, integer []byte, scale int) []byte {
	digits, negative := bytes.CutPrefix(integer, []byte("-"))
	if negative {
		dst = append(dst, '-')
	}
	whole := len(digits) - scale
	switch {
	case scale == 0:
		return append(dst, digits...)
	case whole > 0:
		return append(append(append(dst, digits[:whole]...), '.'), digits[whole:]...)
	}
	return append(append(append(dst, "0."...), strings.Repeat("0", -whole)...), digits...)
}

// plainDigits has no exponent, unless that is beyond all arithmetic.
func (v Value) plainDigits() string {
	if !v.isNarrow() && strings.ContainsAny(v.chars(), "eE") {
		if plain, err := addDecimals(v, OfInt(0)); err == nil {
			v = plain
		}
	}
	return string(v.appendDigits(nil))
}

// aligned gives two narrow decimals in the same unit.
func aligned(a, b Value) (x, y int64, scale int, ok bool) {
	if !a.isNarrow() || !b.isNarrow() {
		return 0, 0, 0, false
	}
	most := max(a.aux, b.aux)
	x, xFits := multiply64(a.n, powersOfTen[most-a.aux])
	y, yFits := multiply64(b.n, powersOfTen[most-b.aux])
	return x, y, int(most), xFits && yFits
}

func addDecimals(a, b Value) (Value, error) {
	if x, y, scale, ok := aligned(a, b); ok {
		if sum, fits := add64(x, y); fits {
			return OfDecimal(sum, scale), nil
		}
	}
	return inBig(a, b, bigDecimal.plus)
}

func multiplyDecimals(a, b Value) (Value, error) {
	if a.isNarrow() && b.isNarrow() && a.aux+b.aux <= narrowDigits {
		if product, fits := multiply64(a.n, b.n); fits {
			return OfDecimal(product, int(a.aux+b.aux)), nil
		}
	}
	return inBig(a, b, bigDecimal.times)
}

// quotientScale takes the digits and the scale of each number.
func quotientScale(aDigits, aScale, bDigits, bScale int) int {
	const leastDigits, leastPlaces = 16, 6
	return max(leastDigits-(aDigits-aScale)+(bDigits-bScale), leastPlaces, aScale, bScale)
}

func magnitude(n int64) (size uint64, digits int) {
	size = uint64(max(n, -n))
	digits = 1
	for digits <= narrowDigits && size >= uint64(powersOfTen[digits]) {
		digits++
	}
	return size, digits
}

func divideDecimals(a, b Value) (Value, error) {
	x, xDigits := magnitude(a.n)
	y, yDigits := magnitude(b.n)
	scale := quotientScale(xDigits, int(a.aux), yDigits, int(b.aux))
	shift := scale - int(a.aux-b.aux)
	if !a.isNarrow() || !b.isNarrow() || max(scale, shift) > narrowDigits {
		return inBig(a, b, bigDecimal.over)
	}
	high, low := bits.Mul64(x, uint64(powersOfTen[shift]))
	if high >= y/4 && (high > 0 || low > math.MaxInt64/2) {
		return inBig(a, b, bigDecimal.over)
	}
	quotient, rest := bits.Div64(high, low, y)
	if rest >= y-rest {
		quotient++
	}
	for ; scale > int(max(a.aux-b.aux, 0)) && quotient%10 == 0; scale-- {
		quotient /= 10
	}
	if (a.n < 0) != (b.n < 0) {
		quotient = -quotient
	}
	return OfDecimal(int64(quotient), scale), nil
}

// A Rounding says what becomes of the digits that are cut off.
type Rounding int

// HalfUp rounds a half away from zero. Exactly fails with [ErrInexact] unless they are all zero.
const (
	HalfUp Rounding = iota
	Floor
	Ceiling
	TowardZero
	Exactly
)

// ErrInexact is the error of [Exactly].
var ErrInexact = errors.New("it has more decimal places")

// step says what to add to a quotient that was cut towards zero, from the sign of the rest and whether that is a half or more.
func (r Rounding) step(sign int, half bool) (int, error) {
	switch {
	case sign != 0 && r == Exactly:
		return 0, ErrInexact
	case r == HalfUp && half, r == Floor && sign < 0, r == Ceiling && sign > 0:
		return sign, nil
	}
	return 0, nil
}

// Round gives a number as a Decimal with just so many places, from 0 to [MaxDigits].
func (v Value) Round(places int, r Rounding) (Value, error) {
	v = v.AsDecimal()
	if cut := int(v.aux) - places; v.isNarrow() && cut >= 0 {
		unit := powersOfTen[cut]
		rest := v.n % unit
		step, err := r.step(int(min(max(rest, -1), 1)), 2*max(rest, -rest) >= unit)
		return OfDecimal(v.n/unit+int64(step), places), err
	} else if v.isNarrow() && places <= narrowDigits {
		return addDecimals(v, OfDecimal(0, places))
	}
	d, err := v.big()
	if err == nil {
		d, err = d.rounded(places, r)
	}
	if err != nil {
		return Value{}, err
	}
	return d.value()
}
