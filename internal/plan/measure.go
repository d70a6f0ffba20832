package plan

import (
	"fmt"
	"strings"

	"github.com/sluice/sluice/internal/flow/aggregate"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/operators/sketch"
)

// A Measure is one field of an aggregate, such as sum(cents). Null is left out of each.
type Measure struct {
	Name, Function string
	Argument       Expr
	// Rank is that of a quantile.
	Rank float64
	// Filter, if set, is a quicker way to work Argument out.
	Filter *Filter
}

// A Filter gives its argument where its condition holds, and otherwise nothing. The measures of one aggregate often share a condition.
type Filter struct{ Condition, Argument Expr }

// MeasureFunctions names those that a step may use. SQL also has sum_distinct, which gives a decimal.
var MeasureFunctions = []string{"count", "sum", "avg", "min", "max", "first", "last", "count_distinct", "approx_count_distinct", "quantile"}

func (m Measure) takes() (Kinds, string) {
	switch m.Function {
	case "sum", "sum_distinct", "avg", "quantile":
		return Numbers, "a number"
	case "min", "max":
		return Numbers | Times | KindsOf(rows.Text, rows.Bytes), "a number, text or a time"
	}
	return Anything, ""
}

// Check fails if the argument's type does not fit.
func (m Measure) Check() error {
	if kinds, wanted := m.takes(); !kinds.Admits(m.Argument.Type) {
		return fmt.Errorf("%s() needs %s, but %s is %s", m.Function, wanted, m.Argument.Text, m.Argument.describe())
	}
	return nil
}

func (m Measure) meaning() string { return m.Function + "(" + m.Argument.Meaning + ")" }

func (m Measure) counts() bool { return strings.Contains(m.Function, "count") }

func (m Measure) ofNothing() rows.Value {
	if m.counts() {
		return rows.OfInt(0)
	}
	return rows.Nil()
}

func (m Measure) resultType() rows.Type {
	switch t := m.Argument.Type; {
	case m.counts():
		return rows.TypeOf(rows.Int)
	case m.Function == "quantile", m.Function == "avg" && t.Kind == rows.Int:
		return rows.TypeOf(rows.Float)
	case m.Function == "sum", m.Function == "avg":
		return rows.TypeOf(t.Kind)
	default:
		return t
	}
}

// term gives what a row adds, or null if it adds nothing.
func (m Measure) term() Getter[rows.Value] {
	eval, guard := m.Argument.Eval, new(spellingGuard)
	switch m.Function {
	case "count":
		if all := m.Argument.constant; all != nil && all.Bool() {
			return m.Argument.Eval
		}
		return func(r rows.Row) (rows.Value, error) {
			v, err := eval(r)
			if v.IsNull() || v.Kind() == rows.Bool && !v.Bool() {
				return rows.Nil(), err
			}
			return rows.OfBool(true), err
		}
	case "count_distinct", "approx_count_distinct":
		check := guard.check
		if m.Function == "count_distinct" {
			check = guard.checkPadded
		}
		return func(r rows.Row) (rows.Value, error) {
			v, err := eval(r)
			if err == nil {
				err = check(&m.Argument, v)
			}
			return v, err
		}
	}
	kinds, wanted := m.takes()
	return func(r rows.Row) (rows.Value, error) {
		v, err := eval(r)
		if err == nil && !kinds.Has(v.Kind()) && !v.IsNull() {
			err = fmt.Errorf("%s() needs %s, but %s is %s", m.Function, wanted, m.Argument.Text, v.Describe())
			if _, isNumber := rows.ParseNumber(v.Text()); isNumber {
				err = fmt.Errorf("%w; declare it as decimal in the source's columns", err)
			}
		}
		return v, err
	}
}

type measured = aggregate.Spec[contribution, rows.Value]

// total is for a measure that is not tallied. It takes the measure's place among the terms.
func (m Measure) total(index int) measured {
	term := func(c contribution) rows.Value { return c.Terms[index] }
	number := func(c contribution) float64 {
		f, _ := c.Terms[index].AsFloat()
		return f
	}
	distinct := func(c contribution) rows.Key { return rows.KeyOf(c.Terms[index]) }
	itself := func(v rows.Value) rows.Value { return v }
	var spec measured
	switch m.Function {
	case "first":
		spec = skippingNull(index, operators.First(term), itself)
	case "last":
		spec = skippingNull(index, operators.Last(term), itself)
	case "count_distinct":
		spec = skippingNull(index, countingDistinct(index), rows.OfInt)
	case "sum_distinct":
		spec = skippingNull(index, summingDistinct(index), itself)
	case "approx_count_distinct":
		spec = skippingNull(index, sketch.CountDistinct(distinct), rows.OfInt)
	default:
		spec = skippingNull(index, sketch.Quantiles(number, m.Rank), func(values []float64) rows.Value { return rows.OfFloat(values[0]) })
	}
	return spec
}

func skippingNull[V any](index int, a operators.Aggregator[contribution, V], convert func(V) rows.Value) measured {
	return aggregate.Where(aggregate.Spec[contribution, V](a), func(c contribution) bool { return !c.Terms[index].IsNull() }, convert)
}
