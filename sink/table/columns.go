package table

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/sink/internal/decimal"
	"github.com/sluice/sluice/sink/internal/row"
)

// Text is a column of text, or of any type that the database reads from text.
func Text[T any, V ~string](name string, value func(T) V) Column[T] {
	return newColumn(name, func(dst []byte, r T) ([]byte, error) { return row.Append(dst, row.Text, value(r)), nil })
}

// Bytes is a binary column. A nil slice is empty, not null.
func Bytes[T any](name string, value func(T) []byte) Column[T] {
	return newColumn(name, func(dst []byte, r T) ([]byte, error) { return row.Append(dst, row.Text, value(r)), nil })
}

type integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64
}

// Int is a column of whole numbers, which are written exactly.
func Int[T any, V integer](name string, value func(T) V) Column[T] {
	return newColumn(name, func(dst []byte, r T) ([]byte, error) { return appendInt(dst, value(r)), nil })
}

// Float is a column of numbers, each written with the fewest digits that identify it.
func Float[T any](name string, value func(T) float64) Column[T] {
	return newColumn(name, func(dst []byte, r T) ([]byte, error) { return appendFloat(dst, value(r)), nil })
}

// Bool is a column of truth values. An integer column gets 1 or 0.
func Bool[T any](name string, value func(T) bool) Column[T] {
	return newColumn(name, func(dst []byte, r T) ([]byte, error) { return appendBool(dst, value(r)), nil })
}

// Time is a column of times. One whose type has no zone gets the time of day in the sink's Zone.
func Time[T any](name string, value func(T) time.Time) Column[T] {
	return newColumn(name, func(dst []byte, r T) ([]byte, error) { return appendTime(dst, value(r)) })
}

// JSON is a column that holds a value as [codec.JSON] writes it.
func JSON[T, V any](name string, value func(T) V) Column[T] {
	format := codec.JSON[V]()
	return newColumn(name, func(dst []byte, r T) ([]byte, error) { return appendJSON(dst, format, value(r)) })
}

// Dynamic is a column whose type is known only when the job runs. Nil is null. A string, []byte, int,
// int64, uint64, float64, bool or [time.Time] is written as its own kind of column would, and any
// other value as JSON. A [json.Number] is a number with just its digits, a [json.RawMessage] is JSON
// text, and [Keep] leaves the column alone. An error marks the record as bad.
func Dynamic[T any](name string, value func(T) (any, error)) Column[T] {
	format := codec.JSON[any]()
	return newColumn(name, func(dst []byte, r T) ([]byte, error) {
		v, err := value(r)
		if err != nil {
			return nil, err
		}
		switch v := v.(type) {
		case nil:
			return row.Append(dst, row.Null, ""), nil
		case keep:
			return row.Append(dst, row.Keep, ""), nil
		case json.Number:
			if _, ok := decimal.Parse(string(v)); !ok {
				return nil, fmt.Errorf("%.40q is not a number that a column can hold", v)
			}
			return row.Append(dst, row.Number, v), nil
		case json.RawMessage:
			return appendRawJSON(dst, v)
		case string:
			return row.Append(dst, row.Text, v), nil
		case []byte:
			return row.Append(dst, row.Text, v), nil
		case int:
			return appendInt(dst, v), nil
		case int64:
			return appendInt(dst, v), nil
		case uint64:
			return appendInt(dst, v), nil
		case float64:
			return appendFloat(dst, v), nil
		case bool:
			return appendBool(dst, v), nil
		case time.Time:
			return appendTime(dst, v)
		}
		return appendJSON(dst, format, v)
	})
}

// NullIf makes a column null for some records. Its own function is not called for them.
func NullIf[T any](column Column[T], isNull func(T) bool) Column[T] {
	return Column[T](row.NullIf(row.Column[T](column), isNull))
}

func appendInt[V integer](dst []byte, n V) []byte {
	var scratch [20]byte
	if n < 0 {
		return row.Append(dst, row.Number, strconv.AppendInt(scratch[:0], int64(n), 10))
	}
	return row.Append(dst, row.Number, strconv.AppendUint(scratch[:0], uint64(n), 10))
}

// appendFloat writes no exponent, so that an integer column takes a whole number.
func appendFloat(dst []byte, n float64) []byte {
	var scratch [32]byte
	return row.Append(dst, row.Number, strconv.AppendFloat(scratch[:0], n, 'f', -1, 64))
}

func appendBool(dst []byte, b bool) []byte { return row.Append(dst, row.Bool, strconv.FormatBool(b)) }

func appendTime(dst []byte, t time.Time) ([]byte, error) {
	var scratch [len(time.RFC3339Nano)]byte
	text, err := t.UTC().AppendText(scratch[:0])
	return row.Append(dst, row.Text, text), err
}

func appendRawJSON(dst []byte, text json.RawMessage) ([]byte, error) {
	if text == nil {
		return row.Append(dst, row.Text, "null"), nil
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, text); err != nil {
		return nil, fmt.Errorf("%.40q is not JSON: %w", text, err)
	}
	return row.Append(dst, row.Text, compact.Bytes()), nil
}

func appendJSON[V any](dst []byte, format codec.Codec[V], value V) ([]byte, error) {
	text, err := format.Encode(nil, value)
	return row.Append(dst, row.Text, text), err
}
