package avro

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"

	hamba "github.com/hamba/avro/v2"

	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/rows/scalar"
)

// leaf makes the node of a single value, which is converted to a T before it is written.
func leaf[T any](column rows.Type, read func(*input) (rows.Value, error), convert func(rows.Value) (T, error), write func([]byte, T) []byte) node {
	return node{column: column, read: read, put: func(dst []byte, v rows.Value, _ int) ([]byte, error) {
		converted, err := convert(v)
		if err != nil {
			return dst, err
		}
		return write(dst, converted), nil
	}}
}

// primitive also takes an enum or a fixed, and ignores a logical type.
func primitive(schema hamba.Schema) node {
	switch schema.Type() {
	case hamba.Boolean:
		return leaf(rows.TypeOf(rows.Bool), readBool, scalar.Bool, appendBool)
	case hamba.Int:
		return integer(rows.Type{Kind: rows.Int, Small: true}, math.MaxInt32)
	case hamba.Long:
		return integer(rows.TypeOf(rows.Int), math.MaxInt64)
	case hamba.Float:
		return float(32)
	case hamba.Double:
		return float(64)
	case hamba.String:
		return leaf(rows.TypeOf(rows.Text), func(in *input) (rows.Value, error) { return scalar.OfText(string(in.bytes())) }, scalar.Text, appendBytes)
	case hamba.Bytes:
		return leaf(rows.TypeOf(rows.Bytes), func(in *input) (rows.Value, error) { return rows.OfBytes(string(in.bytes())), nil }, scalar.Bytes, appendBytes)
	case hamba.Fixed:
		return fixed(schema.(*hamba.FixedSchema).Size())
	case hamba.Enum:
		return enum(schema.(*hamba.EnumSchema).Symbols())
	}
	return node{nullable: true, read: func(*input) (rows.Value, error) { return rows.Nil(), nil }, put: putNull}
}

func putNull(dst []byte, v rows.Value, _ int) ([]byte, error) {
	if !v.IsNull() {
		return dst, scalar.Misfit(v, "null")
	}
	return dst, nil
}

func readBool(in *input) (rows.Value, error) {
	b := in.take(1)[0]
	if b > 1 {
		return rows.Value{}, fmt.Errorf("the byte %d is no boolean", b)
	}
	return rows.OfBool(b == 1), nil
}

func appendBool(dst []byte, truth bool) []byte {
	if truth {
		return append(dst, 1)
	}
	return append(dst, 0)
}

func integer(column rows.Type, most int64) node {
	read := func(in *input) (rows.Value, error) { return rows.OfInt(in.long()), nil }
	return leaf(column, read, func(v rows.Value) (int64, error) { return scalar.Int(v, -most-1, most) }, appendLong)
}

func float(bits int) node {
	read := func(in *input) (rows.Value, error) {
		if bits == 32 {
			return scalar.OfFloat(float64(math.Float32frombits(binary.LittleEndian.Uint32(in.take(4)))), bits), nil
		}
		return scalar.OfFloat(math.Float64frombits(binary.LittleEndian.Uint64(in.take(8))), bits), nil
	}
	convert := func(v rows.Value) (float64, error) { return scalar.Float(v, bits) }
	return leaf(rows.TypeOf(rows.Float), read, convert, func(dst []byte, f float64) []byte { return appendFloat(dst, f, bits) })
}

func appendFloat(dst []byte, f float64, bits int) []byte {
	if bits == 32 {
		return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(f)))
	}
	return binary.LittleEndian.AppendUint64(dst, math.Float64bits(f))
}

func fixed(size int) node {
	read := func(in *input) (rows.Value, error) { return rows.OfBytes(string(in.take(size))), nil }
	convert := func(v rows.Value) (string, error) {
		data, err := scalar.Bytes(v)
		if err == nil && len(data) != size {
			err = fmt.Errorf("it has %d bytes, but must have %d", len(data), size)
		}
		return data, err
	}
	return leaf(rows.TypeOf(rows.Bytes), read, convert, func(dst []byte, data string) []byte { return append(dst, data...) })
}

func enum(symbols []string) node {
	read := func(in *input) (rows.Value, error) { return rows.OfText(symbols[in.long()]), nil }
	convert := func(v rows.Value) (int, error) {
		i := slices.Index(symbols, v.String())
		if i < 0 {
			return 0, scalar.Misfit(v, "one of "+strings.Join(symbols, ", "))
		}
		return i, nil
	}
	return leaf(rows.TypeOf(rows.Text), read, convert, appendLong)
}
