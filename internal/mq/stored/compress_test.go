package stored

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"runtime"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

type codec struct {
	name   string
	flag   int32
	writer func(io.Writer) (io.WriteCloser, error)
}

var codecs = []codec{
	{"zlib", FlagZlib, func(w io.Writer) (io.WriteCloser, error) { return zlib.NewWriterLevel(w, zlib.BestSpeed) }},
	{"old zlib", 0, func(w io.Writer) (io.WriteCloser, error) { return zlib.NewWriterLevel(w, zlib.BestSpeed) }},
	{"gzip", 0, func(w io.Writer) (io.WriteCloser, error) { return gzip.NewWriterLevel(w, gzip.BestSpeed) }},
	{"LZ4", FlagLZ4, func(w io.Writer) (io.WriteCloser, error) { return lz4.NewWriter(w), nil }},
	{"LZ4 without a checksum, as Java writes it", FlagLZ4, func(w io.Writer) (io.WriteCloser, error) {
		writer := lz4.NewWriter(w)
		return writer, writer.Apply(lz4.ChecksumOption(false))
	}},
	{"Zstandard", FlagZstd, func(w io.Writer) (io.WriteCloser, error) { return zstd.NewWriter(w) }},
}

func (c codec) compress(t testing.TB, content []byte) []byte {
	var out bytes.Buffer
	w, err := c.writer(&out)
	if err == nil {
		_, err = w.Write(content)
		err = errors.Join(err, w.Close())
	}
	if err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func text() (content []byte) {
	for i := range 40 {
		content = fmt.Appendf(content, "line %d\n", i*i)
	}
	return content
}

func TestExpandUpToTheLimit(t *testing.T) {
	content := text()
	exact, short := NewDecompressor(len(content)), NewDecompressor(len(content)-1)
	for _, c := range codecs {
		body := c.compress(t, content)
		if got, err := exact.Expand(body, c.flag); err != nil || !bytes.Equal(got, content) {
			t.Errorf("%s at the limit: got %d bytes and %v", c.name, len(got), err)
		}
		if _, err := short.Expand(body, c.flag); !errors.Is(err, ErrTooLarge) {
			t.Errorf("%s over the limit: got %v", c.name, err)
		}
	}
	if _, err := exact.Expand([]byte("x"), 5<<8); err == nil {
		t.Error("an unknown codec was accepted")
	}
}

func TestBodyCutAnywhere(t *testing.T) {
	d := NewDecompressor(1 << 20)
	for _, c := range codecs {
		body := c.compress(t, text())
		for n := range body {
			if got, err := d.Expand(body[:n], c.flag); err == nil {
				t.Errorf("%s cut at %d of %d gave %d bytes and no error", c.name, n, len(body), len(got))
			}
		}
		if got, err := d.Expand(body, c.flag); err != nil || !bytes.Equal(got, text()) {
			t.Errorf("%s after the errors: %v", c.name, err)
		}
	}
}

func TestBombIsRefusedInBoundedMemory(t *testing.T) {
	zeros := make([]byte, 40<<20)
	for _, c := range codecs[1:] {
		bomb := c.compress(t, zeros)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := NewDecompressor(1<<20).Expand(bomb, c.flag)
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, ErrTooLarge) || allocated > 24<<20 {
			t.Errorf("%s: got %v after allocating %d bytes", c.name, err, allocated)
		}
	}
	const gibibyteWindow = "\x28\xb5\x2f\xfd\x00\xa0\x09\x00\x00x"
	if _, err := NewDecompressor(1<<20).Expand([]byte(gibibyteWindow), FlagZstd); err == nil {
		t.Error("a Zstandard window of 1 GiB was accepted")
	}
}

func FuzzExpand(f *testing.F) {
	for _, c := range codecs {
		f.Add(c.compress(f, text()), c.flag)
	}
	const limit = 4096
	d := NewDecompressor(limit)
	f.Fuzz(func(t *testing.T, body []byte, flags int32) {
		if got, err := d.Expand(body, flags); len(got) > limit || err != nil && got != nil {
			t.Fatalf("got %d bytes and %v", len(got), err)
		}
	})
}
