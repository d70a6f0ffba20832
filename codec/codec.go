// Package codec turns message bodies into typed values and back.
package codec

// A Codec converts between bytes and values of one type. It is safe for concurrent use.
type Codec[T any] interface {
	// Decode fills a zero value from data. The bytes are reused afterwards, so the value must not refer to them.
	Decode(data []byte, value *T) error
	// Encode appends the value's bytes to dst.
	Encode(dst []byte, value T) ([]byte, error)
}

// Bytes returns the codec that passes bodies through as they are.
func Bytes() Codec[[]byte] { return raw[[]byte]{} }

// String returns the codec that takes each body as one string.
func String() Codec[string] { return raw[string]{} }

type raw[T []byte | string] struct{}

func (raw[T]) Decode(data []byte, value *T) error {
	*value = T(string(data)) // through a string, so that bytes are copied too
	return nil
}

func (raw[T]) Encode(dst []byte, value T) ([]byte, error) { return append(dst, value...), nil }
