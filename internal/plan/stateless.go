package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/operators/tables"
)

// A Named is an expression, and the field that gets its value.
type Named struct {
	Name string
	Expr
}

// Filter keeps the rows for which a condition holds. Its meaning is saved with the state that a table's rows reach.
func (in Relation) Filter(stage string, holds Getter[bool], meaning string) Relation {
	out := in.Then(in.Schema, func(s Stream) Stream { return operators.Filter(s, stage, holds) })
	if in.table != nil {
		out.table = in.plan.tableOf(in.Schema, in.table.key, func() Table {
			return tables.Filter(in.table.lowered(), in.tableStage(stage), holds).WithVersion(meaning)
		}).table
	}
	return out
}

func columnsOf(fields []Named) []rows.Column {
	columns := make([]rows.Column, len(fields))
	for i, field := range fields {
		columns[i] = rows.Column{Name: field.Name, Type: field.Type}
	}
	return columns
}

func fill(out, from rows.Row, slots []int, fields []Named) (_ rows.Row, err error) {
	for i := 0; i < len(slots) && err == nil; i++ {
		out.Values[slots[i]], err = fields[i].Eval(from)
	}
	return out, err
}

// Project replaces each row with these fields.
func (in Relation) Project(stage string, fields []Named) Relation {
	schema, slots := in.plan.Closed(columnsOf(fields))
	return in.eachRow(stage, schema, fields, func(path []string) []string { return pathAmong(fields, path) }, func(r rows.Row) (rows.Row, error) {
		out := schema.NewRow()
		out.Metadata = r.Metadata
		return fill(out, r, slots, fields)
	})
}

// Set adds or replaces fields. Each expression sees the row as it was.
func (in Relation) Set(stage string, fields []Named) Relation {
	schema, slots := in.Schema.With(columnsOf(fields)...)
	return in.edit(stage, schema, slots, fields, nil)
}

// Remove takes fields out. Trimmed has the new values of those that only lose something inside.
func (in Relation) Remove(stage string, names []string, trimmed []Named) Relation {
	schema, slots := in.Schema.WithEdited(columnsOf(trimmed)...)
	return in.edit(stage, schema.Without(names), slots, trimmed, names).versioned(fmt.Sprintf("without %q", names))
}

func (in Relation) edit(stage string, schema *rows.Schema, slots []int, fields []Named, removed []string) Relation {
	moved := func(path []string) []string {
		if slices.Contains(removed, path[0]) || slices.ContainsFunc(fields, func(field Named) bool { return field.Name == path[0] }) {
			return pathAmong(fields, path)
		}
		return path
	}
	return in.eachRow(stage, schema, fields, moved, func(r rows.Row) (rows.Row, error) { return fill(schema.Copy(r), r, slots, fields) })
}

// WithInner gives an object with a value at a path in it, and makes the objects on the way if they are null.
// The first name of the path is the object's own.
func WithInner(object Expr, path []string, value Expr) Expr {
	return Apply(rows.TypeOf(rows.Object), object, value, func(object, value rows.Value) (rows.Value, error) {
		v, err := withInner(object, path[1:], value)
		if err != nil {
			err = fmt.Errorf("cannot set %s: %w", strings.Join(path, "."), err)
		}
		return v, err
	})
}

func withInner(outer rows.Value, path []string, value rows.Value) (rows.Value, error) {
	if len(path) == 0 {
		return value, nil
	} else if outer.Kind() != rows.Object && !outer.IsNull() {
		return outer, fmt.Errorf("%s is in the way, where an object should be", outer.Describe())
	}
	inner, err := withInner(outer.Get(path[0]), path[1:], value)
	return rows.OfObject(slices.Concat(outer.Fields(), []rows.Field{{Name: path[0], Value: inner}})), err
}

// WithoutInner takes a path out of an object, and out of each item of a list on the way.
func WithoutInner(object Expr, path []string) Expr {
	return Expr{Type: object.Type, Eval: func(r rows.Row) (rows.Value, error) {
		v, err := object.Eval(r)
		return withoutInner(v, path), err
	}}
}

func withoutInner(outer rows.Value, path []string) rows.Value {
	switch outer.Kind() {
	case rows.List:
		items := make([]rows.Value, len(outer.Items()))
		for i, item := range outer.Items() {
			items[i] = withoutInner(item, path)
		}
		return rows.OfList(items)
	case rows.Object:
		var fields []rows.Field
		for _, field := range outer.Fields() {
			if field.Name != path[0] {
				fields = append(fields, field)
			} else if len(path) > 1 {
				fields = append(fields, rows.Field{Name: field.Name, Value: withoutInner(field.Value, path[1:])})
			}
		}
		return rows.OfObject(fields)
	}
	return outer
}

// Unnest makes a row of each item of a list. The item is the field as, or with no such name it replaces the row.
// Index, unless it is empty, names a field for the item's place.
func (in Relation) Unnest(stage string, list Expr, as, index string) Relation {
	base, item := in.Schema, list.Type.ItemType()
	var added []rows.Column
	if as == "" {
		base = in.plan.Open()
		base.Columns = item.Columns
	} else {
		added = append(added, rows.Column{Name: as, Type: item})
	}
	if index != "" {
		added = append(added, rows.Column{Name: index, Type: rows.TypeOf(rows.Int)})
	}
	schema, slots := base.With(added...)
	rowOf := func(r rows.Row, item rows.Value, i int) (out rows.Row, err error) {
		switch {
		case as != "":
			out = schema.Copy(r)
			out.Values[slots[0]] = item
		case item.Kind() != rows.Object:
			return r, fmt.Errorf("an item of %s is %s, not an object; add as: NAME to make it a field", list.Text, item.Describe())
		default:
			out, err = schema.FromFields(item.Fields())
			out.Metadata = r.Metadata
		}
		if index != "" {
			out.Values[slots[len(slots)-1]] = rows.OfInt(i)
		}
		return out, err
	}
	return in.Then(schema, func(s Stream) Stream {
		return operators.FlatMap(s, stage, func(r rows.Row, emit func(rows.Row)) error {
			v, err := list.Eval(r)
			if err == nil && v.Kind() != rows.List && !v.IsNull() {
				err = fmt.Errorf("%s is %s, but items must be a list", list.Text, v.Describe())
			}
			for i := 0; i < len(v.Items()) && err == nil; i++ {
				var out rows.Row
				if out, err = rowOf(r, v.Items()[i], i); err == nil {
					emit(out)
				}
			}
			return err
		})
	})
}
