package sql

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/sql/functions"
	"github.com/sluice/sluice/internal/sql/syntax"
)

// bind gives a whole expression, over the leaves of the scope's node.
func (s *scope) bind(e *syntax.Expr) *scalar { return s.grouping.regrouped(e.From, s.term(e)) }

func (s *scope) condition(e *syntax.Expr) *scalar { return s.truth(e.From, s.bind(e)) }

// term gives a part of one, which may still be of the rows before they are grouped.
func (s *scope) term(e *syntax.Expr) *scalar {
	switch e.Kind {
	case syntax.Name:
		return s.name(e)
	case syntax.Member:
		return s.member(e)
	case syntax.Number:
		return number(e)
	case syntax.String:
		return text(e.Text)
	case syntax.Interval:
		if e.Months != 0 {
			fail(e.From, "months and years differ in length, so they can only be added to a time or taken from one")
		}
		return duration(e.Duration)
	case syntax.Operator:
		return s.operator(e)
	case syntax.Call:
		return s.call(e)
	case syntax.Cast:
		return s.cast(e.From, s.term(e.Args[0]), targetOf(e.Type), e.Text == "TRY_CAST")
	case syntax.Subquery:
		const isRequired = false
		return s.subquery(e, isRequired)
	}
	fail(e.From, "* can stand only in a select list, and in COUNT(*)")
	return nil
}

func (s *scope) terms(all []*syntax.Expr) []*scalar { return each(all, s.term) }

func duration(d time.Duration) *scalar {
	return constant(rows.OfDuration(d), rows.TypeOf(rows.Duration))
}

func literalType(decimal rows.Value) rows.Type {
	return rows.Type{Kind: rows.Decimal, Precision: min(max(decimal.Digits(), decimal.Scale()+1), functions.MaxPrecision), Scale: decimal.Scale()}
}

func number(e *syntax.Expr) *scalar {
	v, isNumber := rows.ParseNumber(e.Text)
	n, isWhole := v.AsInt()
	switch f, fits := v.AsFloat(); {
	case strings.ContainsAny(e.Text, "eE") && isNumber && fits:
		return constant(rows.OfFloat(f), functions.Double)
	case !isNumber || !fits || len(strings.Trim(e.Text, "-.")) > 2*functions.MaxPrecision || max(v.AsDecimal().Digits(), v.Scale()) > functions.MaxPrecision:
		fail(e.From, "a number may have at most %d digits, or be a DOUBLE such as 1.5e40", functions.MaxPrecision)
	case !isWhole || strings.Contains(e.Text, "."):
		return constant(v.AsDecimal(), literalType(v.AsDecimal()))
	case n < math.MinInt32 || n > math.MaxInt32:
		return constant(v, functions.BigInt)
	}
	return integer(int(n))
}

func (s *scope) operator(e *syntax.Expr) *scalar {
	at := e.From
	if shifted := s.byMonths(e); shifted != nil {
		return shifted
	}
	a := s.terms(e.Args)
	switch e.Text {
	case "NULL":
		return null
	case "TRUE":
		return yes
	case "FALSE":
		return no
	case "AND", "OR":
		return connect(e.Text, each(a, func(operand *scalar) *scalar { return s.truth(at, operand) })...)
	case "NOT":
		return not(s.truth(at, a[0]))
	case "IS NULL":
		return isNull(a[0])
	case "IS TRUE", "IS FALSE":
		return is(e.Text, rows.OfBool(e.Text == "IS TRUE"), s.truth(at, a[0]))
	case "=", "<>", "<", "<=", ">", ">=", "IS DISTINCT FROM":
		return s.compare(at, e.Text, a[0], a[1])
	case "BETWEEN":
		return connect("AND", s.compare(at, ">=", a[0], a[1]), s.compare(at, "<=", a[0], a[2]))
	case "IN":
		return s.among(at, a[0], a[1:])
	case "LIKE":
		return like(at, a)
	case "CASE":
		return s.cases(at, a)
	case "CASE OF":
		for i := 1; i < len(a)-1; i += 2 {
			a[i] = s.compare(at, "=", a[0], a[i])
		}
		return s.cases(at, a[1:])
	case "||":
		return s.function(at, "CONCAT", each(a, func(operand *scalar) *scalar { return s.converted(at, operand, functions.Text) })...)
	case "NEGATE":
		return apply(at, e.Text, func(a []plan.Expr) (plan.Expr, error) { return functions.Negative(s.Plan, a[0]) }, a[0])
	case "[]":
		return item(at, a[0], a[1])
	case "ARRAY":
		return array(s.unified(at, a)...)
	case "MAP":
		return s.mapOf(at, a)
	case "ROW":
		refuse(at, "a list of values in brackets", "compare them one by one, or make a value with JSON_OBJECT")
	}
	return s.arithmetic(at, e.Text, a[0], a[1])
}

// byMonths gives nil unless a number of months is added to a time, or taken from it.
func (s *scope) byMonths(e *syntax.Expr) *scalar {
	i := slices.IndexFunc(e.Args, func(arg *syntax.Expr) bool { return arg.Months != 0 })
	if i < 0 || e.Text != "+" && (e.Text != "-" || i == 0) {
		return nil
	}
	return s.function(e.From, "TIMESTAMPADD", text("MONTH"), integer(signOf(e.Text)*e.Args[i].Months), s.term(e.Args[1-i]))
}

func signOf(op string) int { return map[string]int{"+": 1, "-": -1}[op] }

func (b *binder) arithmetic(at int, op string, x, y *scalar) *scalar {
	const day = 24 * time.Hour
	switch {
	case x.isNull() && !y.isNull():
		return constant(rows.Nil(), y.Type)
	case y.isNull():
		return constant(rows.Nil(), x.Type)
	case x.Type.Kind == rows.Date && y.value != nil && y.value.Kind() == rows.Duration && y.value.Duration()%day == 0 && signOf(op) != 0:
		return b.function(at, "TIMESTAMPADD", text("DAY"), integer(signOf(op)*int(y.value.Duration()/day)), x)
	}
	return apply(at, op, func(a []plan.Expr) (plan.Expr, error) { return functions.Arithmetic(b.Plan, op, a[0], a[1]) }, x, y)
}

// sure is for an operation that cannot be refused.
func sure(at int, op string, build func(a []plan.Expr) plan.Expr, args ...*scalar) *scalar {
	return apply(at, op, func(a []plan.Expr) (plan.Expr, error) { return build(a), nil }, args...)
}

func array(items ...*scalar) *scalar {
	return sure(0, "ARRAY", func(a []plan.Expr) plan.Expr {
		list := plan.List(a)
		list.Type = rows.ArrayOf(a[0].Type)
		return list
	}, items...)
}

func item(at int, owner, key *scalar) *scalar {
	isMap := owner.Type.Kind == rows.Object && len(owner.Type.Columns) == 0
	switch {
	case owner.Type.Kind == rows.List && !plan.KindsOf(rows.Int).Admits(key.Type):
		fail(at, "an array's index is a whole number, from 1")
	case owner.Type.Kind == rows.List && key.value != nil && !key.value.IsNull() && key.value.Sign() <= 0:
		fail(at, "an array's first item is [1]")
	case owner.Type.Kind != rows.List && !isMap && !owner.Type.IsJSON():
		fail(at, "a value of type %s is no array or map", owner.Type)
	}
	return sure(at, "ITEM", func(a []plan.Expr) plan.Expr { return functions.Item(a[0], a[1]) }, owner, key)
}

func (b *binder) mapOf(at int, a []*scalar) *scalar {
	if len(a)%2 != 0 {
		fail(at, "write it as MAP['a', 1, 'b', 2]")
	}
	var values []*scalar
	for pair := range slices.Chunk(a, 2) {
		values = append(values, pair[1])
	}
	for i, v := range b.unified(at, values) {
		a[2*i+1] = v
	}
	return sure(at, "MAP", func(a []plan.Expr) plan.Expr {
		return functions.Unary(functions.MapOf(functions.Text, a[1].Type), plan.List(a), functions.Pairs)
	}, a...)
}

func like(at int, a []*scalar) *scalar {
	escape := ""
	if len(a) > 2 {
		if a[2].value == nil || len([]rune(a[2].value.Text())) != 1 {
			fail(at, "ESCAPE takes one character in quotes")
		}
		escape = a[2].value.Text()
	}
	for _, operand := range a {
		if !plan.KindsOf(rows.Text).Admits(operand.Type) {
			fail(at, "LIKE needs text, and not %s; convert it with CAST", operand.Type)
		}
	}
	return apply(at, "LIKE", func(a []plan.Expr) (plan.Expr, error) { return functions.Like(a[0], a[1], escape) }, a...)
}
