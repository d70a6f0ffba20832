package avrofile

import (
	"bytes"
	"compress/bzip2"
	"encoding/binary"
	"hash/crc32"
	"io"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
)

type unpacker func(packed []byte, limit int) ([]byte, error)

var unpackers = map[string]unpacker{
	"null": func(packed []byte, _ int) ([]byte, error) { return packed, nil },
	"deflate": func(packed []byte, limit int) ([]byte, error) {
		return readUpTo(flate.NewReader(bytes.NewReader(packed)), limit)
	},
	"bzip2": func(packed []byte, limit int) ([]byte, error) {
		return readUpTo(bzip2.NewReader(bytes.NewReader(packed)), limit)
	},
	"snappy":    unpackSnappy,
	"zstandard": unpackZstandard,
}

func readUpTo(in io.Reader, limit int) ([]byte, error) {
	block, err := io.ReadAll(io.LimitReader(in, int64(limit)))
	switch {
	case err != nil:
		return nil, errDamaged
	case len(block) == limit:
		return nil, tooLarge(limit)
	}
	return block, nil
}

func unpackZstandard(packed []byte, limit int) ([]byte, error) {
	in, err := zstd.NewReader(bytes.NewReader(packed), zstd.WithDecoderConcurrency(1))
	if err != nil {
		return nil, err
	}
	defer in.Close()
	return readUpTo(in, limit)
}

// unpackSnappy checks the sum that Avro adds to such a block.
func unpackSnappy(packed []byte, limit int) ([]byte, error) {
	end := len(packed) - crc32.Size
	if end < 0 {
		return nil, errDamaged
	}
	size, err := snappy.DecodedLen(packed[:end])
	if err == nil && size > limit {
		return nil, tooLarge(limit)
	}
	block, err := snappy.Decode(nil, packed[:end])
	if err != nil || crc32.ChecksumIEEE(block) != binary.BigEndian.Uint32(packed[end:]) {
		return nil, errDamaged
	}
	return block, nil
}
