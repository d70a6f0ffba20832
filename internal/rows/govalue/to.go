package govalue

import (
	"encoding/json"
	"fmt"
	"reflect"
	"time"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/rows/scalar"
)

// To returns a function that fills a value as [json.Unmarshal] would from an object with those fields, except that
// it stops at the first error. It also takes a date for a [time.Time], and a duration for a [time.Duration].
// The function is safe for concurrent use.
func To(t reflect.Type) func(fields []rows.Field, into reflect.Value) error {
	return planOf(t).setFields
}

func (p *plan) set(v rows.Value, into reflect.Value) error {
	switch kind := v.Kind(); {
	case p.shape == viaJSON:
	case kind == rows.Null && p.shape != anything:
		if p.shape == pointer || p.shape == slice || p.shape == mapping || p.shape == binary {
			into.SetZero()
		}
		return nil
	case kind == rows.Object:
		return p.setFields(v.Fields(), into)
	case p.shape == pointer:
		return p.item.set(v, pointee(into))
	case p.shape == slice && kind == rows.List && into.Cap() == 0:
		return p.setItems(v.Items(), into)
	case p.shape == anything && into.IsNil():
		if plain, ok := plainOf(v); ok {
			into.Set(reflect.ValueOf(&plain).Elem())
			return nil
		}
	case p.setScalar(v, into):
		return nil
	}
	return json.Unmarshal(v.AppendJSON(nil), into.Addr().Interface())
}

func pointee(pointer reflect.Value) reflect.Value {
	if pointer.IsNil() {
		pointer.Set(reflect.New(pointer.Type().Elem()))
	}
	return pointer.Elem()
}

// setScalar is false if it has left the value to encoding/json.
func (p *plan) setScalar(v rows.Value, into reflect.Value) bool {
	var n int64
	kind := v.Kind()
	if kind == rows.Int {
		n, _ = v.AsInt()
	}
	switch {
	case p.shape == boolean && kind == rows.Bool:
		into.SetBool(v.Bool())
	case p.shape == signed && kind == rows.Int && !into.OverflowInt(n):
		into.SetInt(n)
	case p.shape == unsigned && kind == rows.Int && n >= 0 && !into.OverflowUint(uint64(n)):
		into.SetUint(uint64(n))
	case p.shape == float && into.Kind() == reflect.Float64: // A float32 would be rounded twice.
		f, ok := v.AsFloat()
		if ok {
			into.SetFloat(f)
		}
		return ok
	case p.shape == text && kind == rows.Text && utf8.ValidString(v.Text()):
		into.SetString(v.Text())
	case p.shape == binary && kind == rows.Bytes:
		into.SetBytes([]byte(v.Text()))
	case p.shape == instant && (kind == rows.Time || kind == rows.Date):
		*into.Addr().Interface().(*time.Time) = v.Time()
	case p.shape == instant && kind == rows.Text:
		return into.Addr().Interface().(*time.Time).UnmarshalText([]byte(v.Text())) == nil
	case kind == rows.Duration && into.Type() == reflect.TypeFor[time.Duration]():
		into.SetInt(int64(v.Duration()))
	default:
		return false
	}
	return true
}

func (p *plan) setItems(items []rows.Value, into reflect.Value) error {
	into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
	for i, item := range items {
		err := p.item.set(item, into.Index(i))
		if err != nil {
			return scalar.Within(fmt.Sprintf("[%d]", i), err)
		}
	}
	return nil
}

func (p *plan) setFields(fields []rows.Field, into reflect.Value) error {
	switch {
	case p.shape == pointer:
		return p.item.setFields(fields, pointee(into))
	case p.shape == structure:
		return p.setMembers(fields, into)
	case p.shape == mapping:
		return p.setEntries(fields, into)
	case p.shape == anything && into.IsNil():
		if plain, ok := plainObject(fields); ok {
			into.Set(reflect.ValueOf(plain))
			return nil
		}
	}
	return json.Unmarshal(objectJSON(fields), into.Addr().Interface())
}

// objectJSON keeps the order of the fields, which an object would not.
func objectJSON(fields []rows.Field) []byte {
	data := []byte{'{'}
	for i, field := range fields {
		if i > 0 {
			data = append(data, ',')
		}
		data = field.Value.AppendJSON(append(rows.OfText(field.Name).AppendJSON(data), ':'))
	}
	return append(data, '}')
}

func (p *plan) setMembers(fields []rows.Field, into reflect.Value) error {
	for _, field := range fields {
		m := p.byName[field.Name]
		if m == nil {
			m = p.inAnyCase(field.Name)
		}
		if m == nil {
			continue
		}
		err := m.plan.set(field.Value, into.FieldByIndex(m.index))
		if err != nil {
			return scalar.Within("."+field.Name, err)
		}
	}
	return nil
}

func (p *plan) setEntries(fields []rows.Field, into reflect.Value) error {
	t := into.Type()
	if into.IsNil() {
		into.Set(reflect.MakeMapWithSize(t, len(fields)))
	}
	key, item := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
	for _, field := range fields {
		item.SetZero()
		err := p.item.set(field.Value, item)
		if err != nil {
			return scalar.Within("."+field.Name, err)
		}
		key.SetString(field.Name)
		into.SetMapIndex(key, item)
	}
	return nil
}

// plainOf gives what an empty interface gets. It is false for text that is not UTF-8, and for a number beyond float64.
func plainOf(v rows.Value) (_ any, ok bool) {
	switch v.Kind() {
	case rows.Null:
		return nil, true
	case rows.Bool:
		return v.Bool(), true
	case rows.Int, rows.Decimal, rows.Float:
		return v.AsFloat()
	case rows.Object:
		return plainObject(v.Fields())
	case rows.List:
		items := make([]any, len(v.Items()))
		for i, item := range v.Items() {
			items[i], ok = plainOf(item)
			if !ok {
				return nil, false
			}
		}
		return items, true
	}
	text := v.String()
	return text, utf8.ValidString(text)
}

func plainObject(fields []rows.Field) (_ map[string]any, ok bool) {
	object := make(map[string]any, len(fields))
	for _, field := range fields {
		object[field.Name], ok = plainOf(field.Value)
		if !ok {
			return nil, false
		}
	}
	return object, true
}
