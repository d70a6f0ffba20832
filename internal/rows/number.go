package rows

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// The errors of arithmetic.
var (
	ErrOverflow = errors.New("the result does not fit in 64 bits; make one of the numbers a decimal()")
	ErrByZero   = errors.New("division by zero")
)

// number reads text that has the form of a JSON number. The result does not refer to the text.
func number(text string) Value {
	digits := strings.TrimPrefix(text, "-")
	if len(digits) <= narrowDigits {
		var n int64
		scale, i := 0, 0
		for ; i < len(digits) && digits[i] <= '9'; i++ {
			if digits[i] == '.' {
				scale = len(digits) - i - 1
			} else {
				n = n*10 + int64(digits[i]-'0')
			}
		}
		if len(digits) < len(text) {
			n = -n
		}
		if i == len(digits) && scale == 0 {
			return OfInt(n)
		} else if i == len(digits) && (n != 0 || text[0] != '-') {
			return OfDecimal(n, scale)
		}
	} else if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return OfInt(n)
	}
	return ofString(Decimal, strings.Clone(text))
}

var looseNumber = regexp.MustCompile(`^(?:\+|(-))?0*(\d*)(?:\.(\d*))?([eE][+-]?\d+)?$`)

// ParseNumber reads a number as people write one, such as " +.50". It gives an Int or a Decimal.
func ParseNumber(text string) (Value, bool) {
	text = strings.TrimSpace(text)
	if text == "" || strings.TrimLeft(text, "+-.0123456789eE") != "" { // This spares most other text the regular expression.
		return Value{}, false
	}
	if s := (scanner{text: text}); s.number(0) == len(text) {
		return number(text), true
	}
	parts := looseNumber.FindStringSubmatch(text)
	if parts == nil || !strings.ContainsAny(strings.TrimSuffix(text, parts[4]), "0123456789") {
		return Value{}, false
	}
	plain := parts[1] + max(parts[2], "0")
	if parts[3] != "" {
		plain += "." + parts[3]
	}
	return number(plain + parts[4]), true
}

// AsInt takes any number that is whole and fits. A float must be small enough to be sure of that.
func (v Value) AsInt() (int64, bool) {
	switch v.kind {
	case Int:
		return v.n, true
	case Float:
		f := v.float()
		return int64(f), f == math.Trunc(f) && math.Abs(f) <= 1<<53
	case Decimal:
		if whole, err := v.Round(0, Exactly); err == nil && whole.isNarrow() {
			return whole.n, true
		}
	}
	return 0, false
}

// AsFloat gives the nearest float to any number that has one.
func (v Value) AsFloat() (float64, bool) {
	switch {
	case v.kind == Int:
		return float64(v.n), true
	case v.kind == Float:
		return v.float(), true
	case v.kind != Decimal:
		return 0, false
	case v.isNarrow() && v.n < 1<<53 && v.n > -1<<53:
		return float64(v.n) / math.Pow10(int(v.aux)), true // Both are exact, so it is rounded once.
	}
	f, err := strconv.ParseFloat(string(v.AppendJSON(nil)), 64)
	return f, err == nil
}

// AsDecimal makes a Decimal of any number. A float counts as the shortest decimal that gives it.
func (v Value) AsDecimal() Value {
	if v.kind == Float {
		v = number(v.String())
	}
	if v.kind == Int {
		v.kind = Decimal
	}
	return v
}

// Finite makes a value of the result of float arithmetic.
func Finite(f float64) (Value, error) {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return Value{}, errors.New("the result is no finite number")
	}
	return OfFloat(f), nil
}

func inFloats(a, b Value, apply func(x, y float64) float64) (Value, error) {
	x, _ := a.AsFloat()
	y, _ := b.AsFloat()
	return Finite(apply(x, y))
}

// Add takes numbers, as do the other operations. Two integers give an integer, a float gives a float,
// and all else is exact.
func Add(a, b Value) (Value, error) {
	switch max(a.kind, b.kind) {
	case Int:
		if sum, fits := add64(a.n, b.n); fits {
			return OfInt(sum), nil
		}
		return Value{}, ErrOverflow
	case Decimal:
		return addDecimals(a, b)
	}
	return inFloats(a, b, func(x, y float64) float64 { return x + y })
}

// Subtract is like [Add].
func Subtract(a, b Value) (Value, error) {
	switch max(a.kind, b.kind) {
	case Int:
		if difference := a.n - b.n; (difference < a.n) == (b.n > 0) {
			return OfInt(difference), nil
		}
		return Value{}, ErrOverflow
	case Decimal:
		negated, err := multiplyDecimals(b, OfInt(-1))
		if err != nil {
			return Value{}, err
		}
		return addDecimals(a, negated)
	}
	return inFloats(a, b, func(x, y float64) float64 { return x - y })
}

// Multiply is like [Add].
func Multiply(a, b Value) (Value, error) {
	switch max(a.kind, b.kind) {
	case Int:
		if product, fits := multiply64(a.n, b.n); fits {
			return OfInt(product), nil
		}
		return Value{}, ErrOverflow
	case Decimal:
		return multiplyDecimals(a, b)
	}
	return inFloats(a, b, func(x, y float64) float64 { return x * y })
}

// Divide is like [Add], but two integers give a decimal. A quotient that does not end is rounded to
// 16 digits or more, with at least 6 places and at least as many as either number has.
func Divide(a, b Value) (Value, error) {
	switch {
	case b.Sign() == 0:
		return Value{}, ErrByZero
	case max(a.kind, b.kind) == Float:
		return inFloats(a, b, func(x, y float64) float64 { return x / y })
	}
	return divideDecimals(a, b)
}

// Remainder is like [Add]. It has the sign of a.
func Remainder(a, b Value) (Value, error) {
	switch kind := max(a.kind, b.kind); {
	case b.Sign() == 0:
		return Value{}, ErrByZero
	case kind == Int:
		return OfInt(a.n % b.n), nil
	case kind == Decimal:
		return inBig(a, b, bigDecimal.remainder)
	}
	return inFloats(a, b, math.Mod)
}

// Sign is -1, 0 or 1 for a number.
func (v Value) Sign() int {
	order, _ := compareNumbers(v, OfInt(0))
	return order
}

func add64(a, b int64) (int64, bool) {
	sum := a + b
	return sum, (sum < a) == (b < 0)
}

func multiply64(a, b int64) (int64, bool) {
	product := a * b
	return product, int64(int32(a)) == a && int64(int32(b)) == b || a == 0 || product/a == b && (a != -1 || b != math.MinInt64)
}
