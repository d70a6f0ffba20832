package file

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sluice/sluice/internal/panics"
	"github.com/sluice/sluice/source"
)

// A mark is a place between lines: the number of the next, and a checksum of those before it.
type mark struct {
	line int64
	sum  uint32
}

// An entry is a record as it stands in the file. Its text lasts until the next is scanned.
type entry struct {
	start mark
	text  []byte
	cells []string
	// bad says why it is no record.
	bad error
}

type (
	// A scanner returns the next entry, or [io.EOF].
	scanner        func() (entry, error)
	decoder[T any] func(entry, *T) error
)

// A batch ends at whichever of these it reaches first.
const batchRecords, batchBytes = 1024, 1 << 20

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

var (
	errTooLong = errors.New("it is longer than the limit")
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	lineFeed   = []byte{'\n'}
)

// A lineReader gives lines without their endings, which therefore may change under a checksum.
type lineReader struct {
	// ctx ends the skipping of a line that never ends.
	ctx   context.Context
	in    *bufio.Reader
	limit int
	at    mark
	line  []byte
	// midLine says that the rest of a line that was too long is yet to be skipped.
	midLine bool
}

func newLineReader(ctx context.Context, in io.Reader, limit int) *lineReader {
	text := transform.NewReader(in, unicode.BOMOverride(transform.Nop))
	return &lineReader{ctx: ctx, in: bufio.NewReaderSize(text, 16<<10), limit: limit, at: mark{line: 1}}
}

// read returns a line that lasts until the next call. It gives up on one at the limit, without waiting for its end.
func (r *lineReader) read() ([]byte, error) {
	for r.midLine {
		_, err := r.in.ReadSlice('\n')
		r.midLine = errors.Is(err, bufio.ErrBufferFull)
		if r.midLine {
			err = r.ctx.Err()
		}
		if err != nil {
			return nil, err
		}
	}
	err := bufio.ErrBufferFull
	for r.line = r.line[:0]; errors.Is(err, bufio.ErrBufferFull) && len(r.line)-len("\r") <= r.limit; {
		var piece []byte
		piece, err = r.in.ReadSlice('\n')
		r.line = append(r.line, piece...)
	}
	r.midLine = errors.Is(err, bufio.ErrBufferFull)
	if err != nil && !r.midLine && (!errors.Is(err, io.EOF) || len(r.line) == 0) {
		return nil, err
	}
	line := bytes.TrimSuffix(bytes.TrimSuffix(r.line, lineFeed), []byte{'\r'})
	r.at.line++
	if len(line) > r.limit {
		return nil, fmt.Errorf("%w of %d bytes; check the format and the line endings, or raise the limit", errTooLong, r.limit)
	}
	r.at.sum = crc32.Update(crc32.Update(r.at.sum, castagnoli, line), castagnoli, lineFeed)
	return line, nil
}

// scan is the [scanner] of lines that are not blank.
func (r *lineReader) scan() (entry, error) {
	for r.ctx.Err() == nil {
		start := r.at
		switch line, err := r.read(); {
		case errors.Is(err, errTooLong):
			return entry{start: start, bad: err}, nil
		case err != nil:
			return entry{}, err
		case len(bytes.TrimSpace(line)) > 0:
			return entry{start: start, text: line}, nil
		}
	}
	return entry{}, r.ctx.Err()
}

// reaches skips to a mark, and says whether the lines before it are still the same.
func (r *lineReader) reaches(to mark) (bool, error) {
	for r.at.line < to.line {
		if err := r.ctx.Err(); err != nil {
			return false, err
		}
		if _, err := r.read(); errors.Is(err, io.EOF) {
			return false, nil
		} else if err != nil && !errors.Is(err, errTooLong) {
			return false, err
		}
	}
	return r.at == to, nil
}
