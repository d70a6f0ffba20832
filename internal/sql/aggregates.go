package sql

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/sql/functions"
	"github.com/sluice/sluice/internal/sql/syntax"
)

// A total is one of plan's measures, of a group or of a frame.
type total struct {
	function string
	of       *scalar
	frame    frame
	// partOf names the aggregate that has it to itself, if one does.
	partOf string
}

func (t *total) measure(in lowered, name string) plan.Measure {
	m := plan.Measure{Name: name, Function: t.function, Argument: in.compile(t.of)}
	if condition, of := t.filter(); condition != nil {
		m.Filter = &plan.Filter{Condition: in.compile(condition), Argument: in.compile(of)}
	}
	return m
}

// filter takes apart an argument that is null unless a condition holds, as FILTER makes it.
func (t *total) filter() (condition, of *scalar) {
	guarded := t.of
	for t.function == "count" && len(guarded.args) == 1 {
		guarded = guarded.args[0]
	}
	if guarded.op != "CASE" || len(guarded.args) != 3 || guarded.isVolatile || guarded.args[2].value == nil || !guarded.args[2].value.IsNull() {
		return nil, nil
	}
	switch condition, of = guarded.args[0], guarded.args[1]; {
	case guarded == t.of:
		return condition, of
	case t.of.is(not(isNull(guarded))):
		return condition, not(isNull(of))
	}
	return nil, nil
}

// An aggregating works one call out from totals.
type aggregating struct {
	*binder
	at         int
	isDistinct bool
	// add gives the leaf of a total.
	add func(function string, of *scalar, t rows.Type) *scalar
}

// An aggregate leaves nulls out.
type aggregate struct {
	usage, doc string
	takes      plan.Kinds
	bind       func(a aggregating, of *scalar) *scalar
}

var aggregates = []aggregate{
	{"COUNT(value)", "Counts the values that are not null, or with * the rows", plan.Anything, aggregating.count},
	{"SUM(number)", "Null for no values, as are the rest. That of integers is a BIGINT", plan.Numbers, aggregating.sum},
	{"AVG(number)", "Of integers an integer, cut towards zero. AVG(n * 1.0) has places", plan.Numbers, aggregating.average},
	{"MIN(value)", "The lowest", plan.Scalars, picking("min")},
	{"MAX(value)", "The highest", plan.Scalars, picking("max")},
	{"FIRST_VALUE(value)", "The earliest in event time. Not for rows that change", plan.Anything, picking("first")},
	{"LAST_VALUE(value)", "The latest, likewise", plan.Anything, picking("last")},
	{"APPROX_COUNT_DISTINCT(value)", "An estimate, in a fixed amount of state. For rows that change it is exact", plan.Anything, func(a aggregating, of *scalar) *scalar {
		return a.add("approx_count_distinct", of, functions.BigInt)
	}},
	{"VAR_POP(number)", "The variance, as a DOUBLE", plan.Numbers, spread(0, false)},
	{"VAR_SAMP(number)", "That of a sample. VARIANCE is the same", plan.Numbers, spread(1, false)},
	{"STDDEV_POP(number)", "The standard deviation", plan.Numbers, spread(0, true)},
	{"STDDEV_SAMP(number)", "That of a sample. STDDEV is the same", plan.Numbers, spread(1, true)},
}

// isCompound says that it is worked out from several totals, which must all have had the same rows.
func (a aggregate) isCompound() bool {
	return a.name() == "AVG" || strings.HasPrefix(a.usage, "VAR") || strings.HasPrefix(a.usage, "STDDEV")
}

func (a aggregate) name() string { return plan.Function{Usage: a.usage}.Name() }

func aggregateOf(e *syntax.Expr) *aggregate {
	if i := slices.IndexFunc(aggregates, func(a aggregate) bool { return e.Kind == syntax.Call && a.name() == nameOf(e) }); i >= 0 {
		return &aggregates[i]
	}
	return nil
}

func hasAggregate(e *syntax.Expr) bool {
	if e == nil {
		return false
	} else if e.Over == nil {
		return aggregateOf(e) != nil || slices.ContainsFunc(e.Args, hasAggregate)
	}
	return slices.ContainsFunc(slices.Concat(e.Args, e.Over.PartitionBy, each(e.Over.OrderBy, func(o syntax.Order) *syntax.Expr { return o.Expr })), hasAggregate)
}

// aggregated binds a call whose argument is of this scope.
func (s *scope) aggregated(e *syntax.Expr, add func(function string, of *scalar, t rows.Type) *scalar) *scalar {
	a, of := aggregateOf(e), yes
	checkCount(e.From, a.usage, len(e.Args))
	if e.Args[0].Kind != syntax.Star || a.name() != "COUNT" || e.IsDistinct {
		of = s.bind(e.Args[0])
	}
	if !a.takes.Admits(of.Type) || of.Type.Kind == rows.Duration {
		fail(e.Args[0].From, "%s cannot take a value of type %s; convert it with CAST", a.name(), of.Type)
	}
	if e.Filter != nil {
		of = s.cases(e.From, []*scalar{s.condition(e.Filter), of, null})
	}
	return a.bind(aggregating{s.binder, e.From, e.IsDistinct, add}, of)
}

func (a aggregating) count(of *scalar) *scalar {
	if a.isDistinct {
		return a.add("count_distinct", of, functions.BigInt)
	} else if of.value == nil && !plan.KindsOf(rows.Bool).Admits(of.Type) {
		return a.add("count", of, functions.BigInt)
	}
	return a.add("count", not(isNull(of)), functions.BigInt) // The measure would leave false out.
}

func (a aggregating) sum(of *scalar) *scalar {
	t := rows.TypeOf(of.Type.Kind)
	if of.Type.Precision > 0 {
		t = functions.Decimal(functions.MaxPrecision, of.Type.Scale)
	}
	if a.isDistinct {
		return a.converted(a.at, a.add("sum_distinct", of, rows.TypeOf(rows.Decimal)), t)
	}
	return a.add("sum", of, t)
}

func (a aggregating) average(of *scalar) *scalar {
	t := of.Type
	if t.Precision > 0 {
		t = rows.Type{Kind: rows.Decimal, Precision: functions.MaxPrecision, Scale: max(t.Scale, 6)}
	}
	return sure(a.at, "AVG AS "+t.String(), func(e []plan.Expr) plan.Expr { return functions.Quotient(t, e[0], e[1]) }, a.sum(of), a.count(of))
}

func picking(function string) func(aggregating, *scalar) *scalar {
	return func(a aggregating, of *scalar) *scalar {
		if of.Type.Kind == rows.Bool {
			return a.converted(a.at, a.add(function, a.converted(a.at, of, functions.Int), functions.Int), functions.Boolean)
		}
		return a.add(function, of, of.Type)
	}
}

// spread adds up exact squares, since those of doubles would cancel each other's digits.
func spread(lost int, takesRoot bool) func(aggregating, *scalar) *scalar {
	return func(a aggregating, of *scalar) *scalar {
		if a.isDistinct {
			refuse(a.at, "DISTINCT in this aggregate", "use SELECT DISTINCT in a subquery")
		}
		do := func(x *scalar, op string, y *scalar) *scalar { return a.arithmetic(a.at, op, x, y) }
		exact := a.converted(a.at, of, rows.TypeOf(rows.Decimal))
		n, sum := a.count(of), a.sum(exact)
		scatter := a.converted(a.at, do(do(n, "*", a.sum(do(exact, "*", exact))), "-", do(sum, "*", sum)), functions.Double)
		result := do(do(scatter, "/", n), "/", do(n, "-", integer(lost)))
		if takesRoot {
			result = a.function(a.at, "SQRT", result)
		}
		return a.cases(a.at, []*scalar{a.compare(a.at, ">", n, integer(lost)), result, null})
	}
}
