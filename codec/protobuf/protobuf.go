// Package protobuf is the codec for Protocol Buffers.
package protobuf

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/codec"
)

const maxDepth = 1000

// New returns the codec for one generated message a body, in the binary format and with no length
// before it. Name only the pointer type, as in New[*pb.Order]().
//
// It refuses a body that ends within a field, has bytes left that form no field, or claims a length
// beyond its end. It also refuses messages nested more than 1,000 deep, and unknown groups nested
// more than 10,000 deep. The format marks no end, so a body cut exactly between two fields is a
// valid message, and so is one with whole fields added. Unknown fields are kept.
func New[P interface {
	*M
	proto.Message
}, M any]() codec.Codec[P] {
	return messages[P]{func() P { return new(M) }}
}

type messages[P proto.Message] struct{ empty func() P }

func (c messages[P]) Decode(data []byte, value *P) error {
	m := c.empty()
	if err := (proto.UnmarshalOptions{RecursionLimit: maxDepth}).Unmarshal(data, m); err != nil {
		return fmt.Errorf("not a valid %s: %w", proto.MessageName(m), err)
	}
	*value = m
	return nil
}

func (messages[P]) Encode(dst []byte, value P) ([]byte, error) {
	out, err := proto.MarshalOptions{}.MarshalAppend(dst, value)
	if err != nil {
		return dst, err
	}
	return out, nil
}
