// Package subscriber reads from any Watermill subscriber, at least once.
//
// It is for pipelines that treat each message on its own. A message is acked once all its output is
// flushed, and nacked if a stage fails. When and how often it then comes again is up to the subscriber.
package subscriber

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/connector/acked"
	"github.com/sluice/sluice/source"
)

// Config says what to read. Subscriber and Topic are required.
type Config struct {
	// Subscriber stays open when the job ends.
	Subscriber message.Subscriber
	Topic      string
	// Concurrency is the most messages held at once, if the subscriber hands out as many. The default is 256.
	Concurrency int
}

// nackDelay keeps a subscriber that redelivers at once from spinning on a bad message.
const nackDelay = 100 * time.Millisecond

// New returns a source that decodes each payload with a codec. Its input ends when the subscription's channel closes.
// [codec.WithMetadata] gives a message's UUID as the ID, and its metadata as the properties. Watermill does
// not say where a message is stored, so the broker is empty.
func New[T any](config Config, payloads codec.Codec[T]) source.Source[T] {
	config.Concurrency = cmp.Or(config.Concurrency, 256)
	return acked.Source[T]{Receiver: receiver[T]{config, payloads}}
}

type receiver[T any] struct {
	Config
	payloads codec.Codec[T]
}

func (r receiver[T]) Describe() (source.Info, error) {
	if r.Subscriber == nil || r.Topic == "" || r.payloads == nil || r.Concurrency < 0 {
		return source.Info{}, errors.New("the source needs a subscriber, a topic and a codec, and its concurrency cannot be negative")
	}
	return source.Info{Input: "topic " + r.Topic}, nil
}

func (r receiver[T]) Receive(ctx context.Context, job acked.Job[T]) error {
	// The subscription outlasts a stop, so that the messages in hand can still be acked.
	working, stop := acked.Linger(ctx)
	defer stop()
	messages, err := r.Subscriber.Subscribe(working, r.Topic)
	if err != nil {
		return fmt.Errorf("subscribing to %s: %w", r.Topic, err)
	}
	job.Started()
	slots := make(chan struct{}, r.Concurrency)
	take := func(ctx context.Context) bool {
		select {
		case slots <- struct{}{}:
			return true
		case <-ctx.Done():
			return false
		}
	}
	for open := true; open && ctx.Err() == nil && take(ctx); {
		var m *message.Message
		select {
		case m, open = <-messages:
		case <-ctx.Done():
		}
		go func() {
			defer func() { <-slots }()
			if m != nil {
				r.handle(working, job, m)
			}
		}()
	}
	for free := 0; free < r.Concurrency && take(working); {
		free++
	}
	return nil
}

func (r receiver[T]) handle(ctx context.Context, job acked.Job[T], m *message.Message) {
	defer m.Nack() // which does nothing after an ack
	output, err := acked.Process(ctx, job, r.payloads, m.Payload, codec.Metadata{ID: m.UUID, Topic: r.Topic, Properties: maps.Clone(m.Metadata)})
	if err == nil {
		select {
		case <-output.Write():
			err = output.Refused()
		case <-ctx.Done():
			return
		}
	}
	if err != nil {
		job.Failed(err, slog.String("topic", r.Topic), slog.String("id", m.UUID))
		time.Sleep(nackDelay)
		return
	}
	m.Ack()
}
