package sql

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/plan/spelling"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/sql/functions"
	"github.com/sluice/sluice/internal/sql/syntax"
)

var targets = map[string]functions.Target{
	"BOOLEAN": {Type: functions.Boolean},
	"TINYINT": {Type: functions.Int, Limit: math.MaxInt8}, "SMALLINT": {Type: functions.Int, Limit: math.MaxInt16},
	"INT": {Type: functions.Int, Limit: math.MaxInt32}, "INTEGER": {Type: functions.Int, Limit: math.MaxInt32}, "BIGINT": {Type: functions.BigInt},
	"DECIMAL": {Type: functions.Decimal(10, 0)}, "DEC": {Type: functions.Decimal(10, 0)}, "NUMERIC": {Type: functions.Decimal(10, 0)},
	"FLOAT": {Type: functions.Double}, "DOUBLE": {Type: functions.Double},
	"STRING": {Type: functions.Text}, "VARCHAR": {Type: functions.Text}, "CHAR": {Type: functions.Text, Length: 1, Pads: true},
	"BYTES": {Type: rows.TypeOf(rows.Bytes)}, "VARBINARY": {Type: rows.TypeOf(rows.Bytes)},
	"DATE": {Type: functions.Date}, "TIMESTAMP": {Type: functions.Timestamp}, "TIMESTAMP_LTZ": {Type: functions.Timestamp},
}

func targetOf(t *syntax.Type) functions.Target {
	inner := each(t.Inner, func(t *syntax.Type) rows.Type { return targetOf(t).Type })
	switch {
	case t.Name == "ARRAY" && len(inner) == 1:
		return functions.Target{Type: rows.ArrayOf(inner[0])}
	case t.Name == "MAP" && len(inner) == 2:
		return functions.Target{Type: functions.MapOf(inner[0], inner[1])}
	case t.Name == "ROW" && len(inner) > 0:
		row := rows.TypeOf(rows.Object)
		for i, name := range t.Fields {
			row.Columns = append(row.Columns, rows.Column{Name: name, Type: inner[i]})
		}
		return functions.Target{Type: row}
	case t.Name == "TIME":
		refuse(t.From, "the type TIME", "use DATE_FORMAT(t, 'HH:mm:ss')")
	}
	to, isKnown := targets[t.Name]
	if !isKnown || len(inner) > 0 {
		fail(t.From, "there is no such type; %s, ARRAY<T>, MAP<K, V> and ROW<name T>", spelling.Suggest(t.Name, "the types", slices.Sorted(maps.Keys(targets))))
	}
	if len(t.Numbers) > 0 {
		return sized(to, t)
	}
	return to
}

func sized(to functions.Target, t *syntax.Type) functions.Target {
	const longestPadding = 1 << 16
	switch n, scale := t.Numbers[0], slices.Concat(t.Numbers, []int{0})[1]; {
	case to.Kind == rows.Decimal && len(t.Numbers) <= 2 && 1 <= n && n <= functions.MaxPrecision && scale <= n:
		to.Type = functions.Decimal(n, scale)
	case to.Kind == rows.Text && len(t.Numbers) == 1 && n > 0 && (!to.Pads || n <= longestPadding):
		to.Length = n
	case to.Kind == rows.Time && len(t.Numbers) == 1 && n <= 9:
		to.Step = time.Duration(math.Pow10(9 - n))
	default:
		fail(t.From, "%s cannot have these numbers; there are DECIMAL(38, 2) at most, VARCHAR(n), CHAR(n) and TIMESTAMP(9) at most", t.Name)
	}
	return to
}

func (b *binder) cast(at int, s *scalar, to functions.Target, onlyTries bool) *scalar {
	op, isPlain := "CAST AS "+to.String(), to.Length == 0 && to.Step == 0 && (to.Limit == 0 || to.Limit == math.MaxInt32)
	// A cast to what it is keeps a time the event time.
	if isPlain && s.Type.String() == to.String() {
		return s
	} else if !isPlain {
		op += fmt.Sprint(" of ", to.Length, to.Pads, to.Step, to.Limit)
	}
	if onlyTries {
		op = "TRY_" + op
	}
	return apply(at, op, func(a []plan.Expr) (plan.Expr, error) { return functions.Cast(a[0], to, onlyTries, b.Plan.Zone) }, s)
}

// converted is a cast that the query has not asked for.
func (b *binder) converted(at int, s *scalar, to rows.Type) *scalar {
	if to.IsJSON() || to.Kind == rows.Object {
		return retyped(s, to)
	}
	const onlyTries = false
	return b.cast(at, s, functions.Target{Type: to}, onlyTries)
}

// retyped is for a type that holds the values as they are.
func retyped(s *scalar, to rows.Type) *scalar {
	if s.Type.String() == to.String() {
		return s
	}
	return sure(0, "AS "+to.String(), func(a []plan.Expr) plan.Expr { a[0].Type = to; return a[0] }, s)
}

// unified gives values that stand in for each other one type.
func (b *binder) unified(at int, items []*scalar) []*scalar {
	typed := where(items, func(s *scalar) bool { return !s.isNull() })
	if len(typed) == 0 {
		return items
	}
	t := typed[0].Type
	for _, s := range typed[1:] {
		common, exists := functions.Common(t, s.Type)
		if !exists {
			fail(at, "these values must have one type, but are %s and %s; convert one with CAST", t, s.Type)
		}
		t = common
	}
	return each(items, func(s *scalar) *scalar { return b.converted(at, s, t) })
}
