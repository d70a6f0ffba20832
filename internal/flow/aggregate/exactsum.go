package aggregate

import (
	"fmt"
	"math"
	"math/big"
	"math/bits"

	"github.com/sluice/sluice/internal/state"
)

// An ExactSum adds integers and floats with no rounding, so a term that is taken back leaves no trace. Floats would not
// do that: in them 1e20 + 1 - 1e20 is 0.
type ExactSum struct {
	Sum   big.Float
	Terms int64
	term  big.Float
}

// exactPrecision spans the smallest float and the sum of any number of the largest.
const exactPrecision = 1074 + 1024 + 64

const signedTerm, unsignedTerm, floatTerm = 0, 1, 2

// WriteInt writes a term, as do WriteUint and WriteFloat.
func WriteInt(w *state.Writer, n int64) {
	w.Uint(signedTerm)
	w.Int(n)
}

// WriteUint writes a term.
func WriteUint(w *state.Writer, n uint64) {
	w.Uint(unsignedTerm)
	w.Uint(n)
}

// WriteFloat writes a term, unless it could never be taken back.
func WriteFloat(w *state.Writer, f float64) error {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return fmt.Errorf("%v cannot be part of a table's sum; filter such rows out", f)
	}
	w.Uint(floatTerm)
	w.Uint(bits.ReverseBytes64(math.Float64bits(f)))
	return nil
}

// Apply implements [TallyPart].
func (s *ExactSum) Apply(term *state.Reader, weight int64, _ state.Owner) error {
	s.term.SetPrec(64)
	switch term.Uint() {
	case signedTerm:
		s.term.SetInt64(term.Int())
	case unsignedTerm:
		s.term.SetUint64(term.Uint())
	default:
		s.term.SetFloat64(math.Float64frombits(bits.ReverseBytes64(term.Uint())))
	}
	if s.Terms += weight; weight < 0 {
		s.term.Neg(&s.term)
	}
	s.Sum.SetPrec(exactPrecision).Add(&s.Sum, &s.term)
	return nil
}

// Result implements [Tally].
func (s *ExactSum) Result(state.Owner) (*ExactSum, error) { return s, nil }

// Mean is the nearest float.
func (s *ExactSum) Mean() float64 {
	mean, _ := new(big.Float).SetPrec(53).Quo(&s.Sum, new(big.Float).SetInt64(s.Terms)).Float64()
	return mean
}

// Write saves the sum as a whole number and a power of two.
func (s *ExactSum) Write(w *state.Writer) {
	exponent := s.Sum.MantExp(nil) - int(s.Sum.MinPrec())
	whole, _ := new(big.Float).SetMantExp(&s.Sum, -exponent).Int(nil)
	w.Int(s.Terms)
	w.Int(int64(exponent))
	w.Bool(whole.Sign() < 0)
	w.Bytes(whole.Bytes())
}

func (s *ExactSum) Read(r *state.Reader) {
	s.Terms = r.Int()
	exponent, isNegative := int(r.Int()), r.Bool()
	s.Sum.SetPrec(exactPrecision).SetInt(new(big.Int).SetBytes(r.Bytes()))
	s.Sum.SetMantExp(&s.Sum, exponent)
	if isNegative {
		s.Sum.Neg(&s.Sum)
	}
}
