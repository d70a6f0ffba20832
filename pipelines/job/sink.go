package job

import (
	"fmt"
	"reflect"
	"strconv"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink"
)

// A sinkBuilder is the keys of one kind of sink.
type sinkBuilder interface {
	build(b *builder) sink.Sink[record]
}

// A forwarder is a sink that may pass on the metadata of the message that a record came from.
type forwarder interface{ forwardsMetadata() bool }

func (s *sinkSpec) chosen() sinkBuilder {
	for _, field := range reflect.ValueOf(*s).Fields() {
		if !field.IsNil() {
			return field.Interface().(sinkBuilder)
		}
	}
	return nil // which binding has ruled out
}

func (s *sinkSpec) forwards() bool {
	f, ok := s.chosen().(forwarder)
	return ok && f.forwardsMetadata()
}

func (b *builder) sink(in pipelines.Stream[record], spec *sinkSpec) {
	pipelines.To(in, "sink", spec.chosen().build(b))
}

// bodies is for a sink that writes whole records: a message as it came, or a made record as JSON.
func (b *builder) bodies() codec.Codec[record] {
	if b.used != nil {
		b.used.original = true
	}
	return records{}
}

// jsonBodies is bodies for a sink that needs JSON, which it gives without line breaks.
func (b *builder) jsonBodies(at position) codec.Codec[record] {
	if b.bodies(); b.used != nil && b.used.opaque {
		b.add(at, "this sink writes JSON, so its source cannot have format: bytes")
	}
	return codec.JSON[record]()
}

// text compiles a setting whose expression gives text. A number or a truth value is written out, and
// null or an unset setting is "".
func (b *builder) text(s setting) func(record) (string, error) {
	if s.value == "" {
		return func(record) (string, error) { return "", nil }
	}
	e := b.expression(s, s.value)
	return func(r record) (string, error) {
		value, err := e.evaluate(r)
		if err != nil {
			return "", err
		}
		text, ok := asText(value)
		if !ok {
			return "", fmt.Errorf("%s is %s, but %s must be text or a number", e.text, describe(value), s.key)
		}
		return text, nil
	}
}

func asText(value any) (string, bool) {
	switch value := value.(type) {
	case nil:
		return "", true
	case string:
		return value, true
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64), true
	case int, int64, bool:
		return fmt.Sprint(value), true
	}
	return "", false
}
