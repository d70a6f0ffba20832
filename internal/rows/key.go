package rows

import (
	"math"
	"strconv"
	"time"
)

// A Key is one or more values by which rows are grouped. It is part of the stored format.
type Key struct {
	Text string
	// IsJSON is false for the usual key, which is one text.
	IsJSON bool
}

// KeyOf gives equal keys for equal values, and for a time and its text in UTC.
func KeyOf(v Value) Key {
	switch v.kind {
	case Text:
		return Key{Text: v.chars()}
	case Int:
		return Key{strconv.FormatInt(v.n, 10), true}
	case List:
		return KeyOfAll(v.Items())
	}
	if v = v.Canonical(); v.kind == Text {
		return Key{Text: v.chars()}
	}
	return Key{string(v.AppendJSON(nil)), true}
}

// KeyOfAll is the key of a list, whose items need not be kept.
func KeyOfAll(items []Value) Key {
	text := append(make([]byte, 0, 64), '[')
	for _, item := range items {
		text = append(item.Canonical().AppendJSON(text), ',')
	}
	return Key{string(closed(text, ']')), true}
}

// Value undoes [KeyOf], as far as JSON can.
func (k Key) Value() Value {
	if !k.IsJSON {
		return OfText(k.Text)
	}
	return parseValid(k.Text)
}

// Canonical gives the same JSON value for all that are equal, as 19.9 is for 19.90.
func (v Value) Canonical() Value {
	switch v.kind {
	case Time:
		return OfText(v.Time().UTC().Format(time.RFC3339Nano))
	case Date, Duration, Bytes:
		return OfText(v.String())
	case Float, Decimal:
		return canonicalNumber(v.AsDecimal())
	case List:
		items := make([]Value, v.n)
		for i, item := range v.Items() {
			items[i] = item.Canonical()
		}
		return OfList(items)
	case Object:
		fields := make([]Field, v.n)
		for i, field := range v.Fields() {
			fields[i] = Field{field.Name, field.Value.Canonical()}
		}
		return ofSlice(Object, fields)
	}
	return v
}

func canonicalNumber(v Value) Value {
	// Saved keys have a small number as a float writes it, with an exponent.
	if f, _ := v.AsFloat(); f != 0 && math.Abs(f) < 1e-6 && Equal(OfFloat(f), v) {
		return OfFloat(f)
	}
	if d, err := v.big(); !v.isNarrow() && err == nil {
		v, _ = d.trimmed(0).value()
	}
	for v.isNarrow() && v.aux > 0 && v.n%10 == 0 {
		v.n, v.aux = v.n/10, v.aux-1
	}
	if v.isNarrow() && v.aux == 0 {
		v.kind = Int
	}
	return v
}
