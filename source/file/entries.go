package file

import (
	"bytes"
	"errors"
	"hash/crc32"
	"io"

	"github.com/sluice/sluice/internal/panics"
	"github.com/sluice/sluice/source"
)

// A mark is a place between lines: the number of the next, and a checksum of those before it.
// In a binary file, records stand for lines.
type mark struct {
	line int64
	sum  uint32
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func (m *mark) add(text []byte) { m.sum = crc32.Update(m.sum, castagnoli, text) }

// An entry is a record as it stands in the file. Its text lasts until the next is scanned.
type entry struct {
	start mark
	text  []byte
	// bad says why it is no record.
	bad error
}

// A scanner finds the entries of a file.
type scanner interface {
	// scan returns the next entry, or [io.EOF].
	scan() (entry, error)
	// read passes one line, whatever it holds.
	read() ([]byte, error)
	place() mark
}

// reaches skips to a mark, and says whether the lines before it are still the same.
func reaches(in scanner, to mark) (bool, error) {
	for in.place().line < to.line {
		_, err := in.read()
		if errors.Is(err, io.EOF) {
			return false, nil
		}
		if err != nil && !errors.Is(err, errTooLong) {
			return false, err
		}
	}
	return in.place() == to, nil
}

// A batch ends at whichever of these it reaches first.
const batchRecords, batchBytes = 1024, 1 << 20

type decoder[T any] func(entry, *T) error

func (decode decoder[T]) addTo(batch *source.Batch[T], e entry, offset, stored int64, keepBody bool) {
	var body []byte
	if keepBody {
		body = bytes.Clone(e.text)
	}
	row := len(batch.Values)
	if e.bad == nil {
		var zero T
		batch.Values = append(batch.Values, zero)
		e.bad = panics.Call(func() error { return decode(e, &batch.Values[row]) })
	}
	if e.bad != nil {
		clear(batch.Values[row:])
		batch.Values, batch.Bad = batch.Values[:row], append(batch.Bad, source.BadMessage{Offset: offset, Body: body, Err: e.bad})
		return
	}
	batch.Offsets, batch.Stored = append(batch.Offsets, offset), append(batch.Stored, stored)
	if keepBody {
		batch.Bodies = append(batch.Bodies, body)
	}
}

// move adds the records of one batch to another, and leaves the first empty for more.
func move[T any](to, from *source.Batch[T]) {
	to.Values, to.Offsets, to.Stored = append(to.Values, from.Values...), append(to.Offsets, from.Offsets...), append(to.Stored, from.Stored...)
	to.Bodies, to.Bad = append(to.Bodies, from.Bodies...), append(to.Bad, from.Bad...)
	clear(from.Values)
	*from = source.Batch[T]{Values: from.Values[:0], Offsets: from.Offsets[:0], Stored: from.Stored[:0]}
}
