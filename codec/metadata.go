package codec

import "time"

// Metadata is what a message carries beside its body. A source leaves zero what it does not know.
type Metadata struct {
	// ID stays the same when a message is delivered again.
	ID    string
	Topic string
	// Broker, Queue and Offset say where in the topic the message is stored. If that is unknown, Broker
	// is empty and the two zeros mean nothing. A pull source always knows, and a subscriber never.
	// Push and Simple do not know once a message has come back through its group's retry topic.
	Broker string
	Queue  int
	Offset int64
	Tag    string
	Keys   []string
	// Group is the message group, within which order is kept.
	Group      string
	Properties map[string]string
	// Born is when the message was sent, and Stored when the broker stored it.
	Born, Stored time.Time
	// Attempt counts the tries at this message from 1. It is always 1 for a pull source.
	Attempt int
}

// A Message is a decoded body with its metadata.
type Message[T any] struct {
	Value T
	Metadata
}

// A MetadataDecoder is a codec whose values need more than the body. Sources call DecodeWith in place of Decode.
type MetadataDecoder[T any] interface {
	DecodeWith(data []byte, metadata Metadata, value *T) error
}

// WithMetadata returns a codec that gives each body with its message's metadata. It encodes the value alone.
func WithMetadata[T any](bodies Codec[T]) Codec[Message[T]] { return withMetadata[T]{bodies} }

type withMetadata[T any] struct{ bodies Codec[T] }

func (c withMetadata[T]) Decode(data []byte, m *Message[T]) error {
	return c.bodies.Decode(data, &m.Value)
}

func (c withMetadata[T]) DecodeWith(data []byte, metadata Metadata, m *Message[T]) error {
	m.Metadata = metadata
	return c.Decode(data, m)
}

func (c withMetadata[T]) Encode(dst []byte, m Message[T]) ([]byte, error) {
	return c.bodies.Encode(dst, m.Value)
}
