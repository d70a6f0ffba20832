package format

import (
	"fmt"
	"time"

	"github.com/sluice/sluice/sink/internal/opaque"
	"github.com/sluice/sluice/sink/internal/rolling"
)

// A Column is one field of a CSV or Parquet file.
type Column[T any] opaque.Box[rolling.Column[T]]

// A Value is what a column can hold. Bytes are in Base64 in CSV.
type Value interface {
	string | int | int64 | float64 | bool | time.Time | []byte
}

// Field returns a column that every record has a value for.
func Field[T any, V Value](name string, get func(T) V) Column[T] {
	kind, cellOf := cells[V]()
	column := rolling.Column[T]{Name: name, Kind: kind}
	if get != nil {
		column.Get = func(record T) (rolling.Cell, error) { return cellOf(get(record)), nil }
	}
	return opaque.Wrap[Column[T]](column)
}

// Optional returns a column that is null, or empty in CSV, unless get says ok. An error marks the record as bad.
func Optional[T any, V Value](name string, get func(T) (value V, ok bool, err error)) Column[T] {
	kind, cellOf := cells[V]()
	return optional(rolling.Column[T]{Name: name, Kind: kind}, get, cellOf)
}

// Decimal returns an optional column of exact numbers, given as text such as -19.90. It has up to precision digits,
// of which scale come after the point. A number that would have to be rounded marks the record as bad. With
// precision and scale 0, CSV has the digits as they are given, and Parquet has DECIMAL(38,18).
func Decimal[T any](name string, precision, scale int, get func(T) (digits string, ok bool, err error)) Column[T] {
	_, cellOf := cells[string]()
	return optional(rolling.Column[T]{Name: name, Kind: rolling.Decimal, Precision: precision, Scale: scale}, get, cellOf)
}

// Date returns an optional column of the day that a time falls on in its own zone.
func Date[T any](name string, get func(T) (time.Time, bool, error)) Column[T] {
	column := rolling.Column[T]{Name: name, Kind: rolling.Date}
	if get == nil {
		return opaque.Wrap[Column[T]](column)
	}
	return optional(column, func(record T) (time.Time, bool, error) {
		at, ok, err := get(record)
		year, month, day := at.Date()
		if ok && err == nil && (year < 0 || year > 9999) {
			err = fmt.Errorf("readers do not take the year %d: give a date in the years 0 to 9999", year)
		}
		return time.Date(year, month, day, 0, 0, 0, 0, time.UTC), ok, err
	}, func(day time.Time) rolling.Cell { return rolling.Cell{Time: day} })
}

func optional[T, V any](column rolling.Column[T], get func(T) (V, bool, error), cellOf func(V) rolling.Cell) Column[T] {
	column.Optional = true
	if get != nil {
		column.Get = func(record T) (rolling.Cell, error) {
			value, ok, err := get(record)
			if err != nil {
				return rolling.Cell{}, fmt.Errorf("column %s: %w", column.Name, err)
			}
			if !ok {
				return rolling.Cell{Null: true}, nil
			}
			return cellOf(value), nil
		}
	}
	return opaque.Wrap[Column[T]](column)
}

// cells looks at the type once, so that no value is put into an interface.
func cells[V Value]() (rolling.Kind, func(V) rolling.Cell) {
	var kind rolling.Kind
	var cellOf any
	switch any(*new(V)).(type) {
	case string:
		kind, cellOf = rolling.Text, func(v string) rolling.Cell { return rolling.Cell{Text: v} }
	case int:
		kind, cellOf = rolling.Int, func(v int) rolling.Cell { return rolling.Cell{Int: int64(v)} }
	case int64:
		kind, cellOf = rolling.Int, func(v int64) rolling.Cell { return rolling.Cell{Int: v} }
	case float64:
		kind, cellOf = rolling.Float, func(v float64) rolling.Cell { return rolling.Cell{Float: v} }
	case bool:
		kind, cellOf = rolling.Bool, func(v bool) rolling.Cell { return rolling.Cell{Bool: v} }
	case []byte:
		kind, cellOf = rolling.Bytes, func(v []byte) rolling.Cell { return rolling.Cell{Bytes: v} }
	case time.Time:
		kind, cellOf = rolling.Time, func(v time.Time) rolling.Cell { return rolling.Cell{Time: v} }
	}
	return kind, cellOf.(func(V) rolling.Cell)
}
