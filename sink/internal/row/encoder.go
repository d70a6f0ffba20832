package row

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A Column takes one value from each record.
type Column[T any] struct {
	name   string
	encode func(dst []byte, record T) ([]byte, error)
}

// NewColumn makes a column from a function that calls [Append] once.
func NewColumn[T any](name string, encode func(dst []byte, record T) ([]byte, error)) Column[T] {
	return Column[T]{name, encode}
}

// NullIf returns a column that is null for some records.
func NullIf[T any](column Column[T], isNull func(T) bool) Column[T] {
	return NewColumn(column.name, func(dst []byte, record T) ([]byte, error) {
		if isNull(record) {
			return Append(dst, Null, ""), nil
		}
		return column.encode(dst, record)
	})
}

// An Encoder turns values into records.
type Encoder[T any] struct {
	Layout Layout
	// Ops are the operations that its records may have.
	Ops []Op

	columns []Column[T]
	opOf    func(T) (Op, error)
}

// NewEncoder checks a mapping. With no opOf, records are upserts if there is a key, or else inserts.
func NewEncoder[T any](columns []Column[T], key []string, opOf func(T) (Op, error)) (*Encoder[T], error) {
	e := &Encoder[T]{Layout: Layout{Version: version, Keys: len(key)}, opOf: opOf}
	switch {
	case len(columns) == 0:
		return nil, errors.New("give at least one column")
	case opOf != nil && len(key) == 0:
		return nil, errors.New("an operation chosen by the record needs a key; name its columns")
	case opOf != nil:
		e.Ops = []Op{Insert, Upsert, Delete}
	case len(key) > 0:
		e.Ops = []Op{Upsert}
	default:
		e.Ops = []Op{Insert}
	}
	others := slices.Clone(columns)
	for _, name := range key {
		i := slices.IndexFunc(others, func(c Column[T]) bool { return c.name == name })
		if i < 0 {
			return nil, fmt.Errorf("the key names %q twice, or it is not among the columns", name)
		}
		e.columns = append(e.columns, others[i])
		others = slices.Delete(others, i, i+1)
	}
	e.columns = append(e.columns, others...)
	for _, column := range e.columns {
		if column.name == "" || strings.ContainsRune(column.name, 0) || slices.Contains(e.Layout.Columns, column.name) {
			return nil, fmt.Errorf("the column name %q is empty, repeated or has a NUL; give each column a name of its own", column.name)
		}
		e.Layout.Columns = append(e.Layout.Columns, column.name)
	}
	return e, nil
}

// Encode appends a record to dst.
func (e *Encoder[T]) Encode(dst []byte, value T) (_ []byte, err error) {
	op := e.Ops[0]
	if e.opOf != nil {
		if op, err = e.opOf(value); err != nil {
			return nil, err
		}
		if !op.known() {
			return nil, fmt.Errorf("%v is none of insert, upsert and delete", op)
		}
	}
	dst = append(dst, version, byte(op))
	for i, column := range e.columns[:e.Layout.Width(op)] {
		start := len(dst)
		if dst, err = column.encode(dst, value); err != nil {
			return nil, fmt.Errorf("column %s: %w", column.name, err)
		}
		if i >= e.Layout.Keys || op == Insert {
			continue
		}
		switch Kind(dst[start]) {
		case Null:
			return nil, fmt.Errorf("column %s is null, but it is part of the key that finds the row to %v", column.name, op)
		case Keep:
			return nil, fmt.Errorf("column %s has no value, but it is part of the key that finds the row to %v", column.name, op)
		}
	}
	return dst, nil
}
