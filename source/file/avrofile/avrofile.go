// Package avrofile reads Avro container files through the file source. Their blocks may be compressed
// with deflate, snappy, zstandard or bzip2. A record's number, from 1, stands for its line.
package avrofile

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/hamba/avro/v2"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/source"
	"github.com/sluice/sluice/source/file"
)

// blockBytes is the limit on a block, packed or not, unless that on a record is higher.
const blockBytes = 64 << 20

// New returns a source of the records in Avro container files. Bind is called with each file's schema,
// and its error stops the job. The function New of package codec/avro is one.
func New[T any](config file.Config, bind func(schema string) (codec.Codec[T], error)) source.Source[T] {
	if bind == nil {
		return file.Binary[T](config, nil)
	}
	return file.Binary(config, func(in *bufio.Reader, limit int) (c file.Container[T], err error) {
		r := &reader{in: in, limit: max(limit, blockBytes)}
		c.Header, err = r.readHeader()
		if err != nil {
			return c, explain(err)
		}
		c.Next = r.next
		c.Codec, err = bind(string(c.Header))
		return c, err
	})
}

type reader struct {
	in     *bufio.Reader
	limit  int
	schema avro.Schema
	unpack unpacker
	// marker follows the header and each block.
	marker [16]byte

	packed []byte
	// block is the rest of the current one, which has so many records left.
	block cursor
	left  int64
}

var errDamaged = errors.New("the file is damaged here; copy it again")

// explain also keeps an early end from passing for the true one.
func explain(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the file is cut short; copy the whole of it, once it is finished")
	}
	return err
}

func (r *reader) readHeader() (schema []byte, _ error) {
	var magic [4]byte
	_, err := io.ReadFull(r.in, magic[:])
	if err != nil {
		return nil, err
	}
	if string(magic[:]) != "Obj\x01" {
		return nil, errors.New("it is not an Avro container file; check the path and the format")
	}
	schema, compression, err := r.readMetadata()
	if err == nil {
		_, err = io.ReadFull(r.in, r.marker[:])
	}
	if err != nil {
		return nil, err
	}
	r.unpack = unpackers[cmp.Or(compression, "null")]
	if r.unpack == nil {
		return nil, fmt.Errorf("its blocks are compressed with %.40q; write it with deflate, snappy, zstandard, bzip2 or none", compression)
	}
	// The default cache would lend this schema the named types of every other in the process.
	r.schema, err = avro.ParseBytesWithCache(schema, "", new(avro.SchemaCache))
	if err != nil {
		return nil, fmt.Errorf("its schema is not valid: %w", err)
	}
	return schema, nil
}

func (r *reader) readMetadata() (schema []byte, compression string, _ error) {
	for {
		count, err := binary.ReadVarint(r.in)
		if count < 0 && err == nil {
			count = -count
			_, err = binary.ReadVarint(r.in) // A negative count is followed by a size, which is only for skipping.
		}
		if count == 0 || err != nil {
			return schema, compression, err
		}
		for range count {
			key, err := r.readBytes(nil)
			if err != nil {
				return nil, "", err
			}
			value, err := r.readBytes(nil)
			if err != nil {
				return nil, "", err
			}
			switch string(key) {
			case "avro.schema":
				schema = value
			case "avro.codec":
				compression = string(value)
			}
		}
	}
}

func (r *reader) readBytes(room []byte) ([]byte, error) {
	size, err := binary.ReadVarint(r.in)
	switch {
	case err != nil:
		return nil, err
	case size < 0:
		return nil, errDamaged
	case size > int64(r.limit):
		return nil, tooLarge(r.limit)
	}
	room = slices.Grow(room[:0], int(size))[:size]
	_, err = io.ReadFull(r.in, room)
	return room, err
}

func tooLarge(limit int) error {
	return fmt.Errorf("a block has more than %d bytes; check that the file is sound, and raise the limit on a line above that", limit)
}

func (r *reader) next() ([]byte, error) {
	for r.left == 0 {
		if _, err := r.in.Peek(1); err != nil {
			return nil, err
		}
		if err := r.readBlock(); err != nil {
			return nil, explain(err)
		}
	}
	from := r.block.rest
	r.block.skip(r.schema, 0)
	r.left--
	if r.block.failed || r.left == 0 && len(r.block.rest) > 0 {
		return nil, fmt.Errorf("its block does not fit the schema, or is nested more than %d deep; copy or write the file again", maxDepth)
	}
	return from[:len(from)-len(r.block.rest)], nil
}

func (r *reader) readBlock() (err error) {
	r.left, err = binary.ReadVarint(r.in)
	if err == nil {
		r.packed, err = r.readBytes(r.packed)
	}
	var marker [16]byte
	if err == nil {
		_, err = io.ReadFull(r.in, marker[:])
	}
	if err != nil {
		return err
	}
	// Records may take no bytes, so that nothing else would end a damaged count.
	if marker != r.marker || r.left < 0 || r.left > int64(r.limit) {
		return errDamaged
	}
	r.block.rest, err = r.unpack(r.packed, r.limit)
	if err == nil && r.left == 0 && len(r.block.rest) > 0 {
		return errDamaged
	}
	return err
}
