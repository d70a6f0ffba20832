package format

import (
	"bytes"
	"errors"
	"reflect"

	"github.com/sluice/sluice/codec"
)

type jsonAppender interface {
	AppendJSON(dst []byte) ([]byte, error)
}

// jsonEncoder looks at the type once, so that no record is put into an interface.
func jsonEncoder[T any]() func(dst []byte, value T) ([]byte, error) {
	t := reflect.TypeFor[T]()
	if !t.Implements(reflect.TypeFor[jsonAppender]()) {
		return codec.JSON[T]().Encode
	}
	var own func(T, []byte) ([]byte, error)
	if t.Kind() == reflect.Interface || t.Kind() == reflect.Pointer {
		own = appendUnlessNil[T]
	} else {
		method, _ := t.MethodByName("AppendJSON")
		own = method.Func.Interface().(func(T, []byte) ([]byte, error))
	}
	return func(dst []byte, value T) ([]byte, error) {
		line, err := own(value, dst)
		if err == nil && bytes.IndexByte(line[len(dst):], '\n') >= 0 {
			err = errors.New("the record's AppendJSON wrote a line break, so it cannot be one line: write compact JSON")
		}
		return line, err
	}
}

// appendUnlessNil is for pointers and interfaces, which fit in an interface as they are.
func appendUnlessNil[T any](value T, dst []byte) ([]byte, error) {
	var none T
	if any(value) == any(none) {
		return append(dst, "null"...), nil
	}
	return any(value).(jsonAppender).AppendJSON(dst)
}
