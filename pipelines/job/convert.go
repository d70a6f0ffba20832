package job

import (
	"reflect"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/internal/jobfile/record"
)

// isMessage says whether T is a [codec.Message], whose fields are the value and the metadata.
func isMessage[T any]() bool {
	t, message := reflect.TypeFor[T](), reflect.TypeFor[codec.Message[int]]()
	return t.Kind() == reflect.Struct && t.PkgPath() == message.PkgPath() && t.NumField() == 2 && t.Field(1).Type == message.Field(1).Type
}

// split returns a pointer to the part of a value that is JSON, and one to its metadata if it has any.
func split[T any](value *T, isMessage bool) (body any, _ *codec.Metadata) {
	if !isMessage {
		return value, nil
	}
	v := reflect.ValueOf(value).Elem()
	return v.Field(0).Addr().Interface(), v.Field(1).Addr().Interface().(*codec.Metadata)
}

var anyJSON = codec.JSON[any]()

func toValue[T any](s build.Scope, component any) build.Getter[T] {
	isMessage := isMessage[T]()
	s.NeedFields(component)
	if isMessage {
		s.NeedMetadata()
	}
	return func(r record.Record) (value T, _ error) {
		data, err := r.MarshalJSON()
		if err != nil {
			return value, err
		}
		body, metadata := split(&value, isMessage)
		if metadata != nil && r.Metadata != nil {
			*metadata = *r.Metadata
		}
		err = anyJSON.Decode(data, &body)
		return value, err
	}
}

func toRecord[T any]() func(T) (record.Record, error) {
	isMessage := isMessage[T]()
	return func(value T) (record.Record, error) {
		body, metadata := split(&value, isMessage)
		data, err := anyJSON.Encode(nil, body)
		if err != nil {
			return record.Record{}, err
		}
		return record.FromJSON(string(data), metadata)
	}
}
