// Package format says what the file and S3 sinks write, and into which folders. Parquet is in the
// package below this one, so that other programs do not link it.
package format

import (
	"bytes"
	"errors"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/sink/internal/opaque"
	"github.com/sluice/sluice/sink/internal/rolling"
)

// A Format turns records into files.
type Format[T any] opaque.Box[rolling.Format[T]]

// A Compression applies to a whole file, or to the pages of a Parquet file.
type Compression string

// These add ".gz" and ".zst" to a file's name, unless it is Parquet.
const (
	Gzip Compression = "gzip"
	Zstd Compression = "zstd"
)

// JSONLines writes each record as one line of JSON, to files that end in ".jsonl". If T has a method
// AppendJSON(dst []byte) ([]byte, error), that writes the record, and must append valid JSON with no line break.
func JSONLines[T any]() Format[T] {
	encode := jsonEncoder[T]()
	return lines(".jsonl", func(dst []byte, value T) ([]byte, error) {
		line, err := encode(dst, value)
		if err != nil {
			return dst, err
		}
		return append(line, '\n'), nil
	})
}

// Lines writes each record's bytes as one line, to files that end in ".txt". A record may bring its own
// line end. One with a line break anywhere else is bad, since it would be read as two.
func Lines[T any](bodies codec.Codec[T]) Format[T] {
	if bodies == nil {
		return opaque.Wrap[Format[T]](rolling.Format[T]{Err: errors.New("the lines format has no codec: give one, such as codec.Bytes()")})
	}
	return lines(".txt", func(dst []byte, value T) ([]byte, error) {
		line, err := bodies.Encode(dst, value)
		if err != nil {
			return dst, err
		}
		text, ended := bytes.CutSuffix(line[len(dst):], []byte("\n"))
		if ended {
			text = bytes.TrimSuffix(text, []byte("\r"))
		} else {
			line = append(line, '\n')
		}
		if bytes.IndexByte(text, '\n') >= 0 || bytes.IndexByte(text, '\r') >= 0 {
			return dst, errors.New("the record holds a line break, so it cannot be one line: take the break out, or write JSON Lines or CSV")
		}
		return line, nil
	})
}

func lines[T any](extension string, encode func([]byte, T) ([]byte, error)) Format[T] {
	return opaque.Wrap[Format[T]](rolling.Format[T]{Container: rolling.Container{Extension: extension}, Encode: encode})
}
