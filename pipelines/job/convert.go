package job

import (
	"reflect"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/rows/govalue"
)

// isMessage says whether T is a [codec.Message], whose fields are the value and the metadata.
func isMessage[T any]() bool {
	t, message := reflect.TypeFor[T](), reflect.TypeFor[codec.Message[int]]()
	return t.Kind() == reflect.Struct && t.PkgPath() == message.PkgPath() && t.NumField() == 2 && t.Field(1).Type == message.Field(1).Type
}

// bodyType is that of the part of a T which has the fields.
func bodyType[T any]() reflect.Type {
	if isMessage[T]() {
		return reflect.TypeFor[T]().Field(0).Type
	}
	return reflect.TypeFor[T]()
}

// split returns that part of a value, and its metadata if it has any.
func split[T any](value *T, isMessage bool) (body reflect.Value, _ *codec.Metadata) {
	v := reflect.ValueOf(value).Elem()
	if !isMessage {
		return v, nil
	}
	metadata, _ := reflect.TypeAssert[*codec.Metadata](v.Field(1).Addr())
	return v.Field(0), metadata
}

func toValue[T any](s build.Scope, component any) build.Getter[T] {
	isMessage, fill := isMessage[T](), govalue.To(bodyType[T]())
	s.NeedFields(component)
	if isMessage {
		s.Rows.KeepMetadata()
	}
	return func(r rows.Row) (value T, _ error) {
		body, metadata := split(&value, isMessage)
		if metadata != nil && r.Metadata != nil {
			*metadata = *r.Metadata
		}
		err := fill(r.Fields(), body)
		return value, err
	}
}

func toRow[T any](schema *rows.Schema) func(T) (rows.Row, error) {
	isMessage, fieldsOf := isMessage[T](), govalue.From(bodyType[T]())
	return func(value T) (rows.Row, error) {
		body, metadata := split(&value, isMessage)
		fields, err := fieldsOf(body)
		if err != nil {
			return rows.Row{}, err
		}
		r, err := schema.FromFields(fields)
		r.Metadata = metadata
		return r, err
	}
}
