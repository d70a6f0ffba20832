package state

import (
	"reflect"

	"google.golang.org/protobuf/proto"
)

// protobufName is that of a generated message. A dynamic one has none, since its type does not say what it is.
func protobufName(t reflect.Type) (name string, ok bool) {
	if t.Kind() != reflect.Struct || !hasOwnMethods[proto.Message](t) {
		return "", false
	}
	message, _ := reflect.TypeAssert[proto.Message](reflect.New(t))
	descriptor := message.ProtoReflect().Descriptor()
	if descriptor == nil {
		return "", false
	}
	return string(descriptor.FullName()), true
}

// protobufPlan saves a message in its wire format. The schema holds only its name, so it may gain and lose fields as Protobuf allows.
func protobufPlan(name string) plan {
	return plan{"protobuf(" + name + ")",
		func(w *Writer, v reflect.Value) {
			message, _ := reflect.TypeAssert[proto.Message](v.Addr())
			data, err := proto.MarshalOptions{Deterministic: true, AllowPartial: true}.Marshal(message)
			w.fail(err)
			w.Bytes(data)
		},
		func(r *Reader, v reflect.Value) {
			message, _ := reflect.TypeAssert[proto.Message](v.Addr())
			if err := (proto.UnmarshalOptions{AllowPartial: true}).Unmarshal(r.Bytes(), message); err != nil {
				r.fail(err)
			}
		}}
}
