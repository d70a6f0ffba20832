// Package avro reads and writes rows as Apache Avro, by a schema that is loaded when the job starts. A body is one
// record in the binary encoding, with no container, fingerprint or registry header.
//
// A union is the value of its branch. If several of its branches are records or maps, such a value stands in an
// object under the name of its branch, as in {"Refund": {"id": 7}}. NaN and the infinities are the text NaN,
// Infinity and -Infinity, which a double column does not take, but a json or a string column does.
package avro

import (
	"bytes"
	"fmt"
	"os"
	"slices"

	hamba "github.com/hamba/avro/v2"

	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/rows/avrocheck"
)

// A Format is one schema. It is safe for concurrent use.
type Format struct {
	schema hamba.Schema
	top    *record
}

// Load reads an .avsc file.
func Load(path string) (*Format, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	f, err := Parse(string(bytes.TrimPrefix(text, []byte("\ufeff"))))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return f, nil
}

// Parse takes the JSON text of a schema, which must be that of a record.
func Parse(schema string) (*Format, error) {
	parsed, err := parseKeepingDefaults(schema)
	if err != nil {
		return nil, err
	}
	top, ok := parsed.(*hamba.RecordSchema)
	if !ok {
		return nil, fmt.Errorf("the Avro schema is of type %s; it must be a record, whose fields are the columns", parsed.Type())
	}
	return &Format{parsed, planner{}.record(top)}, nil
}

// Columns gives the fields in the order of the schema.
func (f *Format) Columns() []rows.Column { return slices.Clone(f.top.columns) }

// Decode gives the fields that are wanted, or all if wants is nil, in the order of the schema. It checks the lengths
// and the depth of the whole body first. The result does not refer to the data.
func (f *Format) Decode(data []byte, wants func(name string) bool) ([]rows.Field, error) {
	if _, err := avrocheck.Body(f.schema, data); err != nil {
		return nil, fmt.Errorf("not valid Avro: %w%s", err, advice(data))
	}
	fields, err := f.top.readFields(&input{data}, wants)
	if err != nil {
		return nil, fmt.Errorf("%w%s", err, advice(data))
	}
	return fields, nil
}

// advice cannot be sure, since a bare datum may begin with any bytes.
func advice(data []byte) string {
	const bare = "if so, the sender must write the bare datum"
	switch {
	case bytes.HasPrefix(data, []byte("Obj\x01")):
		return "; it begins like an Avro container file, and " + bare
	case bytes.HasPrefix(data, []byte("\xc3\x01")) && len(data) >= 10:
		return "; it begins with the marker of Avro's single-object encoding, which may be the cause; " + bare
	case bytes.HasPrefix(data, []byte{0}) && len(data) >= 5:
		return "; it begins like the header of Confluent's schema registry, which may be the cause; " + bare
	}
	return "; check that the schema is the one it was written with"
}

// Encode appends a record. A missing field takes its default, or else null if it may. A field that the schema lacks,
// or a value that does not fit, is an error.
func (f *Format) Encode(dst []byte, fields []rows.Field) ([]byte, error) {
	out, err := f.top.writeFields(dst, fields, 1)
	if err != nil {
		return dst, err
	}
	return out, nil
}
