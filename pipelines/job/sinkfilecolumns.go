package job

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/sluice/sluice/sink/format"
)

func (s *filesSpec) columns(b *builder, unit epochUnit) []format.Column[record] {
	types := map[string]string{}
	for _, t := range s.Types {
		if !slices.ContainsFunc(s.Columns, func(c setting) bool { return c.key == t.key }) {
			b.add(t.at, "types names %s, which is not one of the columns", t.key)
		}
		types[t.key] = b.choice(t, "text", "int", "float", "bool", "time")
	}
	columns := make([]format.Column[record], len(s.Columns))
	for i, c := range s.Columns {
		switch e := b.expression(c, c.value); types[c.key] {
		case "int":
			columns[i] = fileColumn(c.key, e, "a whole number", intCell)
		case "float":
			columns[i] = fileColumn(c.key, e, "a number", floatCell)
		case "bool":
			columns[i] = fileColumn(c.key, e, "true or false", boolCell)
		case "time":
			columns[i] = fileColumn(c.key, e, unit.wanted(), unit.asTime)
		default:
			columns[i] = fileColumn(c.key, e, "text or JSON", textCell)
		}
	}
	return columns
}

func fileColumn[V format.Value](name string, e expression, wanted string, convert func(any) (V, bool)) format.Column[record] {
	return format.Optional(name, func(r record) (cell V, ok bool, _ error) {
		value, err := e.evaluate(r)
		if err != nil || value == nil {
			return cell, false, err
		}
		if cell, ok = convert(value); !ok {
			err = fmt.Errorf("%s is %s, but must be %s", e.text, describe(value), wanted)
		}
		return cell, ok, err
	})
}

// textCell writes a list or an object as JSON.
func textCell(value any) (string, bool) {
	if at, ok := value.(time.Time); ok {
		return at.Format(time.RFC3339Nano), true
	}
	if text, ok := asText(value); ok {
		return text, true
	}
	text, err := anyJSON.Encode(nil, value)
	return string(text), err == nil
}

func intCell(value any) (int64, bool) {
	switch value := value.(type) {
	case int:
		return int64(value), true
	case int64:
		return value, true
	case float64:
		return int64(value), value == math.Trunc(value) && math.Abs(value) <= 1<<53
	}
	return 0, false
}

func floatCell(value any) (float64, bool) {
	if number, ok := value.(float64); ok {
		return number, true
	}
	number, ok := intCell(value)
	return float64(number), ok
}

func boolCell(value any) (truth, ok bool) {
	truth, ok = value.(bool)
	return truth, ok
}

func (unit epochUnit) asTime(value any) (time.Time, bool) {
	switch value := value.(type) {
	case time.Time:
		return value, true
	case int64:
		return unit.asTime(int(value))
	}
	at, err := timeOf(value, unit)
	return at.UTC(), err == nil
}

func (unit epochUnit) wanted() string {
	return fmt.Sprintf("a time such as 2026-01-02T15:04:05+08:00, or a number of %s since 1970 (time_unit sets the unit)", unit.name)
}
