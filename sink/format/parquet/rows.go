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

// The flags of a cell. Format 1 lacks folderChecked, and its columns may differ from the folders that have their names.
const (
	hasValue = 1 << iota
	folderChecked
)

// appendRow stages a row as its length in four bytes and its cells. Each is a byte of flags, and unless it is
// null a varint follows: the value's bits, or the length of the text, bytes or digits that come next.
func appendRow[T any](dst []byte, columns []rolling.Column[T], value T) ([]byte, error) {
	row := binary.LittleEndian.AppendUint32(dst, 0)
	for i := range columns {
		column := &columns[i]
		cell, err := column.Get(value)
		if err != nil {
			return dst, err
		}
		if cell.Null {
			row = append(row, folderChecked)
			continue
		}
		if column.Kind == rolling.Decimal {
			n, err := column.Number(cell.Text)
			if err != nil {
				return dst, err
			}
			var room [maxPrecision + len("-0.")]byte
			digits := appendUnscaled(room[:0], n, column.Scale)
			row = append(binary.AppendVarint(append(row, folderChecked|hasValue), int64(len(digits))), digits...)
			continue
		}
		if !utf8.ValidString(cell.Text) { // for which readers refuse the whole file
			return dst, fmt.Errorf("column %s is not UTF-8, which Parquet text must be: convert or encode it", column.Name)
		}
		row = append(binary.AppendVarint(append(row, folderChecked|hasValue), numberOf(column.Kind, &cell)), cell.Text...)
		row = append(row, cell.Bytes...)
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
	case kind == rolling.Bytes:
		return int64(len(cell.Bytes))
	case kind == rolling.Date:
		return cell.Time.Unix() / (24 * 60 * 60)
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
	for i := range r.fields {
		f := &r.fields[i]
		if len(row) == 0 {
			return rolling.ErrDamaged
		}
		value, level, rest, ok := pq.NullValue(), 0, row[1:], true
		if row[0]&hasValue != 0 {
			level = f.present
			value, rest, ok = f.parse(rest)
		}
		if !ok {
			return rolling.ErrDamaged
		}
		row = rest
		if !f.inFolder {
			r.values = append(r.values, value.Level(0, level, len(r.values)-start))
		}
	}
	r.rows = append(r.rows, r.values[start:])
	return nil
}

// parse takes a value that is not null from the front of a row.
func (f *field) parse(row []byte) (value pq.Value, rest []byte, ok bool) {
	number, size := binary.Varint(row)
	if size <= 0 {
		return value, nil, false
	}
	rest = row[size:]
	switch f.kind {
	case rolling.Int, rolling.Time:
		return pq.Int64Value(number), rest, true
	case rolling.Date:
		return pq.Int32Value(int32(number)), rest, true
	case rolling.Float:
		return pq.DoubleValue(math.Float64frombits(uint64(number))), rest, true
	case rolling.Bool:
		return pq.BooleanValue(number != 0), rest, true
	}
	if uint64(number) > uint64(len(rest)) {
		return value, nil, false
	}
	if f.kind == rolling.Decimal {
		value, ok = f.decimalValue(rest[:number])
		return value, rest[number:], ok
	}
	return pq.ByteArrayValue(rest[:number]), rest[number:], true
}
