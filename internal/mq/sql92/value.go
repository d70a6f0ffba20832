package sql92

import (
	"cmp"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// kind is the Java type of a value. The numeric ones come last, narrowest first.
type kind uint8

const (
	null   kind = iota
	failed      // the broker's evaluation threw an exception, which no operator catches
	boolean
	text
	integer
	long
	double
)

type value struct {
	kind  kind
	whole int64 // of an integer, a long or a boolean
	real  float64
	text  string
}

func truth(b bool) value {
	if b {
		return value{kind: boolean, whole: 1}
	}
	return value{kind: boolean}
}

// javaDouble is the text that Double.valueOf accepts, once trimmed.
var javaDouble = regexp.MustCompile(`^[+-]?(?:NaN|Infinity|(?:(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|0[xX](?:[[:xdigit:]]+\.?[[:xdigit:]]*|\.[[:xdigit:]]+)[pP][+-]?\d+)[fFdD]?)$`)

// convert reads a string as the broker does when it meets a value of another kind.
func convert(s string, to kind) value {
	switch to {
	case boolean:
		return truth(strings.EqualFold(s, "true"))
	case integer, long:
		if n, err := strconv.ParseInt(s, 10, 64); err == nil && (to == long || n == int64(int32(n))) {
			return value{kind: to, whole: n}
		}
	case double:
		s = strings.TrimFunc(s, func(r rune) bool { return r <= ' ' })
		if javaDouble.MatchString(s) {
			if strings.HasSuffix(s, "NaN") {
				return value{kind: double, real: math.NaN()}
			}
			f, _ := strconv.ParseFloat(strings.TrimRight(s, "fFdD"), 64) // Too large is infinite, as in Java.
			return value{kind: double, real: f}
		}
	}
	return value{kind: failed}
}

// compare orders two values that are neither null nor failed. Kinds that do not go together count as less, either way.
func compare(left, right value) (sign int, ok bool) {
	switch {
	case left.kind == text && right.kind == text:
		return strings.Compare(left.text, right.text), true
	case left.kind == text:
		left = convert(left.text, right.kind)
	case right.kind == text && left.kind == boolean:
		return 0, false
	case right.kind == text:
		right = convert(right.text, left.kind)
	}
	switch {
	case left.kind == failed || right.kind == failed:
		return 0, false
	case (left.kind == boolean) != (right.kind == boolean):
		return -1, true
	case left.kind == double || right.kind == double:
		return cmp.Compare(left.rank(), right.rank()), true
	}
	return cmp.Compare(left.whole, right.whole), true
}

// rank places a number in Java's order of doubles, where -0 is below 0 and NaN is above everything.
func (v value) rank() int64 {
	f := v.real
	if v.kind != double {
		f = float64(v.whole)
	}
	bits := int64(math.Float64bits(f))
	if bits < 0 {
		return bits ^ math.MaxInt64
	}
	return bits
}
