package rolling

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/sink/internal/decimal"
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
	// A Date is in a cell's Time, as midnight in UTC.
	Date Kind = "date"
	// A Decimal is in a cell's Text, and has yet to be checked.
	Decimal Kind = "decimal"
	Bytes   Kind = "bytes"
)

// A Cell holds its value in the field for its column's kind.
type Cell struct {
	Null  bool
	Bool  bool
	Text  string
	Bytes []byte
	Int   int64
	Float float64
	Time  time.Time
}

// A Column is one field of a table.
type Column[T any] struct {
	Name     string
	Kind     Kind
	Optional bool
	// Precision and Scale are a decimal's. With no Precision it has as many digits as it comes with.
	Precision, Scale int
	Get              func(value T) (Cell, error)
}

// Number reads a cell of a decimal column, which must fit with no rounding.
func (c *Column[T]) Number(digits string) (decimal.Number, error) {
	n, ok := decimal.Parse(digits)
	switch {
	case !ok:
		return n, fmt.Errorf("column %s takes a decimal number, not %.60q", c.Name, digits)
	case c.Precision > 0 && (n.Scale() > c.Scale || len(n.Whole) > c.Precision-c.Scale):
		return n, fmt.Errorf("column %s is decimal(%d,%d), which cannot hold %.100s exactly: round the value, or give the column more digits", c.Name, c.Precision, c.Scale, digits)
	}
	return n, nil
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
		case c.Scale < 0 || c.Scale > c.Precision:
			errs = append(errs, fmt.Errorf("%s column %s cannot be decimal(%d,%d): give a scale from 0 to the precision", format, c.Name, c.Precision, c.Scale))
		}
		if c.Kind == Decimal {
			schema += fmt.Sprintf("(%d,%d)", c.Precision, c.Scale)
		}
		schema += fmt.Sprintf("%q %s %t;", c.Name, c.Kind, c.Optional)
	}
	return schema, errors.Join(errs...)
}
