package govalue

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/rows/scalar"
)

// maxDepth counts pointers too. It ends the walk through a value that holds itself.
const maxDepth = 1000

var errDeep = fmt.Errorf("it nests more than %d levels deep; check that it does not hold itself", maxDepth)

// From returns a function that gives the fields of the object that [json.Marshal] would write, in their order. So
// a float is a decimal, a time is RFC 3339 text, and bytes are Base64 text. The function is safe for concurrent use,
// and its result does not change with the value.
func From(t reflect.Type) func(value reflect.Value) ([]rows.Field, error) {
	p := planOf(t)
	return func(value reflect.Value) ([]rows.Field, error) { return p.topFields(value, 0) }
}

func (p *plan) topFields(v reflect.Value, depth int) ([]rows.Field, error) {
	switch {
	case depth > maxDepth:
		return nil, errDeep
	case p.shape == structure:
		return p.memberFields(v, depth)
	case p.isNil(v):
	case p.shape == pointer:
		return p.item.topFields(v.Elem(), depth+1)
	case p.shape == anything:
		return planOf(v.Elem().Type()).topFields(v.Elem(), depth+1)
	case p.shape == mapping:
		object, err := p.value(v, depth)
		return object.Fields(), err
	}
	data, err := marshal(v)
	if err != nil {
		return nil, err
	} else if data[0] != '{' {
		return nil, fmt.Errorf("a %s is %.40s as JSON, which is no object; put it in a struct or a map", v.Type(), data)
	}
	return fieldsInOrder(data)
}

func fieldsInOrder(object []byte) (fields []rows.Field, _ error) {
	in := json.NewDecoder(bytes.NewReader(object))
	_, _ = in.Token() // Marshal has checked the text, so no read can fail.
	for in.More() {
		var data json.RawMessage
		token, _ := in.Token()
		name, _ := token.(string)
		_ = in.Decode(&data)
		value, err := rows.Parse(string(data))
		if err != nil {
			return nil, scalar.Within("."+name, err)
		}
		fields = append(fields, rows.Field{Name: name, Value: value})
	}
	return fields, nil
}

// marshal passes the address where there is one, since methods on the pointer count only then.
func marshal(v reflect.Value) ([]byte, error) {
	if v.CanAddr() {
		v = v.Addr()
	}
	return json.Marshal(v.Interface())
}

func (p *plan) isNil(v reflect.Value) bool {
	return (p.shape == pointer || p.shape == anything || p.shape == slice || p.shape == mapping || p.shape == binary) && v.IsNil()
}

func (p *plan) value(v reflect.Value, depth int) (rows.Value, error) {
	switch {
	case depth > maxDepth:
		return rows.Value{}, errDeep
	case p.isNil(v):
		return rows.Nil(), nil
	case p.shape == pointer:
		return p.item.value(v.Elem(), depth+1)
	case p.shape == anything:
		return planOf(v.Elem().Type()).value(v.Elem(), depth+1)
	case p.shape == slice:
		return p.list(v, depth)
	case p.shape == structure:
		fields, err := p.memberFields(v, depth)
		return rows.OfObject(fields), err
	case p.shape == mapping:
		return p.entries(v, depth)
	}
	if value, ok := p.scalar(v); ok {
		return value, nil
	}
	return throughJSON(v)
}

func throughJSON(v reflect.Value) (rows.Value, error) {
	data, err := marshal(v)
	if err != nil {
		return rows.Value{}, err
	}
	return rows.Parse(string(data))
}

// scalar is false if it has left the value to encoding/json.
func (p *plan) scalar(v reflect.Value) (rows.Value, bool) {
	switch p.shape {
	case boolean:
		return rows.OfBool(v.Bool()), true
	case signed:
		return rows.OfInt(v.Int()), true
	case unsigned:
		return scalar.OfUint(v.Uint()), true
	case float:
		// Near these bounds and beyond them, JSON has an exponent.
		if size := math.Abs(v.Float()); size == 0 || size > 1e-5 && size < 1e20 {
			return rows.ParseNumber(strconv.FormatFloat(v.Float(), 'f', -1, v.Type().Bits()))
		}
	case text:
		return rows.OfText(v.String()), utf8.ValidString(v.String())
	case binary:
		return rows.OfText(base64.StdEncoding.EncodeToString(v.Bytes())), true
	case instant:
		at, _ := reflect.TypeAssert[time.Time](v)
		written, err := at.MarshalText()
		return rows.OfText(string(written)), err == nil
	}
	return rows.Value{}, false
}

func (p *plan) list(v reflect.Value, depth int) (_ rows.Value, err error) {
	items := make([]rows.Value, v.Len())
	for i := range items {
		items[i], err = p.item.value(v.Index(i), depth+1)
		if err != nil {
			return rows.Value{}, scalar.Within(fmt.Sprintf("[%d]", i), err)
		}
	}
	return rows.OfList(items), nil
}

func (p *plan) entries(v reflect.Value, depth int) (rows.Value, error) {
	fields := make([]rows.Field, 0, v.Len())
	for entry := v.MapRange(); entry.Next(); {
		name := entry.Key().String()
		if !utf8.ValidString(name) {
			return throughJSON(v)
		}
		value, err := p.item.value(entry.Value(), depth+1)
		if err != nil {
			return rows.Value{}, scalar.Within("."+name, err)
		}
		fields = append(fields, rows.Field{Name: name, Value: value})
	}
	return rows.OfObject(fields), nil
}

func (p *plan) memberFields(v reflect.Value, depth int) ([]rows.Field, error) {
	fields := make([]rows.Field, 0, len(p.members))
	for i := range p.members {
		m := &p.members[i]
		field := v.FieldByIndex(m.index)
		if m.omitEmpty && isEmpty(field) || m.omitZero && m.isZero(field) {
			continue
		}
		value, err := m.plan.value(field, depth+1)
		if err != nil {
			return nil, scalar.Within("."+m.name, err)
		}
		fields = append(fields, rows.Field{Name: m.name, Value: value})
	}
	return fields, nil
}

func isEmpty(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.Array, reflect.Map, reflect.Slice, reflect.String:
		return v.Len() == 0
	case reflect.Struct, reflect.Chan, reflect.Func, reflect.Complex64, reflect.Complex128, reflect.UnsafePointer:
		return false
	}
	return v.IsZero()
}

func (m *member) isZero(v reflect.Value) bool {
	if m.plan.shape == instant {
		at, _ := reflect.TypeAssert[time.Time](v)
		return at.IsZero()
	}
	return v.IsZero()
}
