package rows_test

import (
	"errors"
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/testing/testkit"
)

func pick[T any](r *rand.Rand, among ...T) T { return among[r.IntN(len(among))] }

// someNumber favours the borders of 32, 53 and 64 bits and of 18 places, and gives each in every form that it has.
func someNumber(r *rand.Rand) rows.Value {
	units := new(big.Int).Lsh(big.NewInt(1), pick[uint](r, 0, 31, 32, 53, 62, 63, 63, 64))
	switch r.IntN(4) {
	case 0:
		units.SetUint64(r.Uint64() >> r.IntN(64))
	case 1:
		units.Mul(big.NewInt(pick[int64](r, 1, 5, 25, r.Int64())), power(r.IntN(22)).Num())
	case 2:
		units.SetInt64(r.Int64N(30))
	}
	units.Mul(units.Add(units, big.NewInt(pick[int64](r, -1, 0, 0, 1))), big.NewInt(pick[int64](r, -1, 1)))
	scale := pick(r, 0, 0, 1, 2, 9, 17, 18, 19, r.IntN(30))
	text := new(big.Rat).SetFrac(units, power(scale).Num()).FloatString(scale)
	if form := r.IntN(5); form == 0 {
		text = units.String() + "E" + strconv.Itoa(pick(r, -scale, -scale, 3))
	} else if form < 3 && units.IsInt64() && scale <= 18 {
		return rows.OfDecimal(units.Int64(), scale)
	}
	v, _ := rows.ParseNumber(text)
	return v
}

func power(n int) *big.Rat {
	return new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil))
}

func exact(v rows.Value) *big.Rat {
	x, _ := new(big.Rat).SetString(string(v.AppendJSON(nil)))
	return x
}

func places(v rows.Value) int {
	_, fraction, _ := strings.Cut(v.String(), ".")
	return len(fraction)
}

func rounded(x *big.Rat, places int, how rows.Rounding) *big.Rat {
	y := new(big.Rat).Mul(x, power(places))
	whole := new(big.Int)
	switch how {
	case rows.HalfUp:
		y.Add(y, big.NewRat(int64(y.Sign()), 2))
		whole.Quo(y.Num(), y.Denom())
	case rows.Floor:
		whole.Div(y.Num(), y.Denom())
	case rows.Ceiling:
		whole.Neg(whole.Div(whole.Neg(y.Num()), y.Denom()))
	default:
		whole.Quo(y.Num(), y.Denom())
	}
	return y.Quo(y.SetInt(whole), power(places))
}

func TestArithmeticIsThatOfFractions(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		a, b := someNumber(r), someNumber(r)
		x, y := exact(a), exact(b)
		check := func(sign string, apply func(a, b rows.Value) (rows.Value, error), want *big.Rat, wantPlaces int) {
			got, err := apply(a, b)
			if whole := a.Kind() == rows.Int && b.Kind() == rows.Int; whole && !want.Num().IsInt64() {
				testkit.WantError(t, err, "64 bits")
			} else if err != nil || exact(got).Cmp(want) != 0 || places(got) != wantPlaces || whole != (got.Kind() == rows.Int) {
				t.Fatalf("%s %s %s is %s, %v; want %s", a, sign, b, got, err, want.FloatString(wantPlaces))
			}
		}
		most := max(places(a), places(b))
		check("+", rows.Add, new(big.Rat).Add(x, y), most)
		check("-", rows.Subtract, new(big.Rat).Sub(x, y), most)
		check("*", rows.Multiply, new(big.Rat).Mul(x, y), places(a)+places(b))
		if order, ok := rows.Compare(a, b); !ok || order != x.Cmp(y) || a.Sign() != x.Sign() || (rows.KeyOf(a) == rows.KeyOf(b)) != (order == 0) {
			t.Fatalf("%s and %s compare as %d, with the keys %v and %v", a, b, order, rows.KeyOf(a), rows.KeyOf(b))
		}
		got, err := rows.Divide(a, b)
		if y.Sign() == 0 {
			if _, restErr := rows.Remainder(a, b); !errors.Is(err, rows.ErrByZero) || !errors.Is(restErr, rows.ErrByZero) {
				t.Fatalf("%s by %s gives %v and %v", a, b, err, restErr)
			}
			continue
		}
		ratio := new(big.Rat).Quo(x, y)
		check("%", rows.Remainder, new(big.Rat).Sub(x, new(big.Rat).Mul(y, rounded(ratio, 0, rows.TowardZero))), most)
		testkit.Must(t, err)
		// The quotient is the true one, rounded at some place no sooner than is promised. Its wide form gives the same.
		at := max(places(got), most, 6)
		for x.Sign() != 0 && new(big.Rat).Abs(new(big.Rat).Mul(ratio, power(at))).Cmp(power(15)) < 0 {
			at++
		}
		wide, _ := rows.Divide(parse(t, a.String()+"e0"), b)
		if exact(got).Cmp(rounded(ratio, at, rows.HalfUp)) != 0 || wide.String() != got.String() {
			t.Fatalf("%s / %s is %s, or %s if wide; want %s", a, b, got, wide, ratio.FloatString(at))
		}
	}
}

func TestRoundingAndKeysAreThoseOfFractions(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for range 3000 {
		v := someNumber(r)
		x, at := exact(v), pick(r, 0, 18, 19, max(places(v)-1, 0), r.IntN(25))
		for how := rows.HalfUp; how <= rows.Exactly; how++ {
			got, err := v.Round(at, how)
			if want := rounded(x, at, how); how == rows.Exactly && want.Cmp(x) != 0 {
				testkit.WantError(t, err, rows.ErrInexact.Error())
			} else if err != nil || got.String() != want.FloatString(at) {
				t.Fatalf("%s to %d places by rule %d is %s, %v; want %s", v, at, how, got, err, want.FloatString(at))
			}
		}
		n, isInt := v.AsInt()
		f, _ := v.AsFloat()
		if nearest, _ := x.Float64(); f != nearest || isInt != (x.IsInt() && x.Num().IsInt64()) || isInt && n != x.Num().Int64() {
			t.Fatalf("%s is the float %v and the integer %d, %v", v, f, n, isInt)
		}
		for _, other := range []rows.Value{parse(t, x.FloatString(40)), parse(t, v.String()+"e0"), rows.OfFloat(f), rows.KeyOf(v).Value()} {
			if same := exact(other).Cmp(x) == 0; rows.Equal(v, other) != same || (rows.KeyOf(v) == rows.KeyOf(other)) != same {
				t.Fatalf("%s and %s have the keys %v and %v", v, other, rows.KeyOf(v), rows.KeyOf(other))
			}
		}
	}
}

func TestNumbersAtTheLimitOfDigits(t *testing.T) {
	for text, want := range map[string]string{"1e-1000": "0." + strings.Repeat("0", 999) + "1", "1e999": "1" + strings.Repeat("0", 999)} {
		if got := rows.KeyOf(parse(t, text)).Text; got != want || !rows.Equal(parse(t, text), parse(t, want)) {
			t.Errorf("%s has the key %s", text, got)
		}
		_, err := rows.Multiply(parse(t, text), parse(t, text))
		testkit.WantError(t, err, "more than 1000 digits")
	}
	_, err := rows.Add(parse(t, "1e999999999999"), rows.OfInt(1))
	testkit.WantError(t, err, "more than 1000 digits")
	_, err = rows.Multiply(rows.OfFloat(math.MaxFloat64), rows.OfInt(2))
	testkit.WantError(t, err, "no finite number")
}

func TestNumbersAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]string{
		"+.50": "0.50", "007": "7", "-00.10": "-0.10", "5.": "5", "1.e2": "100", "+0": "0",
		"": "", ".": "", "-": "", "e5": "", ".e5": "", "1e": "", "1,000": "", "0x10": "", "NaN": "", "--1": "", "2026-01-02": "",
	} {
		if got, ok := rows.ParseNumber(" " + text); got.String() != want || ok != (want != "") {
			t.Errorf("%q is %q, %v; want %q", text, got, ok, want)
		}
	}
}
