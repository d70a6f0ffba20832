package format

import (
	"fmt"
	"time"

	"github.com/sluice/sluice/sink/internal/opaque"
	"github.com/sluice/sluice/sink/internal/rolling"
)

// A Column is one field of a CSV or Parquet file.
type Column[T any] opaque.Box[rolling.Column[T]]

// A Value is what a column can hold.
type Value interface {
	string | int | int64 | float64 | bool | time.Time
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
	column := rolling.Column[T]{Name: name, Kind: kind, Optional: true}
	if get != nil {
		column.Get = func(record T) (rolling.Cell, error) {
			value, ok, err := get(record)
			if err != nil {
				return rolling.Cell{}, fmt.Errorf("column %s: %w", name, err)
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
	case time.Time:
		kind, cellOf = rolling.Time, func(v time.Time) rolling.Cell { return rolling.Cell{Time: v} }
	}
	return kind, cellOf.(func(V) rolling.Cell)
}
