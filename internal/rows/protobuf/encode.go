package protobuf

import (
	"errors"
	"fmt"
	"math"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/rows/scalar"
)

var (
	errDeep     = fmt.Errorf("messages nest more than %d deep, which readers refuse", maxDepth)
	errNullItem = errors.New("it is null, which a Protobuf list or map cannot hold; leave it out, or give it a value")
)

func setFields(m protoreflect.Message, fields []rows.Field, depth int) error {
	declared := m.Descriptor().Fields()
	given := make([]bool, declared.Len())
	for _, f := range fields {
		field := declared.ByName(protoreflect.Name(f.Name))
		if field == nil {
			field = declared.ByJSONName(f.Name)
		}
		var err error
		switch {
		case field == nil:
			err = fmt.Errorf("%s has no such field; remove it, or rename it to one of %s", m.Descriptor().FullName(), namesOf(declared.Len(), declared.Get))
		case f.Value.IsNull():
		case given[field.Index()]:
			err = fmt.Errorf("the field %s is given twice; remove one of them", field.Name())
		case field.ContainingOneof() != nil && m.WhichOneof(field.ContainingOneof()) != nil:
			oneof := field.ContainingOneof()
			err = fmt.Errorf("%s is set too, and the oneof %s holds only one; make the other null", m.WhichOneof(oneof).Name(), oneof.Name())
		default:
			given[field.Index()] = true
			err = setField(m, field, f.Value, depth)
		}
		if err != nil {
			return scalar.Within("."+f.Name, err)
		}
	}
	return nil
}

// setField takes the depth of the message.
func setField(m protoreflect.Message, field protoreflect.FieldDescriptor, v rows.Value, depth int) error {
	switch {
	case field.IsMap():
		return setEntries(m.Mutable(field).Map(), field, v, depth+1) // Each entry is a message.
	case field.IsList():
		return setItems(m.Mutable(field).List(), field, v, depth)
	}
	value, err := convert(field, v, func() protoreflect.Value { return m.NewField(field) }, depth)
	if err == nil {
		m.Set(field, value)
	}
	return err
}

func setItems(list protoreflect.List, field protoreflect.FieldDescriptor, v rows.Value, depth int) error {
	if v.Kind() != rows.List {
		return scalar.Misfit(v, "a list")
	}
	for i, item := range v.Items() {
		value, err := convert(field, item, list.NewElement, depth)
		if err != nil {
			return scalar.Within(fmt.Sprintf("[%d]", i), err)
		}
		list.Append(value)
	}
	return nil
}

func setEntries(entries protoreflect.Map, field protoreflect.FieldDescriptor, v rows.Value, depth int) error {
	if v.Kind() != rows.Object {
		return scalar.Misfit(v, "an object")
	}
	for _, entry := range v.Fields() {
		key, err := convert(field.MapKey(), rows.OfText(entry.Name), nil, depth)
		if err == nil && entries.Has(key.MapKey()) {
			err = fmt.Errorf("two keys mean %s; remove one of them", key)
		}
		if err != nil {
			return scalar.Within("'s key", err)
		}
		value, err := convert(field.MapValue(), entry.Value, entries.NewValue, depth)
		if err != nil {
			return scalar.Within("."+entry.Name, err)
		}
		entries.Set(key.MapKey(), value)
	}
	return nil
}

// convert gives one value of a field. If that is a message, it fills one from empty.
func convert(field protoreflect.FieldDescriptor, v rows.Value, empty func() protoreflect.Value, depth int) (protoreflect.Value, error) {
	switch message := field.Message(); {
	case depth > maxDepth, message != nil && depth == maxDepth:
		return protoreflect.Value{}, errDeep
	case v.IsNull() && (message == nil || knownAs(message) != dynamic):
		return protoreflect.Value{}, errNullItem
	case message == nil:
		return convertScalar(field, v)
	case knownAs(message) != plain:
		value := empty()
		return value, knownAs(message).write(value.Message(), v, depth+1)
	case v.Kind() != rows.Object:
		return protoreflect.Value{}, scalar.Misfit(v, "an object with the fields of "+string(message.FullName()))
	}
	value := empty()
	return value, setFields(value.Message(), v.Fields(), depth+1)
}

func convertScalar(field protoreflect.FieldDescriptor, v rows.Value) (protoreflect.Value, error) {
	switch field.Kind() {
	case protoreflect.BoolKind:
		truth, err := scalar.Bool(v)
		return protoreflect.ValueOfBool(truth), err
	case protoreflect.Int32Kind, protoreflect.Sint32Kind, protoreflect.Sfixed32Kind:
		n, err := scalar.Int(v, math.MinInt32, math.MaxInt32)
		return protoreflect.ValueOfInt32(int32(n)), err
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		n, err := scalar.Int(v, 0, math.MaxUint32)
		return protoreflect.ValueOfUint32(uint32(n)), err
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		n, err := scalar.Uint(v)
		return protoreflect.ValueOfUint64(n), err
	case protoreflect.FloatKind:
		f, err := scalar.Float(v, 32)
		return protoreflect.ValueOfFloat32(float32(f)), err
	case protoreflect.DoubleKind:
		f, err := scalar.Float(v, 64)
		return protoreflect.ValueOfFloat64(f), err
	case protoreflect.StringKind:
		text, err := scalar.Text(v)
		return protoreflect.ValueOfString(text), err
	case protoreflect.BytesKind:
		data, err := scalar.Bytes(v)
		return protoreflect.ValueOfBytes([]byte(data)), err
	case protoreflect.EnumKind:
		return convertEnum(field.Enum(), v)
	}
	n, err := scalar.Int(v, math.MinInt64, math.MaxInt64)
	return protoreflect.ValueOfInt64(n), err
}

// convertEnum takes a name or a number. Readers drop an unknown number of a closed enum, as those of proto2 are.
func convertEnum(enum protoreflect.EnumDescriptor, v rows.Value) (protoreflect.Value, error) {
	values := enum.Values()
	if named := values.ByName(protoreflect.Name(v.Text())); named != nil {
		return protoreflect.ValueOfEnum(named.Number()), nil
	}
	n, err := scalar.Int(v, math.MinInt32, math.MaxInt32)
	if err != nil || enum.IsClosed() && values.ByNumber(protoreflect.EnumNumber(n)) == nil {
		return protoreflect.Value{}, scalar.Misfit(v, "one of "+namesOf(values.Len(), values.Get))
	}
	return protoreflect.ValueOfEnum(protoreflect.EnumNumber(n)), nil
}
