package stored

import (
	"encoding/binary"
	"fmt"
)

// EntryOverhead is the size of an Entry beyond its body and properties.
const EntryOverhead = 22

// An Entry is one message in the body of a batch.
type Entry struct {
	Flag       int32
	Body       []byte
	Properties []byte
}

// AppendEntry appends e.
func AppendEntry(dst []byte, e Entry) []byte {
	be := binary.BigEndian
	dst = be.AppendUint32(dst, uint32(EntryOverhead+len(e.Body)+len(e.Properties)))
	dst = be.AppendUint64(dst, 0) // Magic number and CRC are left to the broker.
	dst = be.AppendUint32(dst, uint32(e.Flag))
	dst = append(be.AppendUint32(dst, uint32(len(e.Body))), e.Body...)
	return append(be.AppendUint16(dst, uint16(len(e.Properties))), e.Properties...)
}

// DecodeEntry decodes the first entry of b.
func DecodeEntry(b []byte) (e Entry, rest []byte, err error) {
	const bodyAt = EntryOverhead - 2
	be := binary.BigEndian
	if len(b) < EntryOverhead {
		return Entry{}, nil, fmt.Errorf("%w: a batch entry of only %d bytes", ErrMalformed, len(b))
	}
	size := int64(be.Uint32(b))
	if size > int64(len(b)) {
		return Entry{}, nil, fmt.Errorf("%w: a batch entry claims %d bytes, of %d", ErrMalformed, size, len(b))
	}
	bodyEnd := bodyAt + int64(be.Uint32(b[bodyAt-4:]))
	if bodyEnd+2 > size {
		return Entry{}, nil, overrun("body")
	}
	end := bodyEnd + 2 + int64(be.Uint16(b[bodyEnd:]))
	if end > size {
		return Entry{}, nil, overrun("list of properties")
	}
	return Entry{
		Flag:       int32(be.Uint32(b[bodyAt-8:])),
		Body:       b[bodyAt:bodyEnd:bodyEnd],
		Properties: b[bodyEnd+2 : end : end],
	}, b[size:], nil
}
