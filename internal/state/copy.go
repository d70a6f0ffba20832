package state

import (
	"bytes"
	"cmp"
	"reflect"
	"sync"
	"time"
)

// Flat says that a plain copy of a value shares nothing with it that can change.
func (c Codec[T]) Flat() bool { return c.flat }

// Clone returns a copy that shares nothing with the value.
func (c Codec[T]) Clone(value *T) (T, error) {
	if c.flat {
		return *value, nil
	}
	var w Writer
	c.Write(&w, value)
	r, clone := Reader{Data: w.Data}, new(T)
	c.Read(&r, clone)
	return *clone, cmp.Or(w.Err, r.Err)
}

// Compare orders values by their saved form. The order means nothing, but it is the same in every
// process, and so it breaks ties.
func (c Codec[T]) Compare(a, b T) int {
	first, second := Writer{sortsMaps: true}, Writer{sortsMaps: true}
	c.Write(&first, &a)
	c.Write(&second, &b)
	return bytes.Compare(first.Data, second.Data)
}

func isFlat(t reflect.Type) bool {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[time.Time]():
		return true
	case kind == reflect.Array:
		return isFlat(t.Elem())
	case kind == reflect.Struct:
		for field := range t.Fields() {
			if !isFlat(field.Type) {
				return false
			}
		}
		return true
	default:
		return kind <= reflect.Complex128 || kind == reflect.String
	}
}

var idleWriters = sync.Pool{New: func() any { return &Writer{sortsMaps: true} }}

// Encode returns what a function writes. Equal values give equal strings.
func Encode(write func(*Writer)) (string, error) {
	w := idleWriters.Get().(*Writer)
	*w = Writer{Data: w.Data[:0], sortsMaps: true}
	write(w)
	data, err := string(w.Data), w.Err
	idleWriters.Put(w)
	return data, err
}

// Encode returns a value's saved form.
func (c Codec[T]) Encode(value *T) (string, error) {
	return Encode(func(w *Writer) { c.Write(w, value) })
}

// Decode undoes [Codec.Encode], into a zero value.
func (c Codec[T]) Decode(data string, value *T) error {
	r := ReaderOf(data)
	c.Read(&r, value)
	if r.Err == nil && r.More() {
		return ErrMalformed
	}
	return r.Err
}
