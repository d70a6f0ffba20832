package pipelinetest

import (
	"reflect"
	"time"
	"unsafe"

	"google.golang.org/protobuf/proto"
)

// clone returns a copy that shares nothing which a stage could change. A real job decodes each message anew.
func clone[T any](value T) T {
	cloner{}.detach(reflect.ValueOf(&value).Elem())
	return value
}

// A cloner holds the copy of each pointer and map that it has met, so that a value may contain itself.
type cloner map[reference]reflect.Value

type reference struct {
	of reflect.Type
	to unsafe.Pointer
}

// detach replaces all that an addressable value refers to with copies.
func (c cloner) detach(v reflect.Value) {
	v = reflect.NewAt(v.Type(), v.Addr().UnsafePointer()).Elem() // which may be set even if it is an unexported field
	switch t := v.Type(); {
	// The identity of these matters, and nothing changes them.
	case v.IsZero(), t == reflect.TypeFor[*time.Location](), t.PkgPath() == "unique",
		t.Implements(reflect.TypeFor[error]()), t.Implements(reflect.TypeFor[reflect.Type]()):
	case t.Kind() == reflect.Pointer, t.Kind() == reflect.Map:
		c.detachShared(v)
	case t.Kind() == reflect.Interface:
		v.Set(c.copyOf(v.Elem()))
	case t.Kind() == reflect.Slice:
		v.Set(reflect.AppendSlice(reflect.MakeSlice(t, 0, v.Len()), v))
		fallthrough
	case t.Kind() == reflect.Array:
		for i := range v.Len() {
			c.detach(v.Index(i))
		}
	case t.Kind() == reflect.Struct:
		for i := range v.NumField() {
			c.detach(v.Field(i))
		}
	}
}

func (c cloner) detachShared(v reflect.Value) {
	t, at := v.Type(), reference{v.Type(), v.UnsafePointer()}
	message, isMessage := reflect.TypeAssert[proto.Message](v)
	switch _, met := c[at]; {
	case met:
	case isMessage && reflect.TypeOf(message.ProtoReflect().Interface()) == t:
		c[at] = reflect.ValueOf(proto.Clone(message)) // Its own fields lead into Protobuf's registry.
	case t.Kind() == reflect.Map:
		c[at] = reflect.MakeMap(t)
		for key, value := range v.Seq2() {
			c[at].SetMapIndex(key, c.copyOf(value))
		}
	default:
		c[at] = reflect.New(t.Elem())
		c[at].Elem().Set(v.Elem())
		c.detach(c[at].Elem())
	}
	v.Set(c[at])
}

func (c cloner) copyOf(v reflect.Value) reflect.Value {
	made := reflect.New(v.Type()).Elem()
	made.Set(v)
	c.detach(made)
	return made
}
