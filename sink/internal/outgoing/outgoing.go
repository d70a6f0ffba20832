// Package outgoing turns records into RocketMQ messages, in the form in which an outbox holds them:
// a version, the topic, group, tag, time of delivery, keys and properties, and then the body.
package outgoing

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unsafe"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/mq/remoting"
	"github.com/sluice/sluice/internal/mq/stored"
	"github.com/sluice/sluice/internal/observe/tracing"
	"github.com/sluice/sluice/internal/state"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/sink"
)

const version = 1

// An Encoder is the part of a sink that makes messages.
type Encoder[T any] struct {
	Bodies   codec.Codec[T]
	Envelope func(T) (rocketmq.Outgoing, error)
	// Topics are those that a record may choose. The first is the default.
	Topics       []string
	Delayed      bool
	MaxBodyBytes int
}

// Validate checks the settings.
func (e *Encoder[T]) Validate() error {
	switch {
	case slices.Contains(e.Topics, ""):
		return errors.New("the sink needs a topic, and none of its other topics can be empty")
	case e.Bodies == nil:
		return errors.New("the sink needs a codec")
	case e.MaxBodyBytes < 0:
		return errors.New("the limit for a body cannot be negative")
	}
	return nil
}

// Encode implements [sink.Sink].
func (e *Encoder[T]) Encode(dst []byte, value T) ([]byte, error) {
	return e.EncodeTraced(dst, value, tracing.Context{})
}

// EncodeTraced implements [tracing.Sink].
func (e *Encoder[T]) EncodeTraced(dst []byte, value T, in tracing.Context) (_ []byte, err error) {
	var m rocketmq.Outgoing
	if e.Envelope != nil {
		if m, err = e.Envelope(value); err != nil {
			return dst, err
		}
	}
	switch {
	case m.Topic == "":
		m.Topic = e.Topics[0]
	case !slices.Contains(e.Topics, m.Topic):
		return dst, fmt.Errorf("the record chose the topic %.130q; add that to the sink's other topics, so that it is checked at the start", m.Topic)
	}
	switch {
	case m.Body != nil || m.ID != "":
		return dst, errors.New("an envelope cannot set the body, which the codec makes, or the id, which the sink does")
	case !m.DeliverAt.IsZero() && !e.Delayed:
		return dst, errors.New("the record has a time of delivery; set the sink's Delayed for that, which makes it at least once")
	}
	if in.Parent != "" {
		m.Properties = in.Into(m.Properties)
	}
	header := appendHeader(dst, &m)
	record, err := e.Bodies.Encode(header, value)
	if err != nil {
		return dst, err
	}
	m.Body = record[len(header):]
	if len(m.Body) > e.MaxBodyBytes {
		return dst, fmt.Errorf("the message's body has %d bytes, and the limit is %d: raise the sink's limit and the servers' maxMessageSize", len(m.Body), e.MaxBodyBytes)
	}
	if err := m.Validate(); err != nil {
		return dst, fmt.Errorf("the message cannot be sent: %w", err)
	}
	return record, nil
}

func appendHeader(dst []byte, m *rocketmq.Outgoing) []byte {
	w := state.Writer{Data: append(dst, version)}
	w.Text(m.Topic)
	w.Text(m.Group)
	w.Text(m.Tag)
	w.Bool(!m.DeliverAt.IsZero())
	if !m.DeliverAt.IsZero() {
		w.Int(m.DeliverAt.UnixMilli())
	}
	w.Uint(uint64(len(m.Keys)))
	for _, key := range m.Keys {
		w.Text(key)
	}
	w.Uint(uint64(len(m.Properties)))
	for name, value := range m.Properties {
		w.Text(name)
		w.Text(value)
	}
	return w.Data
}

var errMalformed = fmt.Errorf("%w: the checkpoint holds a message in a form that this build cannot read; run the release that saved it", sink.ErrPermanent)

// text spares a copy of each string, so none may outlive the commit.
func text(r *state.Reader) string {
	data := r.Bytes()
	return unsafe.String(unsafe.SliceData(data), len(data))
}

// Address returns as much of a record as chooses its queue. The strings refer to the record.
func Address(record []byte) (topic, group string, err error) {
	r := state.Reader{Data: record}
	if r.Uint() != version {
		return "", "", errMalformed
	}
	topic, group = text(&r), text(&r)
	if r.Err != nil {
		return "", "", errMalformed
	}
	return topic, group, nil
}

// Decode returns a message that refers to the record, apart from its topic, which clients remember.
func Decode(record []byte, topics *Topics) (m rocketmq.Outgoing, err error) {
	r := state.Reader{Data: record}
	if r.Uint() != version {
		return m, errMalformed
	}
	m.Topic, m.Group, m.Tag = topics.own(r.Bytes()), text(&r), text(&r)
	if r.Bool() {
		m.DeliverAt = time.UnixMilli(r.Int())
	}
	for left := r.Uint(); left > 0 && r.Err == nil; left-- {
		m.Keys = append(m.Keys, text(&r))
	}
	for left := r.Uint(); left > 0 && r.Err == nil; left-- {
		if m.Properties == nil {
			m.Properties = map[string]string{}
		}
		// An earlier release may have saved a name that RocketMQ has reserved since.
		if name, value := text(&r), text(&r); !stored.IsSystemProperty(name) {
			m.Properties[name] = value
		}
	}
	m.Body = r.Data
	if r.Err != nil {
		return m, errMalformed
	}
	return m, nil
}

// Topics spares [Decode] a copy of a name that it has just seen.
type Topics struct{ last string }

func (t *Topics) own(name []byte) string {
	if t.last != string(name) {
		t.last = string(name)
	}
	return t.last
}

// Refusal is the error for a message that a server will never take.
func Refusal(index int, m rocketmq.Outgoing, err error) sink.Refusal {
	return sink.Refusal{Index: index, Err: err, Record: string(m.Body)}
}

// WithAllKeyless adds to the refusal of a message with no key all the others for its topic among the waiting records.
// The job saves a checkpoint for each list of refusals, so finding them one by one would be slow.
func WithAllKeyless(err error, records [][]byte, waiting []int) error {
	refusals, _ := errors.AsType[sink.Refusals](err)
	if len(refusals) != 1 || !strings.Contains(refusals[0].Err.Error(), remoting.KeyMissing) {
		return err
	}
	first := refusals[0]
	topic, _, _ := Address(records[first.Index]) // It has been decoded before.
	var topics Topics
	for _, index := range waiting {
		m, err := Decode(records[index], &topics)
		if err == nil && index != first.Index && m.Topic == topic && len(m.Keys) == 0 {
			refusals = append(refusals, Refusal(index, m, first.Err))
		}
	}
	return refusals
}
