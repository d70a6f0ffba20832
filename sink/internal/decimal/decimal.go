// Package decimal reads the digits of a number, for the sinks that must write it exactly.
package decimal

import (
	"strconv"
	"strings"
)

// maxExponent keeps a short text from becoming a vast one. It is beyond that of any float.
const maxExponent = 1000

// A Number is the digits on each side of the point.
type Number struct {
	// Negative is false for zero.
	Negative bool
	// Whole has no leading zeros, so it may be empty. Fraction keeps its trailing ones.
	Whole, Fraction string
}

// Parse reads text such as -19.90 or 1.5e3.
func Parse(text string) (n Number, ok bool) {
	text, negative := strings.CutPrefix(text, "-")
	if !negative {
		text = strings.TrimPrefix(text, "+")
	}
	n.Whole, text = cutDigits(text)
	if rest, found := strings.CutPrefix(text, "."); found {
		n.Fraction, text = cutDigits(rest)
	}
	if n.Whole == "" && n.Fraction == "" {
		return Number{}, false
	}
	if text != "" {
		exponent, err := strconv.Atoi(text[1:])
		if text[0] != 'e' && text[0] != 'E' || err != nil || exponent < -maxExponent || exponent > maxExponent {
			return Number{}, false
		}
		point := len(n.Whole) + exponent
		digits := strings.Repeat("0", max(-point, 0)) + n.Whole + n.Fraction + strings.Repeat("0", max(exponent-len(n.Fraction), 0))
		n.Whole, n.Fraction = digits[:max(point, 0)], digits[max(point, 0):]
	}
	n.Whole = strings.TrimLeft(n.Whole, "0")
	n.Negative = negative && (n.Whole != "" || n.Scale() > 0)
	return n, true
}

func cutDigits(text string) (digits, rest string) {
	end := 0
	for end < len(text) && '0' <= text[end] && text[end] <= '9' {
		end++
	}
	return text[:end], text[end:]
}

// Scale is the fewest digits after the point that hold the number.
func (n Number) Scale() int { return len(strings.TrimRight(n.Fraction, "0")) }

// Append writes the number with no exponent, and so many digits after the point. That must be at least its Scale.
func (n Number) Append(dst []byte, scale int) []byte {
	if n.Negative {
		dst = append(dst, '-')
	}
	if n.Whole == "" {
		dst = append(dst, '0')
	}
	dst = append(dst, n.Whole...)
	if scale == 0 {
		return dst
	}
	dst = append(append(dst, '.'), n.Fraction[:min(scale, len(n.Fraction))]...)
	for range scale - len(n.Fraction) {
		dst = append(dst, '0')
	}
	return dst
}
