package sqlsink

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/sink/internal/row"
)

// A Class is a group of column types that take their values alike.
type Class int

// The classes.
const (
	Other Class = iota
	Integer
	Decimal
	Binary
	// Instant is a time type that reads an offset from UTC, and WallClock one that does not.
	Instant
	WallClock
)

// A Column is as the database describes it.
type Column struct {
	Name, Quoted string
	// AnyCase says that the case of its name does not matter.
	AnyCase bool
	Class   Class
	// Cast, if set, is the type to which the dialect's statements cast its values.
	Cast string
	// MaxBytes, if set, is the length to which that cast would cut a value.
	MaxBytes int
	// Required says that an insert must give it a value, and Generated that none may.
	Required, Generated bool
}

func (c Column) is(name string) bool {
	return c.Name == name || c.AnyCase && strings.EqualFold(c.Name, name)
}

// A Target is the table, with the columns of a layout in their order.
type Target struct {
	Table   Name
	Layout  row.Layout
	Columns []Column
	zone    *time.Location
}

// A columnMisfit keeps its way out apart, since that holds only for the sink's present columns.
type columnMisfit struct{ cause, wayOut string }

func (m columnMisfit) Error() string { return m.cause + "; " + m.wayOut }
func (m columnMisfit) Unwrap() error { return misfit{errors.New(m.cause)} }

// target asks for the columns anew. Every transaction does, since stale types would refuse good
// records once the table has been altered.
func (d *database) target(ctx context.Context, tx Tx, layout row.Layout) (Target, error) {
	t := Target{Table: d.Table, Layout: layout, zone: d.Zone}
	rest, err := tx.Columns(ctx, d.Table)
	if err != nil {
		return t, err
	}
	for _, name := range layout.Columns {
		i := slices.IndexFunc(rest, func(c Column) bool { return c.is(name) })
		if i < 0 {
			return t, columnMisfit{"there is no column " + d.Quote(name),
				fmt.Sprintf("mend the name, or run: ALTER TABLE %s ADD COLUMN %s <type>", d.Table.Quoted, d.Quote(name))}
		}
		if rest[i].Generated {
			return t, columnMisfit{"the column " + rest[i].Quoted + " is generated", "leave it out of the sink's columns"}
		}
		t.Columns = append(t.Columns, rest[i])
		rest = slices.Delete(rest, i, i+1)
	}
	if i := slices.IndexFunc(rest, func(c Column) bool { return c.Required }); i >= 0 {
		return t, columnMisfit{"the column " + rest[i].Quoted + " needs a value in every row",
			fmt.Sprintf("add it to the sink's columns, or run: ALTER TABLE %s ALTER COLUMN %s SET DEFAULT <value>", d.Table.Quoted, rest[i].Quoted)}
	}
	return t, nil
}

// Key returns the columns of the key.
func (t Target) Key() []Column { return t.Columns[:t.Layout.Keys] }

// Others returns the columns that an upsert sets.
func (t Target) Others() []Column { return t.Columns[t.Layout.Keys:] }

// For returns the columns for which a record has values.
func (t Target) For(op row.Op) []Column { return t.Columns[:t.Layout.Width(op)] }

var one, zero = []byte("1"), []byte("0")

// Text returns a value that is not null as its column reads it.
func (t Target) Text(column *Column, value row.Value) ([]byte, error) {
	switch column.Class {
	case Integer, Decimal:
		if value.Kind == row.Bool && value.Text[0] == 't' {
			return one, nil
		} else if value.Kind == row.Bool {
			return zero, nil
		}
	case Instant, WallClock:
		if value.Kind != row.Text {
			// The database might read a count of seconds as the digits of a date.
			return nil, column.Refuse(value, "a time")
		}
		var instant time.Time
		if column.Class == WallClock && bytes.IndexByte(value.Text, 'T') > 0 && instant.UnmarshalText(value.Text) == nil {
			return instant.In(t.zone).AppendFormat(nil, "2006-01-02 15:04:05.999999"), nil
		}
	}
	return value.Text, nil
}

// Refuse says that a value is not what the column takes.
func (c *Column) Refuse(value row.Value, takes string) error {
	return Refuse(fmt.Errorf("column %s takes %s, not %.40q", c.Name, takes, value.Text))
}

// Runs cuts records into stretches of one operation, each for one statement. Only a stretch of one
// record may have more than maxBytes.
func Runs(records [][]byte, maxRecords, maxBytes int) iter.Seq2[row.Op, [][]byte] {
	return func(yield func(row.Op, [][]byte) bool) {
		for rest := records; len(rest) > 0; {
			op, count, size := row.OpOf(rest[0]), 1, len(rest[0])
			for ; count < min(len(rest), maxRecords) && row.OpOf(rest[count]) == op; count++ {
				size += len(rest[count])
				if size > maxBytes {
					break
				}
			}
			if !yield(op, rest[:count]) {
				return
			}
			rest = rest[count:]
		}
	}
}

// Join writes a part of a statement for each column.
func Join(columns []Column, separator string, part func(i int, c Column) string) string {
	parts := make([]string, len(columns))
	for i, column := range columns {
		parts[i] = part(i, column)
	}
	return strings.Join(parts, separator)
}

// Names lists columns for a statement.
func Names(columns []Column) string {
	return Join(columns, ", ", func(_ int, c Column) string { return c.Quoted })
}
