package plan

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/internal/rows"
)

// A tally is the running total of a count, a sum, an avg, a min or a max.
type tally struct {
	// whole is a count, or the sum of the integers, which so stay exact beside floats.
	whole int64
	// value is the sum of the other numbers, that of all for an avg, or the best so far. It is missing until there is a term.
	value rows.Value
}

type tallyKind uint8

const (
	counting tallyKind = iota
	summing
	averaging
	least
	greatest
)

// A tallied is a measure that is kept in a tally.
type tallied struct {
	kind tallyKind
	// index is the measure's place among the terms.
	index   int
	convert rows.Converter
	*Measure
}

func (m Measure) tallied(index int, zone *time.Location) (tallied, bool) {
	kind, ok := map[string]tallyKind{"count": counting, "sum": summing, "avg": averaging, "min": least, "max": greatest}[m.Function]
	return tallied{kind, index, m.Argument.Type.Converter(zone), &m}, ok
}

func (m *tallied) add(t tally, term rows.Value) (tally, error) {
	switch {
	case term.IsNull():
		return t, nil
	case m.kind == counting:
		return tally{t.whole + 1, rows.Nil()}, nil
	case m.kind == summing && term.Kind() == rows.Int:
		n, _ := term.AsInt()
		return m.merge(t, tally{n, rows.Nil()})
	case m.kind == averaging:
		return m.merge(t, tally{1, term})
	}
	return m.merge(t, tally{0, term})
}

func (m *tallied) merge(a, b tally) (_ tally, err error) {
	next := tally{a.whole + b.whole, a.value}
	switch {
	case (next.whole < a.whole) != (b.whole < 0):
		err = m.overflow()
	case b.value.IsNull() && a.value.IsMissing():
		next.value = b.value
	case b.value.IsNull():
	case m.kind >= least:
		next.value, err = m.better(a.value, b.value)
	default:
		next.value, err = plus(a.value, b.value)
	}
	return next, err
}

func (m *tallied) overflow() error {
	return fmt.Errorf("the sum for %s no longer fits in 64 bits; add up decimal(x), or declare the column as decimal", m.Name)
}

func (m *tallied) result(t tally) (rows.Value, error) {
	switch {
	case t.value.IsMissing() || m.kind >= least:
		return t.value, nil
	case m.kind != averaging && t.value.IsNull():
		return rows.OfInt(t.whole), nil
	case m.kind != averaging:
		return plus(rows.OfInt(t.whole), t.value)
	case t.value.Kind() <= rows.Int: // The avg of integers is a float.
		f, _ := t.value.AsFloat()
		t.value = rows.OfFloat(f)
	}
	return rows.Divide(t.value, rows.OfInt(t.whole))
}

// plus takes null as nothing to add, and goes on in a decimal where integers overflow. A first term is added
// to zero, so that one which is too long is refused at once.
func plus(a, b rows.Value) (rows.Value, error) {
	if b.IsNull() {
		return a, nil
	} else if a.IsNull() {
		a = rows.OfInt(0)
	}
	total, err := rows.Add(a, b)
	if err != nil && errors.Is(err, rows.ErrOverflow) {
		return rows.Add(a.AsDecimal(), b)
	}
	return total, err
}

func (m *tallied) better(a, b rows.Value) (rows.Value, error) {
	order, ok := rows.Compare(a, b)
	if !ok && !a.IsNull() && !m.Argument.Type.IsJSON() { // It was saved before the column had its type.
		if typed, err := m.convert(a); err == nil {
			a = typed
			order, ok = rows.Compare(a, b)
		}
	}
	if ok && a.Kind() == rows.Text && m.Argument.Type.IsJSON() {
		order = cmp.Or(compareAsNumbers(a.Text(), b.Text()), order)
	}
	if order == 0 && a.IsNumber() && max(a.Kind(), b.Kind()) > rows.Int {
		order = cmp.Compare(a.String(), b.String()) // Of 5 and 5.00, the same one wins in any order.
	}
	switch {
	case !ok && !a.IsNull():
		return a, mismatch(m.Function+"() cannot compare", a, b)
	case ok && (order < 0) == (m.kind == least):
		return a, nil
	}
	return b, nil
}

// compareAsNumbers orders texts that are numbers by their value, and before other texts, so that "100.00" is above "9.90".
func compareAsNumbers(a, b string) (order int) {
	x, xIsNumber := rows.ParseNumber(a)
	y, yIsNumber := rows.ParseNumber(b)
	switch {
	case xIsNumber && yIsNumber:
		order, _ = rows.Compare(x, y)
	case xIsNumber:
		order = -1
	case yIsNumber:
		order = 1
	}
	return order
}
