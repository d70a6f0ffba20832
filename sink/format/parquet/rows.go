package parquet

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"unicode/utf8"

	pq "github.com/parquet-go/parquet-go"

	"github.com/sluice/sluice/sink/internal/rolling"
)

// maxRow keeps a page far below the 2 GiB that its header can describe.
const maxRow = 16 << 20

// appendRow stages a row as its length in four bytes and its cells. Each is a byte that is 0 for null,
// and otherwise a varint follows: the value's bits, or the length of the text that comes next.
func appendRow[T any](dst []byte, columns []rolling.Column[T], value T) ([]byte, error) {
	row := binary.LittleEndian.AppendUint32(dst, 0)
	for _, column := range columns {
		cell, err := column.Get(value)
		if err != nil {
			return dst, err
		}
		if cell.Null {
			row = append(row, 0)
			continue
		}
		if !utf8.ValidString(cell.Text) { // for which readers refuse the whole file
			return dst, fmt.Errorf("column %s is not UTF-8, which Parquet text must be: convert or encode it", column.Name)
		}
		row = append(binary.AppendVarint(append(row, 1), numberOf(column.Kind, &cell)), cell.Text...)
	}
	size := len(row) - len(dst) - 4
	if size > maxRow {
		return dst, fmt.Errorf("the row has %d bytes, and the most for Parquet is %d: shorten its text", size, maxRow)
	}
	binary.LittleEndian.PutUint32(row[len(dst):], uint32(size))
	return row, nil
}

func numberOf(kind rolling.Kind, cell *rolling.Cell) int64 {
	switch {
	case kind == rolling.Text:
		return int64(len(cell.Text))
	case kind == rolling.Float:
		return int64(math.Float64bits(cell.Float))
	case kind == rolling.Time:
		return cell.Time.UnixMicro()
	case cell.Bool:
		return 1
	}
	return cell.Int
}

const batchBytes = 64 << 10

// A rowReader reads staged rows in batches, each of which is good until the next.
type rowReader struct {
	from   *bufio.Reader
	fields []field

	data   []byte
	values []pq.Value
	rows   []pq.Row
}

func (r *rowReader) next() (_ []pq.Row, size int, _ error) {
	r.data, r.values, r.rows = r.data[:0], r.values[:0], r.rows[:0]
	for len(r.data) < batchBytes {
		if _, err := r.from.Peek(1); errors.Is(err, io.EOF) && len(r.rows) > 0 {
			break
		} else if err != nil {
			return nil, 0, err
		}
		head, err := r.read(4)
		if err != nil {
			return nil, 0, err
		}
		row, err := r.read(binary.LittleEndian.Uint32(head))
		if err == nil {
			err = r.parse(row)
		}
		if err != nil {
			return nil, 0, err
		}
	}
	return r.rows, len(r.data), nil
}

func (r *rowReader) read(size uint32) ([]byte, error) {
	if size > maxRow {
		return nil, rolling.ErrDamaged
	}
	start := len(r.data)
	r.data = slices.Grow(r.data, int(size))[:start+int(size)]
	_, err := io.ReadFull(r.from, r.data[start:])
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = rolling.ErrDamaged
	}
	return r.data[start:], err
}

func (r *rowReader) parse(row []byte) error {
	start := len(r.values)
	for column, f := range r.fields {
		if len(row) == 0 {
			return rolling.ErrDamaged
		}
		if row[0] == 0 {
			r.values, row = append(r.values, pq.NullValue().Level(0, 0, column)), row[1:]
			continue
		}
		number, size := binary.Varint(row[1:])
		if size <= 0 || f.kind == rolling.Text && uint64(number) > uint64(len(row)-1-size) {
			return rolling.ErrDamaged
		}
		var value pq.Value
		row = row[1+size:]
		switch f.kind {
		case rolling.Text:
			value, row = pq.ByteArrayValue(row[:number]), row[number:]
		case rolling.Float:
			value = pq.DoubleValue(math.Float64frombits(uint64(number)))
		case rolling.Bool:
			value = pq.BooleanValue(number != 0)
		default:
			value = pq.Int64Value(number)
		}
		r.values = append(r.values, value.Level(0, f.present, column))
	}
	r.rows = append(r.rows, r.values[start:])
	return nil
}
