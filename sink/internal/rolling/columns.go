package rolling

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// A Kind is the type of a column. The names are part of a format's schema.
type Kind string

// These are all the kinds.
const (
	Text  Kind = "text"
	Int   Kind = "int"
	Float Kind = "float"
	Bool  Kind = "bool"
	Time  Kind = "time"
)

// A Cell holds its value in the field for its column's kind.
type Cell struct {
	Null  bool
	Bool  bool
	Text  string
	Int   int64
	Float float64
	Time  time.Time
}

// A Column is one field of a table.
type Column[T any] struct {
	Name     string
	Kind     Kind
	Optional bool
	Get      func(value T) (Cell, error)
}

// Schema checks the columns of a format, and describes them.
func Schema[T any](format string, columns []Column[T]) (schema string, _ error) {
	if len(columns) == 0 {
		return "", fmt.Errorf("%s needs at least one column", format)
	}
	var errs []error
	for i, c := range columns {
		switch {
		case c.Name == "" || c.Get == nil:
			errs = append(errs, fmt.Errorf("%s column %d needs a name and a function", format, i+1))
		case slices.ContainsFunc(columns[:i], func(other Column[T]) bool { return other.Name == c.Name }):
			errs = append(errs, fmt.Errorf("%s has two columns called %q: rename one", format, c.Name))
		}
		schema += fmt.Sprintf("%q %s %t;", c.Name, c.Kind, c.Optional)
	}
	return schema, errors.Join(errs...)
}
