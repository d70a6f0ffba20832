package rows

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
	"unsafe"

	"github.com/sluice/sluice/internal/rows/times"
)

// A Converter gives a value its type, and loses nothing on the way: a value that does not fit is an error.
type Converter func(Value) (Value, error)

// A misfit's text is "PATH is VALUE" and the reason.
type misfit struct {
	path   string
	value  Value
	reason error
}

func (m *misfit) Error() string {
	return strings.TrimPrefix(fmt.Sprintf("%s is %s%v", cmp.Or(m.path, "the value"), m.value.Describe(), m.reason), ".")
}

// Within says where a converter's error was met: in a column, in ".field" or in "[item]".
func Within(place string, err error) error {
	if m, ok := errors.AsType[*misfit](err); ok {
		return &misfit{place + m.path, m.value, m.reason}
	}
	return fmt.Errorf("%s: %w", place, err)
}

// Converter returns that of a type. Zone, which may be nil, is where times are read and shown.
func (t Type) Converter(zone *time.Location) Converter {
	convert, fits := t.conversion(zone), t.fittingKind()
	return func(v Value) (Value, error) {
		if v.kind == Null || v.kind == fits {
			return v, nil
		}
		converted, err := convert(v)
		if err == nil {
			return converted, nil
		}
		if errors.Is(err, errKind) {
			err = fmt.Errorf(", which is no %s", t)
		}
		if _, inner := errors.AsType[*misfit](err); !inner {
			err = &misfit{value: v, reason: err}
		}
		return Value{}, err
	}
}

// fittingKind is the kind whose every value has the type as it is. That is Null if the others may need a check or a zone.
func (t Type) fittingKind() Kind {
	if t.Small || t.Precision > 0 || t.Kind >= Date {
		return Null
	}
	return t.Kind
}

var errKind = errors.New("wrong kind")

func (t Type) conversion(zone *time.Location) Converter {
	switch t.Kind {
	case Bool:
		return toBool
	case Int, Decimal, Float:
		return t.toNumber
	case Text:
		return toText
	case Bytes:
		return toBytes
	case Date, Time:
		return t.toTime(zone)
	case List:
		return toList(t.ItemType().Converter(zone))
	case Object:
		return t.toObject(zone)
	}
	return func(v Value) (Value, error) { return v, nil }
}

func toBool(v Value) (Value, error) {
	truth, err := strconv.ParseBool(strings.ToLower(strings.TrimSpace(v.String())))
	if err != nil {
		return v, errors.New("; it must be true, false, 1 or 0")
	}
	return OfBool(truth), nil
}

func toText(v Value) (Value, error) {
	if v.kind != Bytes {
		return OfText(v.String()), nil
	} else if !utf8.ValidString(v.chars()) {
		return v, errors.New(" that are not UTF-8")
	}
	return OfText(v.chars()), nil
}

func toBytes(v Value) (Value, error) {
	data, err := base64.StdEncoding.DecodeString(v.Text())
	if err != nil || v.kind != Text {
		return v, errors.New("; bytes must be written as Base64")
	}
	return OfBytes(string(data)), nil
}

func (t Type) toNumber(v Value) (Value, error) {
	if v.kind == Text {
		var ok bool
		if v, ok = ParseNumber(v.chars()); !ok {
			return v, errors.New("; it must be a number such as 1234.5, with no unit and no separator of thousands")
		}
	}
	switch {
	case !v.IsNumber():
		return v, errKind
	case t.Kind == Float:
		if f, ok := v.AsFloat(); ok {
			return OfFloat(f), nil
		}
		return v, errKind
	case t.Kind == Int:
		n, ok := v.AsInt()
		if !ok {
			return v, fmt.Errorf(", which is no %s; declare it as decimal", t)
		} else if t.Small && (n < math.MinInt32 || n > math.MaxInt32) {
			return v, errors.New(", which does not fit in an int; declare it as bigint")
		}
		return OfInt(n), nil
	case t.Precision == 0:
		return v.AsDecimal(), nil
	}
	v, err := v.Round(t.Scale, Exactly)
	if err != nil || v.Digits() > t.Precision {
		return v, fmt.Errorf(", which does not fit in %s; declare more digits, or plain decimal, which a job with state may need a reset for", t)
	}
	return v, nil
}

// Digits counts those of a Decimal, without its leading zeros.
func (v Value) Digits() int {
	if v.isNarrow() {
		_, digits := magnitude(v.n)
		return digits
	}
	d, _ := v.big() // it has been computed
	return d.digits()
}

func (t Type) toTime(zone *time.Location) Converter {
	shown, clock := cmp.Or(zone, time.UTC), &Clock{Unit: t.Unit, Zone: zone, SetUnit: kindNames[t.Kind] + "(%s)"}
	if t.Pattern != "" {
		clock.Pattern, _ = times.Compile(t.Pattern) // it was checked with the type
	}
	dateOf := func(year int, month time.Month, day int) Value {
		return OfDate(time.Date(year, month, day, 12, 0, 0, 0, shown))
	}
	if t.Kind == Time {
		return func(v Value) (Value, error) {
			if clock.isUsual(v) {
				return Value{kind: Time, ptr: unsafe.Pointer(shown), n: v.n / 1e3, aux: int32(v.n%1e3) * 1e6}, nil
			} else if v.kind == Date && zone != nil {
				v = dateOf(v.Time().Date())
			}
			at, err := clock.Time(v)
			return OfTime(at.In(shown)), err
		}
	}
	clock.Zone = shown
	days := &Clock{Unit: "days", SetUnit: clock.SetUnit}
	return func(v Value) (Value, error) {
		if n, ok := ParseNumber(v.Text()); ok && t.Unit != "" {
			v = n
		}
		year, month, day, isDate := times.ParseDate(v.String())
		switch {
		case v.kind == Date:
			return dateOf(v.Time().Date()), nil
		case v.kind == Int && t.Pattern == "" && t.Unit == "" && isCompact(v, "200601"):
			return v, errors.New(", which may be a month or a number of days; declare it as date('yyyyMM') or date(days)")
		case v.IsNumber() && t.Pattern == "" && (t.Unit == "days" || t.Unit == "" && !isDate):
			at, err := days.Time(v)
			return dateOf(at.Date()), err
		case !isDate || t.Pattern != "" || v.IsNumber() && t.Unit != "":
			at, err := clock.Time(v)
			return OfDate(at.In(shown)), err
		}
		return dateOf(year, month, day), nil
	}
}

func toList(convert Converter) Converter {
	return func(v Value) (_ Value, err error) {
		if v.kind != List {
			return v, errKind
		}
		items := make([]Value, v.n)
		for i, item := range v.Items() {
			if items[i], err = convert(item); err != nil {
				return v, Within(fmt.Sprintf("[%d]", i), err)
			}
		}
		return OfList(items), nil
	}
}

// toObject leaves as they are the fields that a row does not declare. The keys of a map stay text, as JSON has them.
func (t Type) toObject(zone *time.Location) Converter {
	declared, others := map[string]Converter{}, t.ItemType().Converter(zone)
	for _, column := range t.Columns {
		declared[column.Name] = column.Type.Converter(zone)
	}
	var convertKey Converter
	if t.Key != nil && t.Key.Kind != Text {
		convertKey = t.Key.Converter(zone)
	}
	return func(v Value) (_ Value, err error) {
		if v.kind != Object {
			return v, errKind
		}
		fields := slices.Clone(v.Fields())
		for i, field := range fields {
			convert := declared[field.Name]
			if convert == nil {
				convert = others
			}
			if fields[i].Value, err = convert(field.Value); err != nil {
				return v, Within("."+field.Name, err)
			}
			if convertKey != nil {
				key, err := convertKey(OfText(field.Name))
				if err != nil {
					return v, Within("'s key", err)
				} else if t.Key.Pattern == "" { // A saved row is converted again, so such a key must keep its form.
					fields[i].Name = key.String()
				}
			}
		}
		if object := OfObject(fields); object.n == v.n {
			return object, nil
		}
		return v, fmt.Errorf(" in which two keys are the same %s; declare them as string", t.Key)
	}
}
