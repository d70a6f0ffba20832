package plan

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/flow/aggregate"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/operators"
)

// The totals in this file, with their names, are part of the stored format.

// folding makes a total to which a term is added as a total of its own would be.
func folding[S any](name string, index int, add func(total *S, term rows.Value) (S, error), merge func(a, b *S) (S, error), result func(*S) (rows.Value, error)) operators.Aggregator[contribution, rows.Value] {
	return operators.Aggregator[contribution, rows.Value](aggregate.Recipe[contribution, S, S, rows.Value]{
		Name:    name,
		Prepare: func(total *S, c *contribution, _ *flow.Meta) (S, error) { return add(total, c.Terms[index]) },
		Apply:   aggregate.Assign[S],
		Merge: func(total, other *S) error {
			next, err := merge(total, other)
			if err == nil {
				*total = next
			}
			return err
		},
		Result: func(total *S, _ bool) (rows.Value, error) { return result(total) },
	}.Spec(true))
}

// plus takes null as nothing to add. A first term is added to zero, so that one which is too long is refused at once.
func plus(a, b rows.Value) (rows.Value, error) {
	if b.IsNull() {
		return a, nil
	} else if a.IsNull() {
		a = rows.OfInt(0)
	}
	return rows.Add(a, b)
}

// fromFloatSum migrates a sum of format 1, which added decimals as floats. Its last digits are noise, so 15 are kept.
func fromFloatSum(sum float64) rows.Value {
	if sum == 0 {
		return rows.Value{}
	} else if whole, ok := rows.OfFloat(sum).AsInt(); ok {
		return rows.OfInt(whole)
	}
	v, _ := rows.ParseNumber(strconv.FormatFloat(sum, 'g', 15, 64))
	return v.AsDecimal()
}

// A sum adds integers apart from the Rest, so that they stay exact beside floats. Only format 1 has a Fraction.
type sum struct {
	Whole    int64
	Fraction float64
	Rest     rows.Value
}

func summing(name string, index int) operators.Aggregator[contribution, rows.Value] {
	add := func(total *sum, term rows.Value) (next sum, err error) {
		next = *total
		if term.Kind() != rows.Int {
			next.Rest, err = plus(total.Rest, term)
			return next, err
		}
		whole, err := rows.Add(rows.OfInt(total.Whole), term)
		if err != nil {
			return next, fmt.Errorf("the sum for %s no longer fits in 64 bits; add up decimal(x), or declare the column as decimal", name)
		}
		next.Whole, _ = whole.AsInt()
		return next, nil
	}
	merge := func(a, b *sum) (sum, error) {
		next, err := add(a, rows.OfInt(b.Whole))
		rest, restErr := plus(a.Rest, b.Rest)
		return sum{next.Whole, a.Fraction + b.Fraction, rest}, cmp.Or(err, restErr)
	}
	return folding("fold", index, add, merge, func(total *sum) (rows.Value, error) {
		rest, err := plus(fromFloatSum(total.Fraction).AsDecimal(), total.Rest)
		if err != nil {
			return rest, err
		}
		return plus(rows.OfInt(total.Whole), rest)
	})
}

// A mean's Total is exact. Only format 1 has a Sum.
type mean struct {
	Sum   float64
	Count int64
	Total rows.Value
}

// widePlus goes on in a decimal where integers overflow.
func widePlus(a, b rows.Value) (rows.Value, error) {
	total, err := plus(a, b)
	if errors.Is(err, rows.ErrOverflow) {
		return plus(a.AsDecimal(), b)
	}
	return total, err
}

// averaging gives a float for integers, and a decimal for decimals.
func averaging(index int) operators.Aggregator[contribution, rows.Value] {
	merge := func(a, b *mean) (mean, error) {
		total, err := widePlus(a.Total, b.Total)
		return mean{a.Sum + b.Sum, a.Count + b.Count, total}, err
	}
	add := func(total *mean, term rows.Value) (mean, error) { return merge(total, &mean{Count: 1, Total: term}) }
	return folding("mean", index, add, merge, func(m *mean) (rows.Value, error) {
		total, err := widePlus(fromFloatSum(m.Sum), m.Total)
		if err != nil {
			return total, err
		} else if total.Kind() <= rows.Int {
			f, _ := total.AsFloat()
			total = rows.OfFloat(f)
		}
		return rows.Divide(total, rows.OfInt(m.Count))
	})
}

func extreme(function string, index int, of rows.Type) operators.Aggregator[contribution, rows.Value] {
	compare := rows.Compare
	if of.IsJSON() {
		compare = compareUntyped
	}
	pick := func(a *rows.Value, b rows.Value) (rows.Value, error) {
		order, ok := compare(*a, b)
		if order == 0 && a.Kind() != rows.Int && a.IsNumber() || order == 0 && b.Kind() == rows.Decimal {
			order = cmp.Compare(a.String(), b.String()) // Of 5 and 5.00, the same one wins in any order.
		}
		switch {
		case !ok && !a.IsNull():
			return *a, mismatch(function+"() cannot compare", *a, b)
		case ok && (order < 0) == (function == "min"):
			return *a, nil
		}
		return b, nil
	}
	return folding(function, index, pick, func(a, b *rows.Value) (rows.Value, error) { return pick(a, *b) }, func(best *rows.Value) (rows.Value, error) { return *best, nil })
}

// compareUntyped orders texts that are numbers by their value, and before other texts, so that "100.00" is above "9.90".
func compareUntyped(a, b rows.Value) (int, bool) {
	order, ok := rows.Compare(a, b)
	if !ok || a.Kind() != rows.Text {
		return order, ok
	}
	x, xIsNumber := rows.ParseNumber(a.Text())
	y, yIsNumber := rows.ParseNumber(b.Text())
	switch {
	case xIsNumber && yIsNumber:
		byValue, _ := rows.Compare(x, y)
		return cmp.Or(byValue, order), true
	case xIsNumber:
		return -1, true
	case yIsNumber:
		return 1, true
	}
	return order, true
}

// countingDistinct counts 7 and "7" as one, under whichever key came first.
func countingDistinct(index int) operators.Aggregator[contribution, int64] {
	type set = map[rows.Key]struct{}
	insert := func(seen *set, key rows.Key) {
		if _, found := (*seen)[key]; found {
			return
		} else if _, found := (*seen)[rows.Key{Text: key.Text, IsJSON: !key.IsJSON}]; found {
			return
		} else if *seen == nil {
			*seen = set{}
		}
		(*seen)[key] = struct{}{}
	}
	return operators.Aggregator[contribution, int64](aggregate.Recipe[contribution, set, rows.Key, int64]{
		Name:    "distinct",
		Prepare: func(_ *set, c *contribution, _ *flow.Meta) (rows.Key, error) { return rows.KeyOf(c.Terms[index]), nil },
		Apply:   insert,
		Merge: func(seen, other *set) error {
			for key := range *other {
				insert(seen, key)
			}
			return nil
		},
		Result: func(seen *set, _ bool) (int64, error) { return int64(len(*seen)), nil },
	}.Spec(true))
}
