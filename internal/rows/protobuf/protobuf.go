// Package protobuf reads and writes rows as Protocol Buffers, by a schema that is loaded when the job starts.
// A body is one message in the binary format, with no length before it.
//
// An enum is its name, or the digits of a number that has none. NaN and the infinities are the text NaN, Infinity
// and -Infinity, which a double column does not take, but a json or a string column does. As in any reader of
// this format, the fields of a body that the schema lacks are skipped.
package protobuf

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/sluice/sluice/internal/rows"
)

// maxDepth bounds how deeply messages nest. It is the limit of protoc's own C++ and Java readers.
const maxDepth = 100

// A Format is one type of message. It is safe for concurrent use.
type Format struct {
	message protoreflect.MessageDescriptor
	columns []rows.Column
}

// Load reads a file whose name ends in .proto, or else a descriptor set. Imports are sought in the file's folder,
// then in those above it, then among the well-known types. The message's name may be short or full, and may be
// empty if the file declares only one at its top.
func Load(path, message string) (*Format, error) {
	files, err := readFiles(path)
	if err != nil {
		return nil, err
	}
	found, err := findMessage(files, message)
	if err != nil {
		return nil, fmt.Errorf("%s %w", path, err)
	}
	return &Format{found, typer{found.FullName(): {}}.columns(found)}, nil
}

// Columns gives the fields in the order of the schema.
func (f *Format) Columns() []rows.Column { return slices.Clone(f.columns) }

// Decode gives the fields that are wanted, or all if wants is nil, in the order of the schema. One that is not set
// has the default that the schema states, or is null if the format can tell, or else is zero. The result does not refer to the data.
func (f *Format) Decode(data []byte, wants func(name string) bool) ([]rows.Field, error) {
	m := dynamicpb.NewMessage(f.message)
	err := proto.UnmarshalOptions{RecursionLimit: maxDepth}.Unmarshal(data, m)
	if err != nil {
		return nil, fmt.Errorf("not a valid %s: %w; check that the body is Protobuf of this type, with nothing before it", f.message.FullName(), err)
	}
	return fieldsOf(m, wants)
}

// Encode appends a message, and gives the same bytes for the same fields. They may have their JSON names too. Null
// leaves a field unset. A field that the schema lacks, or a value that does not fit, is an error.
func (f *Format) Encode(dst []byte, fields []rows.Field) ([]byte, error) {
	m := dynamicpb.NewMessage(f.message)
	err := setFields(m, fields, 1)
	if err != nil {
		return dst, err
	}
	out, err := proto.MarshalOptions{Deterministic: true}.MarshalAppend(dst, m)
	if err != nil {
		return dst, fmt.Errorf("not a valid %s: %w", f.message.FullName(), err)
	}
	return out, nil
}
