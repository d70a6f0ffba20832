package stored

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// Java's Zstandard streams declare a window of up to 8 MiB at the usual
// levels, however short they are.
const minZstdWindow = 8 << 20

// ErrTooLarge marks a body that expands past the limit.
var ErrTooLarge = errors.New("the body expands past the limit")

// A Decompressor expands bodies, reusing its codecs' memory. It starts no
// goroutine, and is not safe for concurrent use.
type Decompressor struct {
	limit   int
	source  bytes.Reader
	scratch []byte
	zlib    io.Reader
	gzip    *gzip.Reader
	lz4     *lz4.Reader
	zstd    *zstd.Decoder
}

// NewDecompressor returns a Decompressor for bodies that expand to at most limit bytes.
func NewDecompressor(limit int) *Decompressor { return &Decompressor{limit: limit} }

// Expand returns, in new memory, the content of a body whose sysFlag has FlagCompressed.
func (d *Decompressor) Expand(body []byte, sysFlag int32) ([]byte, error) {
	d.source.Reset(body)
	defer d.source.Reset(nil)
	codec, stream, err := d.open(body, sysFlag)
	if err == nil && len(body) == 0 {
		err = io.ErrUnexpectedEOF
	}
	if err == nil {
		err = d.readAll(stream)
	}
	if err != nil {
		return nil, fmt.Errorf("decompress %s: %w", codec, err)
	}
	return bytes.Clone(d.scratch), nil
}

func (d *Decompressor) open(body []byte, sysFlag int32) (codec string, stream io.Reader, err error) {
	switch sysFlag & codecMask {
	case FlagLZ4:
		if d.lz4 == nil {
			d.lz4 = lz4.NewReader(nil)
		}
		d.lz4.Reset(&d.source)
		return "LZ4", d.lz4, nil
	case FlagZstd:
		if d.zstd == nil {
			d.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true),
				zstd.WithDecoderMaxWindow(uint64(max(d.limit, minZstdWindow))))
		}
		if err == nil {
			err = d.zstd.Reset(&d.source)
		}
		return "Zstandard", d.zstd, err
	case 0, FlagZlib:
		// The gRPC proxy stores gzip under zlib's flag.
		if bytes.HasPrefix(body, []byte{0x1f, 0x8b}) {
			if d.gzip == nil {
				d.gzip = new(gzip.Reader)
			}
			return "gzip", d.gzip, d.gzip.Reset(&d.source)
		}
		if resetter, ok := d.zlib.(zlib.Resetter); ok {
			return "zlib", d.zlib, resetter.Reset(&d.source, nil)
		}
		if stream, err = zlib.NewReader(&d.source); err == nil {
			d.zlib = stream
		}
		return "zlib", stream, err
	}
	return "body", nil, fmt.Errorf("unknown codec %d", sysFlag&codecMask>>8)
}

func (d *Decompressor) readAll(stream io.Reader) error {
	d.scratch = d.scratch[:0]
	for {
		have := len(d.scratch)
		if have == cap(d.scratch) {
			d.scratch = slices.Grow(d.scratch, min(max(have, 4096), d.limit-have)+1)
		}
		n, err := stream.Read(d.scratch[have:cap(d.scratch)])
		d.scratch = d.scratch[:have+n]
		switch {
		case len(d.scratch) > d.limit:
			return fmt.Errorf("%w of %d bytes", ErrTooLarge, d.limit)
		case err == io.EOF: // A wrapped EOF is a stream cut short.
			return nil
		case err != nil:
			return err
		}
	}
}
