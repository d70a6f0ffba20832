package remoting

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
)

const (
	// MaxFrameBytes is the longest frame that a Reader accepts. It is four
	// times what a server accepts, because operators can raise a pull's cap.
	MaxFrameBytes = 64 << 20

	maxHeaderBytes  = 1 << 20
	readBufferBytes = 128 << 10

	// A longer part of a frame gets its memory only as its bytes arrive.
	trustedBytes = 1 << 20
)

// ErrMalformed marks bytes that do not follow the protocol.
var ErrMalformed = errors.New("malformed RocketMQ frame")

// AppendFrame appends c as one frame. A code too large for the binary header
// is sent with the JSON one.
func AppendFrame(dst []byte, c *Command) []byte {
	start := len(dst)
	dst = binary.BigEndian.AppendUint64(dst, 0)
	encoding := c.Encoding
	if encoding == Binary && c.Code <= math.MaxInt16 {
		dst = appendBinaryHeader(dst, c)
	} else {
		encoding = JSON
		dst = appendJSONHeader(dst, c)
	}
	headerBytes := len(dst) - start - 8
	binary.BigEndian.PutUint32(dst[start:], uint32(4+headerBytes+len(c.Body)))
	binary.BigEndian.PutUint32(dst[start+4:], uint32(encoding)<<24|uint32(headerBytes))
	return append(dst, c.Body...)
}

// A Reader reads frames from a stream. After an error the stream is lost.
type Reader struct {
	in   *bufio.Reader
	pool *Pool
}

// NewReader returns a Reader that takes bodies from pool, which may be nil.
func NewReader(r io.Reader, pool *Pool) *Reader {
	return &Reader{in: bufio.NewReaderSize(r, readBufferBytes), pool: pool}
}

// Read overwrites c with the next frame. It reuses the list c.Fields; the
// strings and the body are the caller's to keep. The error is io.EOF only if
// the stream ends between frames.
func (r *Reader) Read(c *Command) error {
	prefix, err := r.in.Peek(8)
	if err != nil {
		if len(prefix) > 0 {
			return unexpectedEOF(err)
		}
		return err
	}
	length := int64(binary.BigEndian.Uint32(prefix))
	encoding := Encoding(prefix[4])
	headerBytes := int64(binary.BigEndian.Uint32(prefix[4:]) & 0xffffff)
	switch {
	case length > MaxFrameBytes:
		return fmt.Errorf("%w: it claims %d bytes, and the limit is %d", ErrMalformed, length, MaxFrameBytes)
	case encoding > Binary:
		return fmt.Errorf("%w: unknown header encoding %d", ErrMalformed, encoding)
	case headerBytes > min(length-4, maxHeaderBytes):
		return fmt.Errorf("%w: a header of %d bytes in a frame of %d", ErrMalformed, headerBytes, length)
	}
	_, _ = r.in.Discard(len(prefix)) // Peeked bytes cannot be missing.

	header, err := r.readString(int(headerBytes))
	if err != nil {
		return unexpectedEOF(err)
	}
	*c = Command{Encoding: encoding, Fields: c.Fields[:0]}
	if encoding == Binary {
		err = parseBinaryHeader(header, c)
	} else {
		err = parseJSONHeader(header, c)
	}
	if err != nil {
		return err
	}
	return unexpectedEOF(r.readBody(c, int(length-4-headerBytes)))
}

func (r *Reader) readString(n int) (string, error) {
	if n > r.in.Size() {
		b, err := r.readGrowing(n)
		return string(b), err
	}
	b, err := r.in.Peek(n)
	if err != nil {
		return "", err
	}
	s := string(b)
	_, err = r.in.Discard(n)
	return s, err
}

func (r *Reader) readBody(c *Command, n int) (err error) {
	if n == 0 {
		return nil
	}
	if r.pool == nil || n > trustedBytes {
		c.Body, err = r.readGrowing(n)
		return err
	}
	c.Buffer = r.pool.get(n)
	c.Body = c.Buffer.bytes[:n]
	_, err = io.ReadFull(r.in, c.Body)
	return err
}

func (r *Reader) readGrowing(n int) ([]byte, error) {
	var b []byte
	for len(b) < n {
		have := len(b)
		step := min(n-have, max(have, trustedBytes))
		b = slices.Grow(b, step)[:have+step]
		if _, err := io.ReadFull(r.in, b[have:]); err != nil {
			return nil, err
		}
	}
	return b, nil
}

func unexpectedEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
