package rows

import (
	"cmp"
	"fmt"
	"math/big"
	"strconv"
	"strings"
)

// MaxDigits bounds the numbers that arithmetic takes and gives, written out with no exponent. A longer one can still be passed on.
const MaxDigits = 1000

var errTooLong = fmt.Errorf("a number has more than %d digits; use float() if it need not be exact", MaxDigits)

// A bigDecimal is units × 10^-scale, and its scale is not negative.
type bigDecimal struct {
	units *big.Int
	scale int
}

func (v Value) big() (bigDecimal, error) {
	if v.isNarrow() {
		return bigDecimal{big.NewInt(v.n), int(v.aux)}, nil
	}
	mantissa, exponentText, _ := strings.Cut(strings.ToLower(v.chars()), "e")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	exponent, err := strconv.ParseInt(cmp.Or(exponentText, "0"), 10, 16)
	scale, digits := len(fraction)-int(exponent), len(strings.TrimLeft(whole, "-0"))+len(fraction)
	if err != nil || max(digits, digits-scale, scale) > MaxDigits {
		return bigDecimal{}, errTooLong
	}
	units, _ := new(big.Int).SetString(whole+fraction, 10)
	return bigDecimal{units, scale}.at(max(scale, 0)), nil
}

func (d bigDecimal) value() (Value, error) {
	if d.units.IsInt64() && d.scale <= narrowDigits {
		return OfDecimal(d.units.Int64(), d.scale), nil
	}
	text := string(appendScaled(nil, d.units.Append(nil, 10), d.scale))
	if len(strings.TrimLeft(text, "-0"))-min(d.scale, 1) > MaxDigits {
		return Value{}, errTooLong
	}
	return ofString(Decimal, text), nil
}

func inBig(a, b Value, apply func(x, y bigDecimal) bigDecimal) (Value, error) {
	x, xErr := a.big()
	y, yErr := b.big()
	if xErr != nil || yErr != nil {
		return Value{}, errTooLong
	}
	return apply(x, y).value()
}

func bigPower(n int) *big.Int {
	if n <= narrowDigits {
		return big.NewInt(powersOfTen[n])
	}
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil)
}

// at takes a scale that is no lower.
func (d bigDecimal) at(scale int) bigDecimal {
	if scale == d.scale {
		return d
	}
	return bigDecimal{new(big.Int).Mul(d.units, bigPower(scale-d.scale)), scale}
}

func (d bigDecimal) plus(e bigDecimal) bigDecimal {
	scale := max(d.scale, e.scale)
	return bigDecimal{new(big.Int).Add(d.at(scale).units, e.at(scale).units), scale}
}

func (d bigDecimal) times(e bigDecimal) bigDecimal {
	return bigDecimal{new(big.Int).Mul(d.units, e.units), d.scale + e.scale}
}

func (d bigDecimal) remainder(e bigDecimal) bigDecimal {
	scale := max(d.scale, e.scale)
	return bigDecimal{new(big.Int).Rem(d.at(scale).units, e.at(scale).units), scale}
}

func (d bigDecimal) compare(e bigDecimal) int {
	scale := max(d.scale, e.scale)
	return d.at(scale).units.Cmp(e.at(scale).units)
}

func (d bigDecimal) digits() int { return len(strings.TrimPrefix(d.units.String(), "-")) }

func (d bigDecimal) over(e bigDecimal) bigDecimal {
	scale := quotientScale(d.digits(), d.scale, e.digits(), e.scale)
	units, _ := quotient(d.at(scale+e.scale).units, e.units, HalfUp)
	return bigDecimal{units, scale}.trimmed(max(d.scale-e.scale, 0))
}

// trimmed drops the zeros at the end, down to a scale.
func (d bigDecimal) trimmed(least int) bigDecimal {
	zeros := d.scale - least
	if digits := d.units.String(); d.units.Sign() != 0 {
		zeros = min(zeros, len(digits)-len(strings.TrimRight(digits, "0")))
	}
	return bigDecimal{new(big.Int).Quo(d.units, bigPower(zeros)), d.scale - zeros}
}

func (d bigDecimal) rounded(places int, r Rounding) (bigDecimal, error) {
	if places >= d.scale {
		return d.at(places), nil
	}
	units, err := quotient(d.units, bigPower(d.scale-places), r)
	return bigDecimal{units, places}, err
}

func quotient(a, b *big.Int, r Rounding) (*big.Int, error) {
	whole, rest := new(big.Int).QuoRem(a, b, new(big.Int))
	step, err := r.step(rest.Sign()*b.Sign(), rest.Lsh(rest, 1).CmpAbs(b) >= 0)
	return whole.Add(whole, big.NewInt(int64(step))), err
}
