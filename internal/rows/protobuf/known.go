package protobuf

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/rows/scalar"
)

// A known says which of Google's messages one is, if it stands for a single value.
type known uint8

const (
	plain known = iota
	timestamp
	duration
	date
	decimal
	// A wrapper stands for its only field, as Struct and ListValue do too.
	wrapper
	// dynamic is Value, which holds any JSON.
	dynamic
)

// These are the numbers of the fields of Value.
const (
	nullValue protoreflect.FieldNumber = iota + 1
	numberValue
	stringValue
	boolValue
	structValue
	listValue
)

func knownAs(m protoreflect.MessageDescriptor) known {
	switch name := m.FullName(); name {
	case "google.protobuf.Timestamp":
		return timestamp
	case "google.protobuf.Duration":
		return duration
	case "google.type.Date":
		return date
	case "google.type.Decimal":
		return decimal
	case "google.protobuf.Value":
		return dynamic
	case "google.protobuf.Struct", "google.protobuf.ListValue":
		return wrapper
	default:
		if name.Parent() == "google.protobuf" && strings.HasSuffix(string(name), "Value") && m.Fields().Len() == 1 {
			return wrapper
		}
		return plain
	}
}

func numbered(m protoreflect.Message, number protoreflect.FieldNumber) protoreflect.FieldDescriptor {
	return m.Descriptor().Fields().ByNumber(number)
}

func (k known) read(m protoreflect.Message) (rows.Value, error) {
	if err := checkSkipped(m); err != nil {
		return rows.Value{}, err
	}
	get := func(number protoreflect.FieldNumber) int64 { return m.Get(numbered(m, number)).Int() }
	switch k {
	case timestamp:
		at := &timestamppb.Timestamp{Seconds: get(1), Nanos: int32(get(2))}
		if !at.IsValid() {
			return rows.Value{}, fmt.Errorf("%d seconds and %d nanos are no time in the years 1 to 9999; check the unit that the sender uses", get(1), get(2))
		}
		return rows.OfTime(at.AsTime()), nil
	case duration:
		length := (&durationpb.Duration{Seconds: get(1), Nanos: int32(get(2))}).AsDuration()
		if int64(length/time.Second) != get(1) || int64(length%time.Second) != get(2) {
			return rows.Value{}, fmt.Errorf("%d seconds and %d nanos are no valid duration of up to 292 years; leave the field out", get(1), get(2))
		}
		return rows.OfDuration(length), nil
	case date:
		return dateOf(int(get(1)), int(get(2)), int(get(3)))
	case decimal:
		return scalar.Decimal(rows.OfText(cmp.Or(m.Get(numbered(m, 1)).String(), "0")))
	case wrapper:
		return fieldOf(m, numbered(m, 1))
	}
	field := m.WhichOneof(numbered(m, nullValue).ContainingOneof())
	if field == nil || field.Number() == nullValue {
		return rows.Nil(), nil
	}
	return fieldOf(m, field)
}

// dateOf gives null for a date with nothing set.
func dateOf(year, month, day int) (rows.Value, error) {
	at := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	switch {
	case year == 0 && month == 0 && day == 0:
		return rows.Nil(), nil
	case year < 1 || year > 9999 || at.Year() != year || int(at.Month()) != month || at.Day() != day:
		return rows.Value{}, fmt.Errorf("%04d-%02d-%02d is no whole date; to read its parts, declare a message with the same three fields", year, month, day)
	}
	return rows.OfDate(at), nil
}

// write takes the depth of the message.
func (k known) write(m protoreflect.Message, v rows.Value, depth int) error {
	switch k {
	case timestamp:
		at, err := scalar.Time(v)
		setInts(m, at.Unix(), int64(at.Nanosecond()))
		return cmp.Or(err, checkYear(v, at))
	case date:
		day, err := scalar.Date(v)
		setInts(m, int64(day.Year()), int64(day.Month()), int64(day.Day()))
		return cmp.Or(err, checkYear(v, day))
	case duration:
		length, err := time.ParseDuration(v.String())
		if err != nil {
			return scalar.Misfit(v, "a duration such as 1.5s or 2h30m")
		}
		setInts(m, int64(length/time.Second), int64(length%time.Second))
		return nil
	case decimal:
		number, err := scalar.Decimal(v)
		m.Set(numbered(m, 1), protoreflect.ValueOfString(number.String()))
		return err
	case wrapper:
		return setField(m, numbered(m, 1), v, depth)
	}
	return writeDynamic(m, v, depth)
}

func checkYear(v rows.Value, at time.Time) error {
	if year := at.UTC().Year(); year < 1 || year > 9999 {
		return scalar.Misfit(v, "in the years 1 to 9999")
	}
	return nil
}

func setInts(m protoreflect.Message, values ...int64) {
	for i, n := range values {
		field, value := numbered(m, protoreflect.FieldNumber(i+1)), protoreflect.ValueOfInt64(n)
		if field.Kind() == protoreflect.Int32Kind {
			value = protoreflect.ValueOfInt32(int32(n))
		}
		m.Set(field, value)
	}
}

func writeDynamic(m protoreflect.Message, v rows.Value, depth int) error {
	number := stringValue
	switch v.Kind() {
	case rows.Null:
		number, v = nullValue, rows.OfInt(0)
	case rows.Bool:
		number = boolValue
	case rows.Object:
		number = structValue
	case rows.List:
		number = listValue
	case rows.Float:
		number = numberValue
	case rows.Int, rows.Decimal:
		number = numberValue
		if f, _ := v.AsFloat(); math.IsInf(f, 0) || !rows.Equal(rows.OfFloat(f).AsDecimal(), v) {
			return scalar.Misfit(v, "a number that a double can hold, as those in a Struct are; round it, or make it text")
		}
	default:
		v = rows.OfText(v.String())
	}
	return setField(m, numbered(m, number), v, depth)
}
