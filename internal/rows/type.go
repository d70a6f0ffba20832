package rows

import (
	"fmt"
	"slices"
	"strings"
)

// A Type is what is known of a value before the job runs. Any value may also be null. The zero Type is
// json, whose values may be of any kind.
type Type struct {
	Kind Kind
	// Small makes an Int one of 32 bits.
	Small bool
	// Precision and Scale are those of a Decimal. With no precision it keeps the digits that it comes with.
	Precision, Scale int
	// Unit and Pattern say how a Time or a Date is written in a message.
	Unit, Pattern string
	// Item is the type of a List's items or a map's values. An Object is a map if it has a Key, and else a row of Columns.
	Item, Key *Type
	Columns   []Column
}

// A Column is a name and its type.
type Column struct {
	Name string
	Type Type
}

// TypeOf gives the plainest type of a kind.
func TypeOf(kind Kind) Type { return Type{Kind: kind} }

// ArrayOf gives the type of a List.
func ArrayOf(item Type) Type { return Type{Kind: List, Item: &item} }

// IsJSON says that only the values themselves will tell.
func (t Type) IsJSON() bool { return t.Kind == Null }

// ItemType gives that of a List's items or a map's values.
func (t Type) ItemType() Type {
	if t.Item == nil {
		return Type{}
	}
	return *t.Item
}

// Member gives the type of an Object's field.
func (t Type) Member(name string) Type {
	if i := slices.IndexFunc(t.Columns, func(c Column) bool { return c.Name == name }); i >= 0 {
		return t.Columns[i].Type
	} else if t.Kind == Object {
		return t.ItemType()
	}
	return Type{}
}

// Names lists those of columns.
func Names(columns []Column) []string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.Name
	}
	return names
}

var kindNames = [...]string{
	Null: "json", Bool: "boolean", Int: "bigint", Decimal: "decimal", Float: "double", Text: "string", Bytes: "bytes",
	Date: "date", Time: "timestamp", Duration: "duration", List: "array", Object: "row",
}

// String gives the type as a job file writes it.
func (t Type) String() string {
	switch name := kindNames[t.Kind]; {
	case t.Small:
		return "int"
	case t.Precision > 0:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	case t.Pattern != "":
		return fmt.Sprintf("%s('%s')", name, strings.ReplaceAll(t.Pattern, "'", "''"))
	case t.Unit != "":
		return fmt.Sprintf("%s(%s)", name, t.Unit)
	case t.Kind == List:
		return fmt.Sprintf("array<%s>", t.ItemType())
	case t.Key != nil:
		return fmt.Sprintf("map<%s,%s>", t.Key, t.ItemType())
	case len(t.Columns) > 0:
		parts := make([]string, len(t.Columns))
		for i, column := range t.Columns {
			parts[i] = column.Name + " " + column.Type.String()
			if plainName.FindString(column.Name) != column.Name || column.Name == "" {
				parts[i] = "`" + strings.ReplaceAll(column.Name, "`", "``") + "` " + column.Type.String()
			}
		}
		return "row<" + strings.Join(parts, ", ") + ">"
	default:
		return name
	}
}
