// Package row is the form in which a change to a table waits in a checkpoint.
//
// A record is a version byte, an operation, and a value for each column, those of the key first. A
// value is a kind byte, a length as a uvarint, and that much text, which the database reads by the
// type of its column.
package row

import (
	"encoding/binary"
	"fmt"
)

const (
	version    = 1
	headerSize = 2
)

// An Op is what a record does to the table. The numbers are stored.
type Op byte

// The operations.
const (
	Insert Op = 1 + iota
	Upsert
	Delete
)

func (o Op) String() string {
	if !o.known() {
		return fmt.Sprint("operation ", byte(o))
	}
	return [...]string{Insert: "insert", Upsert: "upsert", Delete: "delete"}[o]
}

func (o Op) known() bool { return o >= Insert && o <= Delete }

// A Kind says what a value was before it became text. The numbers are stored.
type Kind byte

// The kinds. Text may hold any bytes.
const (
	Null Kind = iota
	Text
	Number
	Bool
	// Keep stands where a record gives no value, so that the column stays as it is or takes its default.
	Keep
)

// A Value is one cell of a record.
type Value struct {
	Kind Kind
	Text []byte
}

// Append adds a value to a record.
func Append[S ~string | ~[]byte](dst []byte, kind Kind, text S) []byte {
	return append(binary.AppendUvarint(append(dst, byte(kind)), uint64(len(text))), text...)
}

// OpOf returns the operation of a sound record.
func OpOf(record []byte) Op { return Op(record[1]) }

// Values are the values of a sound record that have yet to be read.
type Values []byte

// ValuesOf starts at a record's first value.
func ValuesOf(record []byte) Values { return record[headerSize:] }

// AppendKept appends a byte for each value of a sound record: 1 if it is Keep, or else 0.
func AppendKept(dst, record []byte) []byte {
	for values := ValuesOf(record); len(values) > 0; {
		var kept byte
		if values.Next().Kind == Keep {
			kept = 1
		}
		dst = append(dst, kept)
	}
	return dst
}

// NextGiven takes the next value that is not Keep.
func (v *Values) NextGiven() Value {
	for {
		if value := v.Next(); value.Kind != Keep {
			return value
		}
	}
}

// Next takes one value.
func (v *Values) Next() Value {
	rest := *v
	size, width := binary.Uvarint(rest[1:])
	end := 1 + width + int(size)
	*v = rest[end:]
	return Value{Kind(rest[0]), rest[1+width : end]}
}
