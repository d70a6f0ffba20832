package file

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/panics"
	"github.com/sluice/sluice/source"
)

// A Container is a binary file that is open for reading.
type Container[T any] struct {
	// Header is whatever the meaning of the records depends on, such as a schema. A job does not resume if it has changed.
	Header []byte
	// Next returns the bytes of a record, which need last only until the next call, or [io.EOF] at the end.
	// Any other error stops the job, since the records behind it cannot be found.
	Next  func() ([]byte, error)
	Codec codec.Codec[T]
}

// Binary returns a source of the records in files of any format. Open is called at the start of each
// file, with [Config.MaxLineBytes] as the limit on a record. A record's number, from 1, stands for its line.
func Binary[T any](config Config, open func(file *bufio.Reader, limit int) (Container[T], error)) source.Source[T] {
	return binaryFiles(config, open)
}

func binaryFiles[T any](config Config, open func(*bufio.Reader, int) (Container[T], error)) *fileSource[T] {
	s := newSource[T](config)
	s.format = func(file io.Reader) (scanner, decoder[T], error) {
		c, err := open(bufio.NewReaderSize(file, bufferBytes), s.MaxLineBytes)
		if err != nil {
			return nil, nil, fmt.Errorf("the header: %w", err)
		}
		in := &recordReader{next: c.Next, at: mark{line: 1}}
		in.add(c.Header)
		return in, func(e entry, value *T) error { return c.Codec.Decode(e.text, value) }, nil
	}
	switch {
	case open == nil:
		s.err = errors.New("the function that opens a file is nil")
	case config.Charset != "":
		s.err = errors.New("a charset applies only to lines and CSV")
	default:
		s.err = config.refuseCSV()
	}
	return s
}

type recordReader struct {
	next   func() ([]byte, error)
	at     mark
	length [8]byte
}

func (r *recordReader) place() mark { return r.at }

// add sums the length too, so that the same bytes cut otherwise are a change.
func (r *recordReader) add(record []byte) {
	binary.BigEndian.PutUint64(r.length[:], uint64(len(record)))
	r.at.add(r.length[:])
	r.at.add(record)
}

func (r *recordReader) read() (record []byte, err error) {
	err = panics.Call(func() (err error) {
		record, err = r.next()
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("record %d: %w", r.at.line, err)
	}
	r.at.line++
	r.add(record)
	return record, nil
}

func (r *recordReader) scan() (entry, error) {
	start := r.at
	record, err := r.read()
	return entry{start: start, text: record}, err
}

// Prefixed returns a source of records that each follow their length as an unsigned varint, as
// Protobuf's writeDelimitedTo writes them. A record's number, from 1, stands for its line.
func Prefixed[T any](config Config, records codec.Codec[T]) source.Source[T] {
	s := binaryFiles(config, func(file *bufio.Reader, limit int) (Container[T], error) {
		return Container[T]{Next: (&prefixedReader{in: file, limit: limit}).next, Codec: records}, nil
	})
	if records == nil {
		s.err = errNilCodec
	}
	return s
}

type prefixedReader struct {
	in     *bufio.Reader
	limit  int
	record []byte
}

func (r *prefixedReader) next() ([]byte, error) {
	const advice = "check that each record follows its length as a varint"
	if _, err := r.in.Peek(1); err != nil {
		return nil, err
	}
	length, err := binary.ReadUvarint(r.in)
	if err == nil && length > uint64(r.limit) {
		// It is not skipped, since after a damaged length anything could pass for a record.
		return nil, fmt.Errorf("it claims %d bytes, and the limit is %d; %s, or raise the limit", length, r.limit, advice)
	}
	if err == nil {
		r.record = slices.Grow(r.record[:0], int(length))[:length]
		_, err = io.ReadFull(r.in, r.record)
	}
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return nil, errors.New("the file ends within it; copy the whole file again, or " + advice)
	case err != nil:
		return nil, fmt.Errorf("%w; %s", err, advice)
	}
	return r.record, nil
}
