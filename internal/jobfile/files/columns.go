package files

import (
	"slices"
	"time"

	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/internal/jobfile/settings"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/sink/format"
)

// A columnType is any type, or the word time.
type columnType struct{ rows.Type }

func (t *columnType) UnmarshalText(text []byte) error {
	if string(text) == "time" {
		text = []byte("timestamp")
	}
	err := t.Type.UnmarshalText(text)
	t.Small = false // A file's integers all have 64 bits.
	return err
}

func (l *Layout) columns(s build.Scope) []format.Column[rows.Row] {
	types := map[string]rows.Type{}
	for i, t := range l.Types {
		if !slices.ContainsFunc(l.Columns, func(c settings.Entry[build.Expression]) bool { return c.Name == t.Name }) {
			s.Add(&l.Types[i].Value, "types names %s, which is not one of the columns", t.Name)
		}
		types[t.Name] = t.Value.Type
	}
	columns := make([]format.Column[rows.Row], len(l.Columns))
	for i := range l.Columns {
		name, e := l.Columns[i].Name, &l.Columns[i].Value
		compiled := s.Compile(e, e)
		t, stated := types[name]
		// In CSV a time stays text, and so keeps its zone.
		if !stated && s.Plan.Typed && (l.Format != "csv" || compiled.Type.Kind != rows.Time) {
			t = compiled.Type
		}
		if t.Kind == rows.Time && t.Pattern == "" && t.Unit == "" {
			columns[i] = timeColumn(name, s.Time(e, l.clock(), build.Optional))
			continue
		}
		convert := t.Converter(s.Plan.Zone)
		columns[i] = column(name, t, func(r rows.Row) (rows.Value, error) {
			v, err := compiled.Eval(r)
			if err != nil {
				return v, err
			}
			return convert(v)
		})
	}
	return columns
}

func timeColumn(name string, get build.Getter[time.Time]) format.Column[rows.Row] {
	return format.Optional(name, func(r rows.Row) (time.Time, bool, error) {
		at, err := get(r)
		return at.UTC(), !at.IsZero(), err
	})
}

func column(name string, t rows.Type, get build.Getter[rows.Value]) format.Column[rows.Row] {
	switch t.Kind {
	case rows.Int:
		return format.Optional(name, cells(get, func(v rows.Value) int64 {
			n, _ := v.AsInt()
			return n
		}))
	case rows.Float:
		return format.Optional(name, cells(get, func(v rows.Value) float64 {
			f, _ := v.AsFloat()
			return f
		}))
	case rows.Bool:
		return format.Optional(name, cells(get, rows.Value.Bool))
	case rows.Decimal:
		return format.Decimal(name, t.Precision, t.Scale, cells(get, rows.Value.String))
	case rows.Date:
		return format.Date(name, cells(get, rows.Value.Time))
	case rows.Time:
		return format.Optional(name, cells(get, func(v rows.Value) time.Time { return v.Time().UTC() }))
	case rows.Bytes:
		return format.Optional(name, cells(get, func(v rows.Value) []byte { return []byte(v.Text()) }))
	}
	return format.Optional(name, cells(get, rows.Value.String))
}

func cells[V any](get build.Getter[rows.Value], cellOf func(rows.Value) V) func(rows.Row) (V, bool, error) {
	return func(r rows.Row) (V, bool, error) {
		v, err := get(r)
		return cellOf(v), !v.IsNull(), err
	}
}
