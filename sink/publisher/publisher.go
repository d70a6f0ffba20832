// Package publisher writes to any Watermill publisher, at least once.
//
// Each record gets its UUID before it is checkpointed, so under a pull source a repeat after a crash has the
// same UUID and can be dropped. With at-least-once delivery, or any other source, a repeat has a new one.
package publisher

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ThreeDotsLabs/watermill"
	"github.com/ThreeDotsLabs/watermill/message"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/panics"
	"github.com/sluice/sluice/sink"
)

// Config says where to write. Both fields are required.
type Config struct {
	// Publisher must return only once its messages are safe. Its errors are retried. It stays open when the job ends.
	Publisher message.Publisher
	Topic     string
}

const (
	// A record is a UUID of this length, followed by the payload.
	uuidLength = 36
	maxBatch   = 1024
)

// New returns a sink that encodes each record as a payload.
func New[T any](config Config, payloads codec.Codec[T]) sink.Sink[T] {
	return topic[T]{config, payloads}
}

type topic[T any] struct {
	config   Config
	payloads codec.Codec[T]
}

func (t topic[T]) Describe() (sink.Info, error) {
	if t.config.Publisher == nil || t.config.Topic == "" || t.payloads == nil {
		return sink.Info{}, errors.New("the sink needs a publisher, a topic and a codec")
	}
	return sink.Info{Kind: "watermill", Target: t.config.Topic}, nil
}

func (t topic[T]) Encode(dst []byte, value T) ([]byte, error) {
	return t.payloads.Encode(append(dst, watermill.NewUUID()...), value)
}

func (topic[T]) Check(context.Context, sink.Job) error { return nil }

func (t topic[T]) Open(context.Context, sink.Task, []byte) (sink.Writer, error) {
	return writer(t.config), nil
}

type writer Config

func (writer) Prepare(context.Context, bool) (sink.Prepared, error) { return sink.Prepared{}, nil }

func (writer) Close() error { return nil }

func (w writer) Commit(ctx context.Context, output sink.Output) error {
	for records := range slices.Chunk(output.Records, maxBatch) {
		messages := make([]*message.Message, len(records))
		for i, record := range records {
			if len(record) < uuidLength {
				return fmt.Errorf("%w: a saved record has no UUID", sink.ErrPermanent)
			}
			messages[i] = message.NewMessageWithContext(ctx, string(record[:uuidLength]), bytes.Clone(record[uuidLength:]))
		}
		// Many publishers ignore a message's context.
		done := make(chan error, 1)
		go func() { done <- panics.Call(func() error { return w.Publisher.Publish(w.Topic, messages...) }) }()
		select {
		case err := <-done:
			if err != nil {
				return fmt.Errorf("publishing to %s: %w", w.Topic, err)
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
