package steps

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/flow/aggregate"
	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/internal/jobfile/record"
	"github.com/sluice/sluice/internal/jobfile/settings"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/operators/sketch"
)

// A measure is one field of an aggregate, such as sum(cents).
type measure struct {
	function string
	argument build.Expression
	rank     float64
}

// Functions names those that an aggregate may call.
var Functions = []string{"count", "sum", "avg", "min", "max", "first", "last", "count_distinct", "approx_count_distinct", "quantile"}

var (
	callForm  = regexp.MustCompile(`(?s)^\s*(\w+)\s*\((.*)\)\s*$`)
	rankForm  = regexp.MustCompile(`(?s)^(.*),\s*(0?\.\d+|0|1|1\.0+)\s*$`)
	errNoCall = errors.New("write one call, such as sum(cents) or count(); to compute with its result, add a set step after this one")
)

func (*measure) Form() string { return "aggregate function" }

func (m *measure) UnmarshalText(text []byte) error {
	parts := callForm.FindStringSubmatch(string(text))
	if parts == nil {
		return errNoCall
	}
	function, argument := strings.ToLower(parts[1]), strings.TrimSpace(parts[2])
	switch {
	case !slices.Contains(Functions, function):
		return fmt.Errorf("there is no such function; %s", settings.Suggest(function, "the functions", Functions))
	case function == "count" && (argument == "" || argument == "*"):
		argument = "true"
	case function == "quantile":
		parts = rankForm.FindStringSubmatch(argument)
		if parts == nil {
			return errors.New("write quantile(expression, rank), with a rank from 0 to 1 such as 0.99")
		}
		argument = parts[1]
		m.rank, _ = strconv.ParseFloat(parts[2], 64)
	}
	err := m.argument.UnmarshalText([]byte(argument))
	if closing := strings.Index(argument, ")"); err != nil && closing >= 0 && !strings.Contains(argument[:closing], "(") {
		return errNoCall
	}
	m.function = function
	return err
}

func (m *measure) counts() bool { return strings.Contains(m.function, "count") }

// term gives what a record adds, or nil if it adds nothing.
func (m *measure) term(s build.Scope) build.Getter[any] {
	evaluate := s.Value(&m.argument, m)
	if slices.Contains([]string{"count", "sum", "avg", "quantile"}, m.function) {
		s.NeedFinal(m)
	}
	wanted, fits := "", func(any) bool { return true }
	switch m.function {
	case "count":
		if m.argument.String() == "true" {
			return func(record.Record) (any, error) { return true, nil }
		}
		return func(r record.Record) (any, error) {
			value, err := evaluate(r)
			if value == nil || value == false {
				return nil, err
			}
			return true, err
		}
	case "sum", "avg", "quantile":
		wanted, fits = "a number", func(value any) bool {
			_, ok := record.AsFloat(value)
			return ok
		}
	case "min", "max":
		wanted, fits = "a number, text or a time", func(value any) bool {
			_, ok := record.Compare(value, value)
			return ok
		}
	}
	return func(r record.Record) (any, error) {
		value, err := evaluate(r)
		if value != nil && !fits(value) {
			err = fmt.Errorf("%s() needs %s, but %s is %s", m.function, wanted, &m.argument, record.Describe(value))
		}
		return value, err
	}
}

func (m *measure) aggregator(name string, index int) operators.Aggregator[contribution, any] {
	term := func(c contribution) record.Value { return c.Terms[index] }
	number := func(c contribution) float64 {
		n, _ := record.AsFloat(c.Terms[index].Of)
		return n
	}
	distinct := func(c contribution) record.Key {
		if plain, ok := record.KeyPart(c.Terms[index].Of); ok {
			return record.KeyOf(plain)
		}
		return record.KeyOf(c.Terms[index].Of)
	}
	count, saved := func(n int64) any { return int(n) }, func(v record.Value) any { return v.Of }
	var a operators.Aggregator[contribution, any]
	switch m.function {
	case "sum":
		a = skippingNull(index, summing(name, term), total.value)
	case "avg":
		a = skippingNull(index, operators.Avg(number), func(mean float64) any { return mean })
	case "min", "max":
		a = skippingNull(index, extreme(m.function, term), saved)
	case "first":
		a = skippingNull(index, operators.First(term), saved)
	case "last":
		a = skippingNull(index, operators.Last(term), saved)
	case "count_distinct":
		a = skippingNull(index, operators.CountDistinct(distinct), count)
	case "approx_count_distinct":
		a = skippingNull(index, sketch.CountDistinct(distinct), count)
	case "quantile":
		a = skippingNull(index, sketch.Quantiles(number, m.rank), func(values []float64) any { return values[0] })
	default:
		a = skippingNull(index, operators.Count[contribution](), count)
	}
	return a.WithVersion(fmt.Sprintf("%s(%s)", m.function, m.argument.Meaning()))
}

func skippingNull[V any](index int, a operators.Aggregator[contribution, V], convert func(V) any) operators.Aggregator[contribution, any] {
	hasTerm := func(c contribution) bool { return c.Terms[index].Of != nil }
	return operators.Aggregator[contribution, any](aggregate.Where(aggregate.Spec[contribution, V](a), hasTerm, convert))
}

// A total adds integers apart from other numbers, so that they stay exact. It is part of the stored format.
type total struct {
	Whole    int64
	Fraction float64
}

func (t total) value() any {
	if t.Fraction == 0 {
		return int(t.Whole)
	}
	return float64(t.Whole) + t.Fraction
}

func summing(name string, term func(contribution) record.Value) operators.Aggregator[contribution, total] {
	merge := func(a, b total) (total, error) {
		whole, fits := record.Add(int(a.Whole), int(b.Whole))
		if !fits || math.IsInf(a.Fraction+b.Fraction, 0) {
			return a, fmt.Errorf("the sum for %s no longer fits in 64 bits", name)
		}
		return total{int64(whole), a.Fraction + b.Fraction}, nil
	}
	return operators.Fold(func(sum total, c contribution) (total, error) {
		if whole, ok := record.AsInt(term(c).Of); ok {
			return merge(sum, total{Whole: int64(whole)})
		}
		fraction, _ := term(c).Of.(float64)
		return merge(sum, total{Fraction: fraction})
	}).WithMerge(merge)
}

// extreme is no Fold, because that would copy its total for each record.
func extreme(function string, term func(contribution) record.Value) operators.Aggregator[contribution, record.Value] {
	pick := func(a, b record.Value) (record.Value, error) {
		switch order, ok := record.Compare(a.Of, b.Of); {
		case !ok && a.Of != nil:
			return a, fmt.Errorf("%s() cannot compare %s and %s", function, record.Describe(a.Of), record.Describe(b.Of))
		case ok && (order < 0) == (function == "min"):
			return a, nil
		}
		return b, nil
	}
	return operators.Aggregator[contribution, record.Value](aggregate.Recipe[contribution, record.Value, record.Value, record.Value]{
		Name: function,
		Prepare: func(best *record.Value, c *contribution, _ *flow.Meta) (record.Value, error) {
			return pick(*best, term(*c))
		},
		Apply: aggregate.Assign[record.Value],
		Merge: func(best, other *record.Value) (err error) {
			*best, err = pick(*best, *other)
			return err
		},
		Result: func(best *record.Value, _ bool) (record.Value, error) { return *best, nil },
	}.Spec(true))
}
