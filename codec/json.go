package codec

import (
	"bytes"
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"sync"

	fast "github.com/goccy/go-json"
)

// JSON returns the codec for one JSON value a message. It follows the rules and struct tags of
// [encoding/json], and writes no newline. It ignores a leading byte order mark, and refuses a value
// nested more than 10,000 deep. A number under the "string" tag may be in any form that [strconv]
// reads, such as "+5".
func JSON[T any]() Codec[T] {
	return jsonCodec[T]{reaches(reflect.TypeFor[T](), mayKeepText, map[reflect.Type]bool{}), &sync.Pool{New: func() any {
		e := new(jsonEncoder[T])
		e.Encoder = fast.NewEncoder(e)
		e.SetEscapeHTML(false)
		return e
	}}}
}

type jsonCodec[T any] struct {
	mayKeepText bool
	encoders    *sync.Pool
}

// A jsonEncoder spares each call two allocations: a copy of the value, and one of its text.
type jsonEncoder[T any] struct {
	*fast.Encoder
	value T
	dst   []byte
}

func (e *jsonEncoder[T]) Write(line []byte) (int, error) {
	e.dst = append(e.dst, bytes.TrimSuffix(line, []byte("\n"))...)
	return len(line), nil
}

func (c jsonCodec[T]) Decode(data []byte, value *T) error {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	var err error
	if c.mayKeepText {
		err = json.Unmarshal(bytes.Clone(data), value)
	} else {
		err = fast.Unmarshal(data, value)
	}
	if err != nil && !json.Valid(data) {
		return fmt.Errorf("not valid JSON: %w", err)
	}
	return err
}

func (c jsonCodec[T]) Encode(dst []byte, value T) ([]byte, error) {
	e := c.encoders.Get().(*jsonEncoder[T])
	e.value, e.dst = value, dst
	err := e.Encode(&e.value)
	var zero T
	dst, e.value, e.dst = e.dst, zero, nil
	c.encoders.Put(e)
	return dst, err
}

// mayKeepText reports whether t has an UnmarshalText method and room to keep its argument. The fast
// decoder passes that method a buffer which it reuses, so such a value would change with the next message.
func mayKeepText(t reflect.Type) bool {
	holdsBytes := func(t reflect.Type) bool {
		return t.Kind() == reflect.Interface || t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8
	}
	pointer := reflect.PointerTo(t)
	return pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) &&
		!pointer.Implements(reflect.TypeFor[json.Unmarshaler]()) &&
		t.PkgPath() != "net" && // net.IP is bytes, but its own
		reaches(t, holdsBytes, map[reflect.Type]bool{})
}

// reaches reports whether t, or a type that it is made of, matches.
func reaches(t reflect.Type, matches func(reflect.Type) bool, seen map[reflect.Type]bool) bool {
	if seen[t] {
		return false
	}
	seen[t] = true
	if matches(t) {
		return true
	}
	switch t.Kind() {
	case reflect.Map:
		return reaches(t.Key(), matches, seen) || reaches(t.Elem(), matches, seen)
	case reflect.Pointer, reflect.Slice, reflect.Array:
		return reaches(t.Elem(), matches, seen)
	case reflect.Struct:
		for field := range t.Fields() {
			if reaches(field.Type, matches, seen) {
				return true
			}
		}
	}
	return false
}
