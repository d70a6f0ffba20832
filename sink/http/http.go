// Package http sends records to an HTTP endpoint, in batches or one by one.
//
// Delivery is at least once. Each request has an idempotency key that stays the same when a retry or a
// recovery repeats it, so an endpoint that remembers keys takes each record once.
package http

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/connector/httpconn"
	"github.com/sluice/sluice/sink"
)

// New returns a sink whose requests hold records in the codec's form. Parts need the format [Single].
func New[T any](config Config, bodies codec.Codec[T], parts ...Part[T]) sink.Sink[T] {
	s := &poster[T]{bodies: bodies, parts: parts, alwaysJSON: bodies == codec.JSON[T](), err: config.validate()}
	if bodies == nil {
		s.err = errors.Join(s.err, errors.New("the codec is nil"))
	}
	var slots []slot
	for _, part := range parts {
		slots = append(slots, part.slot)
		if part.value == nil {
			s.err = errors.Join(s.err, fmt.Errorf("the function for %v is nil", part.slot))
		}
	}
	if len(parts) > 0 && config.Format != Single {
		s.err = errors.Join(s.err, fmt.Errorf("the records of a batch share one URL and one set of headers; to take these from the record, use the format %s", Single))
	}
	var err error
	s.endpoint, err = newEndpoint(config.withDefaults(), slots)
	s.err = errors.Join(s.err, err)
	return s
}

type poster[T any] struct {
	*endpoint
	bodies     codec.Codec[T]
	parts      []Part[T]
	alwaysJSON bool
	err        error
}

func (s *poster[T]) Describe() (sink.Info, error) {
	return sink.Info{Kind: "http", Target: s.URL, Timeout: s.Timeout}, s.err
}

func (s *poster[T]) Encode(dst []byte, value T) ([]byte, error) {
	out := dst
	out = append(out, recordVersion)
	for _, part := range s.parts {
		text, err := part.value(value)
		if err == nil {
			err = s.checkValue(part.slot, text)
		}
		if err != nil {
			return dst, fmt.Errorf("%v: %w", part.slot, err)
		}
		out = appendPart(out, part.slot, text)
	}
	out = append(out, endOfParts)
	start := len(out)
	out, err := s.bodies.Encode(out, value)
	switch {
	case err != nil:
		return dst, err
	case s.Format == Array && !s.alwaysJSON && !json.Valid(out[start:]):
		return dst, fmt.Errorf("the record is not one JSON value, so it cannot go into an array; use the format %s or %s", Lines, Single)
	case s.Format == Lines && (len(out) == start || bytes.ContainsAny(out[start:], "\r\n")):
		return dst, fmt.Errorf("the record is empty or holds a line break, so it is not one line; use the format %s", Single)
	}
	return out, nil
}

// Check only connects, since an endpoint may act on any request, whatever its method.
func (s *poster[T]) Check(ctx context.Context, _ sink.Job) error {
	err := s.client.Reach(ctx, s.address)
	if httpconn.IsSetupFault(err) {
		return permanent(err)
	}
	return err
}

func (s *poster[T]) Open(_ context.Context, task sink.Task, _ []byte) (sink.Writer, error) {
	return &writer{endpoint: s.endpoint, task: task, leave: s.join(), nonce: rand.Text(), answers: map[key]*rejection{}}, nil
}
