package file

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
)

const bufferBytes = 64 << 10

var (
	errTooLong = errors.New("it is longer than the limit")
	lineFeed   = []byte{'\n'}
)

// A lineReader gives lines without their endings, which therefore may change under a checksum.
type lineReader struct {
	in    *bufio.Reader
	limit int
	at    mark
	// ending is that of the last line.
	ending string
	// long holds a line that does not fit in the buffer.
	long []byte
	// midLine says that the rest of a line that was too long is yet to be skipped.
	midLine bool
}

func newLineReader(text io.Reader, limit, buffer int) *lineReader {
	return &lineReader{in: bufio.NewReaderSize(text, buffer), limit: limit, at: mark{line: 1}}
}

func (r *lineReader) place() mark { return r.at }

// read returns a line that lasts until the next call. It gives up on one at the limit, without waiting for its end.
func (r *lineReader) read() ([]byte, error) {
	for r.midLine {
		_, err := r.in.ReadSlice('\n')
		r.midLine = errors.Is(err, bufio.ErrBufferFull)
		if err != nil && !r.midLine {
			return nil, err
		}
	}
	whole, err := r.in.ReadSlice('\n')
	if err != nil {
		whole, err = r.readOn(whole, err)
	}
	if err != nil {
		return nil, err
	}
	line := bytes.TrimSuffix(whole, lineFeed)
	r.ending = "\n"
	if last := len(line) - 1; last >= 0 && line[last] == '\r' {
		line, r.ending = line[:last], "\r\n"
	}
	r.at.line++
	switch {
	case len(line) > r.limit:
		return nil, fmt.Errorf("%w of %d bytes; check the format and the line endings, or raise the limit", errTooLong, r.limit)
	case len(whole) == len(line)+1 && r.ending == "\n":
		r.at.add(whole) // This is the sum below, in one call.
	default:
		r.at.add(line)
		r.at.add(lineFeed)
	}
	return line, nil
}

// readOn completes a line whose end was not in the buffer.
func (r *lineReader) readOn(piece []byte, err error) ([]byte, error) {
	r.long = append(r.long[:0], piece...)
	for errors.Is(err, bufio.ErrBufferFull) && len(r.long)-len("\r") <= r.limit {
		piece, err = r.in.ReadSlice('\n')
		r.long = append(r.long, piece...)
	}
	r.midLine = errors.Is(err, bufio.ErrBufferFull)
	if r.midLine || errors.Is(err, io.EOF) && len(r.long) > 0 {
		err = nil
	}
	return r.long, err
}

// scan returns the next line that is not blank.
func (r *lineReader) scan() (entry, error) {
	for {
		start := r.at
		line, err := r.read()
		switch {
		case errors.Is(err, errTooLong):
			return entry{start: start, bad: err}, nil
		case err != nil:
			return entry{}, err
		case len(bytes.TrimSpace(line)) > 0:
			return entry{start: start, text: line}, nil
		}
	}
}
