// Package avro is the codec for Apache Avro. A body is one datum in the binary encoding, with no
// container, fingerprint or registry header. Go types map to a schema by the rules and "avro" struct
// tags of [github.com/hamba/avro/v2].
//
// Decoding checks the whole body before it builds a value. It refuses a body that is cut short, has
// bytes left over, or claims more text or items than it holds. It also refuses records, arrays and
// maps nested more than 1,000 deep, and more than 10,000 array items that take no bytes, such as nulls.
package avro

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"

	hamba "github.com/hamba/avro/v2"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/rows/avrocheck"
)

// New returns the codec for a schema, given as JSON text. A struct may leave out the fields that it
// does not need to decode, except those of a recursive type.
func New[T any](schema string) (codec.Codec[T], error) {
	parsed, err := avrocheck.Parse("schema", schema)
	if err != nil {
		return nil, err
	}
	// The library overflows the stack when it prepares to skip a recursive type.
	if err := requireFields(parsed, reflect.TypeFor[T](), isRecursive); err != nil {
		return nil, fmt.Errorf("%w, which cannot be skipped because its type is recursive", err)
	}
	return datums[T]{newAPI(), parsed, parsed}, nil
}

// NewResolving returns a codec that reads bodies written with the writer's schema as values of the
// reader's, by Avro's schema resolution. Neither schema may be recursive, and a struct needs every
// field of the reader's. A field that only the reader's schema makes nullable cannot be decoded into
// a pointer. The codec only decodes, since it could not read what it wrote.
func NewResolving[T any](reader, writer string) (codec.Codec[T], error) {
	wanted, readerErr := avrocheck.Parse("reader's schema", reader)
	written, writerErr := avrocheck.Parse("writer's schema", writer)
	if err := errors.Join(readerErr, writerErr); err != nil {
		return nil, err
	}
	if isRecursive(wanted) || isRecursive(written) { // the library would overflow the stack
		return nil, errors.New("recursive Avro schemas cannot be resolved; decode with the writer's schema alone")
	}
	// The library skips a promoted field by its new width, and so misreads those behind it.
	if err := requireFields(wanted, reflect.TypeFor[T](), func(hamba.Schema) bool { return true }); err != nil {
		return nil, fmt.Errorf("%w; add it, or take it out of the reader's schema", err)
	}
	resolved, err := hamba.NewSchemaCompatibility().Resolve(wanted, written)
	if err != nil {
		return nil, fmt.Errorf("the Avro reader's schema does not fit the writer's: %w", err)
	}
	return decodeOnly[T]{datums[T]{newAPI(), resolved, written}}, nil
}

// newAPI is called for each codec, since the library's cache confuses schemas that differ only in
// logical types. The size of a string needs no limit, as it is checked against the body.
func newAPI() hamba.API {
	return hamba.Config{MaxByteSliceSize: -1, DisableBlockSizeHeader: true}.Freeze()
}

type datums[T any] struct {
	api hamba.API
	// schema describes the values, and written the bytes.
	schema, written hamba.Schema
}

func (c datums[T]) Decode(data []byte, value *T) error {
	hasBytes, err := avrocheck.Body(c.written, data)
	if err != nil {
		return fmt.Errorf("not valid Avro: %w", err)
	}
	// The library's Unmarshal takes an early end for success, so this uses its Reader.
	var r *hamba.Reader
	if hasBytes {
		// It carves byte slices and strings that lie whole in its buffer from one array, where an
		// append to one would overwrite the next. None lies whole in a buffer of one byte.
		r = hamba.NewReader(bytes.NewReader(data), 1, hamba.WithReaderConfig(c.api))
	} else {
		r = hamba.NewReader(nil, 0, hamba.WithReaderConfig(c.api)).Reset(data)
	}
	r.ReadVal(c.schema, value)
	if r.Error != nil {
		*value = *new(T)
	}
	return r.Error
}

func (c datums[T]) Encode(dst []byte, value T) ([]byte, error) {
	data, err := c.api.Marshal(c.schema, value)
	return append(dst, data...), err
}

type decodeOnly[T any] struct{ datums[T] }

func (decodeOnly[T]) Encode(dst []byte, _ T) ([]byte, error) {
	return dst, errors.New("a codec from avro.NewResolving only decodes; encode with one from avro.New")
}
