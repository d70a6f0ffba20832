package files

import (
	"slices"
	"time"

	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/internal/jobfile/record"
	"github.com/sluice/sluice/internal/jobfile/settings"
	"github.com/sluice/sluice/sink/format"
)

func (l *Layout) columns(s build.Scope) []format.Column[record.Record] {
	types := map[string]string{}
	for i, t := range l.Types {
		if !slices.ContainsFunc(l.Columns, func(c settings.Entry[build.Expression]) bool { return c.Name == t.Name }) {
			s.Add(&l.Types[i].Value, "types names %s, which is not one of the columns", t.Name)
		}
		types[t.Name] = t.Value
	}
	columns := make([]format.Column[record.Record], len(l.Columns))
	for i := range l.Columns {
		switch name, e := l.Columns[i].Name, &l.Columns[i].Value; types[name] {
		case "int":
			columns[i] = column(s, name, e, "a whole number", func(value any) (int64, bool) {
				n, ok := record.AsInt(value)
				return int64(n), ok
			})
		case "float":
			columns[i] = column(s, name, e, "a number", record.AsFloat)
		case "bool":
			columns[i] = column(s, name, e, "true or false", func(value any) (truth, ok bool) {
				truth, ok = value.(bool)
				return truth, ok
			})
		case "time":
			get := s.Time(e, l.clock(), build.Optional)
			columns[i] = format.Optional(name, func(r record.Record) (time.Time, bool, error) {
				at, err := get(r)
				return at.UTC(), !at.IsZero(), err
			})
		default:
			columns[i] = column(s, name, e, "text or JSON", record.AsTextOrJSON)
		}
	}
	return columns
}

type cell[V format.Value] struct {
	value V
	set   bool
}

func column[V format.Value](s build.Scope, name string, e *build.Expression, wanted string, convert func(any) (V, bool)) format.Column[record.Record] {
	get := build.Typed(s, e, wanted, func(value any) (cell[V], bool) {
		converted, ok := convert(value)
		return cell[V]{converted, value != nil}, ok || value == nil
	})
	return format.Optional(name, func(r record.Record) (V, bool, error) {
		c, err := get(r)
		return c.value, c.set, err
	})
}
