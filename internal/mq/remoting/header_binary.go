package remoting

import (
	"encoding/binary"
	"fmt"
)

const languageGo = 9

// appendBinaryHeader leaves out empty fields: a server reads one as null, and
// then expects that word in the signature.
func appendBinaryHeader(dst []byte, c *Command) []byte {
	be := binary.BigEndian
	dst = append(be.AppendUint16(dst, uint16(c.Code)), languageGo)
	dst = be.AppendUint16(dst, uint16(c.Version))
	dst = be.AppendUint32(dst, uint32(c.Opaque))
	dst = be.AppendUint32(dst, uint32(c.Flag))
	dst = append(be.AppendUint32(dst, uint32(len(c.Remark))), c.Remark...)
	dst = be.AppendUint32(dst, 0)
	start := len(dst)
	for _, f := range c.Fields {
		if f.Value != "" {
			dst = append(be.AppendUint16(dst, uint16(len(f.Name))), f.Name...)
			dst = append(be.AppendUint32(dst, uint32(len(f.Value))), f.Value...)
		}
	}
	be.PutUint32(dst[start-4:], uint32(len(dst)-start))
	return dst
}

func parseBinaryHeader(header string, c *Command) error {
	in := binaryInput{rest: header}
	c.Code = int(in.number(2))
	in.take(1) // language
	c.Version = int(in.number(2))
	c.Opaque = int32(in.number(4))
	c.Flag = int32(in.number(4))
	c.Remark = in.take(in.number(4))
	fields := binaryInput{rest: in.take(in.number(4))}
	for fields.rest != "" {
		name := fields.take(fields.number(2))
		c.Fields = append(c.Fields, Field{name, fields.take(fields.number(4))})
	}
	if in.short || fields.short {
		return fmt.Errorf("%w: a length runs past the end of its header", ErrMalformed)
	}
	return nil
}

// binaryInput yields nothing more once it has been asked for too much.
type binaryInput struct {
	rest  string
	short bool
}

func (in *binaryInput) take(n uint32) string {
	if uint64(n) > uint64(len(in.rest)) {
		in.rest, in.short = "", true
		return ""
	}
	s := in.rest[:n]
	in.rest = in.rest[n:]
	return s
}

func (in *binaryInput) number(width uint32) (n uint32) {
	s := in.take(width)
	for i := range len(s) {
		n = n<<8 | uint32(s[i])
	}
	return n
}
