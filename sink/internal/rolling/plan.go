package rolling

import (
	"crypto/sha256"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// A Plan is a layout without its record type.
type Plan struct {
	Rules
	Container
	HasFolders bool
}

// Verbatim reports whether a log is the finished file, byte for byte.
func (p Plan) Verbatim() bool {
	return !p.HasFolders && p.Compression == "" && p.Header == nil && p.Convert == nil
}

// Suffix ends the name of every finished file.
func (p Plan) Suffix() string {
	if p.Convert != nil {
		return p.Extension
	}
	return p.Extension + compressions[p.Compression].extension
}

// signature covers all that must stay the same while a log is unpublished.
func (p Plan) signature() string {
	hash := sha256.Sum256(fmt.Appendf(nil, "%q %q %t", p.Compression, p.Schema, p.HasFolders))
	return fmt.Sprintf("%s %x", p.Suffix(), hash[:6])
}

// finish makes a file from its records.
func (p Plan) finish(to io.Writer, records io.Reader, folder string) error {
	if p.Convert != nil {
		return p.Convert(to, records, p.Compression, folder)
	}
	if p.Compression == "" {
		return p.copy(to, records)
	}
	pool := compressions[p.Compression].pool
	packer := pool.Get().(compressor)
	defer pool.Put(packer)
	defer packer.Reset(io.Discard) // so that the pool does not keep the file's buffers
	packer.Reset(to)
	if err := p.copy(packer, records); err != nil {
		return err
	}
	return packer.Close()
}

func (p Plan) copy(to io.Writer, records io.Reader) error {
	if _, err := to.Write(p.Header); err != nil {
		return err
	}
	_, err := io.Copy(to, records)
	return err
}

type compressor interface {
	io.WriteCloser
	Reset(to io.Writer)
}

var compressions = map[string]struct {
	extension string
	pool      *sync.Pool
}{
	"gzip": {".gz", &sync.Pool{New: func() any { return gzip.NewWriter(nil) }}},
	"zstd": {".zst", &sync.Pool{New: func() any {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1)) // It fails only for a bad option.
		return encoder
	}}},
}
