package plan

import (
	"cmp"
	"strconv"

	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/state"
)

// These types, with the names of their fields, are how tallies are stored. Only format 1 has a Fraction or a Sum,
// in which it added decimals as floats.
type (
	sum struct {
		Whole    int64
		Fraction float64
		Rest     rows.Value
	}
	mean struct {
		Sum   float64
		Count int64
		Total rows.Value
	}
)

var (
	countCodec, _ = state.NewCodec[int64]()
	sumCodec, _   = state.NewCodec[sum]()
	meanCodec, _  = state.NewCodec[mean]()
	valueCodec, _ = state.NewCodec[rows.Value]()
)

func (m *tallied) schema() string {
	return "optional " + [...]string{
		counting: "count " + countCodec.Schema(), summing: "fold " + sumCodec.Schema(), averaging: "mean " + meanCodec.Schema(),
		least: "min " + valueCodec.Schema(), greatest: "max " + valueCodec.Schema(),
	}[m.kind]
}

func (m *tallied) write(w *state.Writer, t tally) {
	w.Bool(!t.value.IsMissing())
	switch {
	case t.value.IsMissing():
	case m.kind == counting:
		countCodec.Write(w, new(t.whole))
	case m.kind == summing:
		sumCodec.Write(w, &sum{Whole: t.whole, Rest: t.value})
	case m.kind == averaging:
		meanCodec.Write(w, &mean{Count: t.whole, Total: t.value})
	default:
		valueCodec.Write(w, new(t.value))
	}
}

func (m *tallied) read(r *state.Reader) (t tally) {
	var err error
	switch {
	case !r.Bool():
		return t
	case m.kind == counting:
		countCodec.Read(r, &t.whole)
	case m.kind == summing:
		var saved sum
		sumCodec.Read(r, &saved)
		t.whole = saved.Whole
		t.value, err = plus(fromFloatSum(saved.Fraction).AsDecimal(), saved.Rest)
	case m.kind == averaging:
		var saved mean
		meanCodec.Read(r, &saved)
		t.whole = saved.Count
		t.value, err = plus(fromFloatSum(saved.Sum), saved.Total)
	default:
		valueCodec.Read(r, &t.value)
	}
	if r.Err = cmp.Or(r.Err, err); t.value.IsNull() {
		t.value = rows.Nil()
	}
	return t
}

// fromFloatSum keeps 15 digits, since those after them are noise.
func fromFloatSum(sum float64) rows.Value {
	if sum == 0 {
		return rows.Value{}
	} else if whole, ok := rows.OfFloat(sum).AsInt(); ok {
		return rows.OfInt(whole)
	}
	v, _ := rows.ParseNumber(strconv.FormatFloat(sum, 'g', 15, 64))
	return v.AsDecimal()
}
