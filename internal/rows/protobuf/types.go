package protobuf

import (
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/sluice/sluice/internal/rows"
)

// A typer holds the type of each message that it has met. One that it is still within is json, which ends a recursion.
type typer map[protoreflect.FullName]rows.Type

func (t typer) columns(m protoreflect.MessageDescriptor) []rows.Column {
	columns := make([]rows.Column, m.Fields().Len())
	for i := range columns {
		field := m.Fields().Get(i)
		columns[i] = rows.Column{Name: string(field.Name()), Type: t.field(field)}
	}
	return columns
}

func (t typer) field(field protoreflect.FieldDescriptor) rows.Type {
	switch {
	case field.IsMap():
		key := t.single(field.MapKey())
		if key.IsJSON() {
			key = rows.TypeOf(rows.Decimal)
		}
		return rows.Type{Kind: rows.Object, Key: &key, Item: new(t.single(field.MapValue()))}
	case field.IsList():
		return rows.ArrayOf(t.single(field))
	}
	return t.single(field)
}

func (t typer) single(field protoreflect.FieldDescriptor) rows.Type {
	switch field.Kind() {
	case protoreflect.BoolKind:
		return rows.TypeOf(rows.Bool)
	case protoreflect.Int32Kind, protoreflect.Sint32Kind, protoreflect.Sfixed32Kind:
		return rows.Type{Kind: rows.Int, Small: true}
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		return rows.Type{}
	case protoreflect.FloatKind, protoreflect.DoubleKind:
		return rows.TypeOf(rows.Float)
	case protoreflect.StringKind, protoreflect.EnumKind:
		return rows.TypeOf(rows.Text)
	case protoreflect.BytesKind:
		return rows.TypeOf(rows.Bytes)
	case protoreflect.MessageKind, protoreflect.GroupKind:
		return t.message(field.Message())
	}
	return rows.TypeOf(rows.Int)
}

func (t typer) message(m protoreflect.MessageDescriptor) rows.Type {
	switch knownAs(m) {
	case timestamp:
		return rows.TypeOf(rows.Time)
	case duration:
		return rows.TypeOf(rows.Duration)
	case date:
		return rows.TypeOf(rows.Date)
	case decimal:
		return rows.TypeOf(rows.Decimal)
	case wrapper:
		return t.field(m.Fields().Get(0))
	case dynamic:
		return rows.Type{}
	}
	if _, met := t[m.FullName()]; !met && m.Fields().Len() > 0 { // A row needs a column.
		t[m.FullName()] = rows.Type{}
		t[m.FullName()] = rows.Type{Kind: rows.Object, Columns: t.columns(m)}
	}
	return t[m.FullName()]
}
