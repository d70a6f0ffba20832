package protobuf

import (
	"fmt"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/rows/scalar"
)

func fieldsOf(m protoreflect.Message, wants func(name string) bool) ([]rows.Field, error) {
	if err := checkSkipped(m); err != nil {
		return nil, err
	}
	declared := m.Descriptor().Fields()
	fields := make([]rows.Field, 0, declared.Len())
	for i := range declared.Len() {
		field := declared.Get(i)
		name := string(field.Name())
		if wants != nil && !wants(name) {
			continue
		}
		value, err := fieldOf(m, field)
		if err != nil {
			return nil, scalar.Within("."+name, err)
		}
		fields = append(fields, rows.Field{Name: name, Value: value})
	}
	return fields, nil
}

// checkSkipped finds a field that was written with another type. The library skips it, so it would pass for its default.
func checkSkipped(m protoreflect.Message) error {
	for rest := m.GetUnknown(); len(rest) > 0; {
		number, _, size := protowire.ConsumeField(rest)
		if size < 0 {
			return protowire.ParseError(size)
		}
		if field := m.Descriptor().Fields().ByNumber(number); field != nil {
			return fmt.Errorf("the body has %s as another type than %s; check that the schema is the one it was written with", field.FullName(), field.Kind())
		}
		rest = rest[size:]
	}
	return nil
}

func fieldOf(m protoreflect.Message, field protoreflect.FieldDescriptor) (rows.Value, error) {
	switch {
	case field.IsMap():
		return mapOf(field.MapValue(), m.Get(field).Map())
	case field.IsList():
		return listOf(field, m.Get(field).List())
	case field.HasPresence() && !m.Has(field) && (!field.HasDefault() || field.ContainingOneof() != nil):
		return rows.Nil(), nil
	}
	return valueOf(field, m.Get(field))
}

func listOf(field protoreflect.FieldDescriptor, list protoreflect.List) (_ rows.Value, err error) {
	items := make([]rows.Value, list.Len())
	for i := range items {
		items[i], err = valueOf(field, list.Get(i))
		if err != nil {
			return rows.Value{}, scalar.Within(fmt.Sprintf("[%d]", i), err)
		}
	}
	return rows.OfList(items), nil
}

func mapOf(field protoreflect.FieldDescriptor, entries protoreflect.Map) (rows.Value, error) {
	fields := make([]rows.Field, 0, entries.Len())
	for key, entry := range entries.Range {
		name, err := scalar.OfText(key.String())
		if err != nil {
			return rows.Value{}, scalar.Within("'s key", err)
		}
		value, err := valueOf(field, entry)
		if err != nil {
			return rows.Value{}, scalar.Within("."+name.Text(), err)
		}
		fields = append(fields, rows.Field{Name: name.Text(), Value: value})
	}
	return rows.OfObject(fields), nil
}

func valueOf(field protoreflect.FieldDescriptor, v protoreflect.Value) (rows.Value, error) {
	switch field.Kind() {
	case protoreflect.BoolKind:
		return rows.OfBool(v.Bool()), nil
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind, protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		return scalar.OfUint(v.Uint()), nil
	case protoreflect.FloatKind:
		return scalar.OfFloat(v.Float(), 32), nil
	case protoreflect.DoubleKind:
		return scalar.OfFloat(v.Float(), 64), nil
	case protoreflect.StringKind:
		return scalar.OfText(v.String())
	case protoreflect.BytesKind:
		return rows.OfBytes(string(v.Bytes())), nil
	case protoreflect.EnumKind:
		if named := field.Enum().Values().ByNumber(v.Enum()); named != nil {
			return rows.OfText(string(named.Name())), nil
		}
		return rows.OfText(strconv.Itoa(int(v.Enum()))), nil
	case protoreflect.MessageKind, protoreflect.GroupKind:
		if known := knownAs(field.Message()); known != plain {
			return known.read(v.Message())
		}
		fields, err := fieldsOf(v.Message(), nil)
		return rows.OfObject(fields), err
	}
	return rows.OfInt(v.Int()), nil
}
