package table

import (
	"cmp"
	"database/sql/driver"
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/codec"
)

// Rows returns the mapping that keeps a database's table in step with one of a pipeline, with columns by name. Key names the column of
// a key that is one value. A key that is a struct has a column for each field, and needs no name.
//
// Each exported field of the row that is not part of the key is a column too. Its name is that in its tag db, or else
// json, or else its own in small letters, and "-" leaves it out. A nil pointer is null, and a struct, slice or map is JSON.
// A row that is one value goes into the column "value".
func Rows[K comparable, V any](key ...string) Mapping[codec.Upsert[K, V]] {
	type upsert = codec.Upsert[K, V]
	mapping := Mapping[upsert]{ExactKey: true, Op: func(u upsert) (Op, error) {
		if u.Deletes {
			return Delete, nil
		}
		return Upsert, nil
	}}
	add := func(f field) {
		mapping.Columns = append(mapping.Columns, Dynamic(f.name, func(u upsert) (any, error) { return cellOf(reflect.ValueOf(&u).Elem().FieldByIndex(f.index)) }))
	}
	const keyField, rowField = 0, 1
	keys, others := fieldsOf(reflect.TypeFor[K](), []int{keyField}), fieldsOf(reflect.TypeFor[V](), []int{rowField})
	if keys == nil {
		keys = []field{{index: []int{keyField}}}
	}
	if others == nil && reflect.TypeFor[V]().Size() > 0 {
		others = []field{{"value", []int{rowField}}}
	}
	for i, f := range keys {
		if len(key) == len(keys) {
			f.name = key[i]
		}
		mapping.Key = append(mapping.Key, f.name)
		add(f)
	}
	for _, f := range others {
		if !slices.Contains(mapping.Key, f.name) {
			add(f)
		}
	}
	return mapping
}

type field struct {
	name  string
	index []int
}

// fieldsOf returns none for a type that is one value.
func fieldsOf(t reflect.Type, within []int) (fields []field) {
	if t.Kind() != reflect.Struct || reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextMarshaler]()) || t.Implements(reflect.TypeFor[driver.Valuer]()) {
		return nil
	}
	for f := range t.Fields() {
		index := slices.Concat(within, f.Index)
		name, _, _ := strings.Cut(cmp.Or(f.Tag.Get("db"), f.Tag.Get("json")), ",")
		if inner := fieldsOf(f.Type, index); f.Anonymous && name == "" && inner != nil {
			fields = append(fields, inner...)
		} else if f.IsExported() && name != "-" {
			fields = append(fields, field{cmp.Or(name, strings.ToLower(f.Name)), index})
		}
	}
	return fields
}

// cellOf gives what [Dynamic] takes.
func cellOf(v reflect.Value) (any, error) {
	if v.Kind() == reflect.Pointer && v.IsNil() {
		return nil, nil
	} else if v.Kind() == reflect.Pointer {
		return cellOf(v.Elem())
	}
	switch value := v.Addr().Interface().(type) {
	case *time.Time, *json.Number, *json.RawMessage, *[]byte:
		return v.Interface(), nil
	case driver.Valuer:
		return value.Value()
	case encoding.TextMarshaler:
		return value.MarshalText()
	}
	switch {
	case v.Kind() == reflect.String:
		return v.String(), nil
	case v.Kind() == reflect.Bool:
		return v.Bool(), nil
	case v.CanInt(), v.CanUint(), v.CanFloat():
		return numberOf(v), nil
	}
	return v.Interface(), nil
}

// numberOf gives a float the digits of its own size, and passes over any method that would give a number a name.
func numberOf(v reflect.Value) json.Number {
	switch {
	case v.CanInt():
		return json.Number(strconv.FormatInt(v.Int(), 10))
	case v.CanUint():
		return json.Number(strconv.FormatUint(v.Uint(), 10))
	}
	return json.Number(strconv.FormatFloat(v.Float(), 'f', -1, v.Type().Bits()))
}
