package codec

import (
	"errors"
	"fmt"

	json "github.com/goccy/go-json"
)

// JSON returns the codec for one JSON value a message. It follows the rules and struct tags of
// [encoding/json], and writes no newline.
func JSON[T any]() Codec[T] { return jsonCodec[T]{} }

type jsonCodec[T any] struct{}

func (jsonCodec[T]) Decode(data []byte, value *T) error {
	err := json.Unmarshal(data, value)
	if err == nil {
		return nil
	}
	if _, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("not valid JSON: %w", err)
	}
	return err
}

func (jsonCodec[T]) Encode(dst []byte, value T) ([]byte, error) {
	text, err := json.MarshalWithOption(&value, json.DisableHTMLEscape())
	return append(dst, text...), err
}
