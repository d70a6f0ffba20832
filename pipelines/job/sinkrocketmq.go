package job

import (
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/producer"
	"github.com/sluice/sluice/sink/proxy"
)

// messageSpec holds the keys of both RocketMQ sinks.
type messageSpec struct {
	Topic       setting       `key:"topic,required"`
	OtherTopics []setting     `key:"other_topics"`
	TopicFrom   setting       `key:"topic_from"`
	Tag         setting       `key:"tag"`
	Keys        []setting     `key:"keys"`
	Group       setting       `key:"message_group"`
	Properties  namedSettings `key:"properties"`
	DeliverAt   setting       `key:"deliver_at"`
	Metadata    setting       `key:"metadata"`
	MaxBodySize setting       `key:"max_body_size"`
	AccessKey   setting       `key:"access_key"`
	SecretKey   setting       `key:"secret_key"`
	TLS         *tlsSpec      `key:"tls"`
	Timeout     setting       `key:"timeout"`
}

type rocketmqSpec struct {
	NameServers []setting `key:"nameservers,required"`
	messageSpec
	Namespace      setting   `key:"namespace"`
	ReadBackGroup  setting   `key:"read_back_group"`
	BatchSize      setting   `key:"batch_size"`
	RetiredBrokers []setting `key:"retired_brokers"`
}

type proxySpec struct {
	Endpoint setting `key:"endpoint,required"`
	messageSpec
	Concurrency setting `key:"concurrency"`
}

func (s *rocketmqSpec) build(b *builder) sink.Sink[record] {
	return producer.New(producer.Config{
		NameServers: values(s.NameServers), Namespace: s.Namespace.value, Credentials: b.credentials(s.AccessKey, s.SecretKey),
		TLS: b.tls(s.TLS), Timeout: b.positiveDuration(s.Timeout), Topic: s.Topic.value, OtherTopics: values(s.OtherTopics),
		Delayed: s.DeliverAt.value != "", ReadBackGroup: s.ReadBackGroup.value, RetiredBrokers: values(s.RetiredBrokers),
		MaxBodyBytes: int(b.size(s.MaxBodySize)), BatchMessages: b.count(s.BatchSize),
	}, b.bodies(), s.envelope(b))
}

func (s *proxySpec) build(b *builder) sink.Sink[record] {
	return proxy.New(proxy.Config{
		Endpoint: s.Endpoint.value, Credentials: b.credentials(s.AccessKey, s.SecretKey), TLS: b.tls(s.TLS), Timeout: b.positiveDuration(s.Timeout),
		Topic: s.Topic.value, OtherTopics: values(s.OtherTopics), Concurrency: b.count(s.Concurrency), MaxBodyBytes: int(b.size(s.MaxBodySize)),
	}, b.bodies(), s.envelope(b))
}

func (s *messageSpec) forwardsMetadata() bool { return s.Metadata.value != "drop" }

// envelope starts from the metadata of the record's message, and lets each key that is given replace a part.
func (s *messageSpec) envelope(b *builder) func(record) (rocketmq.Outgoing, error) {
	b.choice(s.Metadata, "keep", "drop")
	var parts []func(record, *rocketmq.Outgoing) error
	add := func(from setting, set func(m *rocketmq.Outgoing, text string)) {
		if text := b.text(from); from.value != "" {
			parts = append(parts, func(r record, m *rocketmq.Outgoing) error {
				value, err := text(r)
				set(m, value)
				return err
			})
		}
	}
	add(s.TopicFrom, func(m *rocketmq.Outgoing, topic string) { m.Topic = topic })
	add(s.Tag, func(m *rocketmq.Outgoing, tag string) { m.Tag = tag })
	add(s.Group, func(m *rocketmq.Outgoing, group string) { m.Group = group })
	for _, key := range s.Keys {
		add(key, func(m *rocketmq.Outgoing, key string) {
			if key != "" {
				m.Keys = append(m.Keys, key)
			}
		})
	}
	for _, property := range s.Properties {
		add(property, func(m *rocketmq.Outgoing, value string) { m.Properties[property.key] = value })
	}
	if s.DeliverAt.value != "" {
		parts = append(parts, deliverAt(b.expression(s.DeliverAt, s.DeliverAt.value)))
	}
	return func(r record) (m rocketmq.Outgoing, err error) {
		if from := r.metadata; from != nil {
			if m.Tag, m.Group, m.Properties = from.Tag, from.Group, from.Properties; len(s.Keys) == 0 {
				m.Keys = from.Keys
			}
		}
		if len(s.Properties) > 0 {
			own := map[string]string{}
			maps.Copy(own, m.Properties)
			m.Properties = own
		}
		for i := 0; i < len(parts) && err == nil; i++ {
			err = parts[i](r, &m)
		}
		return m, err
	}
}

// secondsBelow is 1973 in milliseconds, and far in the future in seconds.
const secondsBelow = 1e11

func deliverAt(e expression) func(record, *rocketmq.Outgoing) error {
	return func(r record, m *rocketmq.Outgoing) error {
		value, err := e.evaluate(r)
		switch value := value.(type) {
		case nil:
		case time.Time:
			m.DeliverAt = value
		case int:
			if m.DeliverAt = time.UnixMilli(int64(value)); value < secondsBelow {
				err = errors.New("it is too small for milliseconds since 1970")
			}
		case string:
			m.DeliverAt, err = parseTime(value)
		default:
			err = errors.New("give milliseconds since 1970, or a time with its zone")
		}
		if err != nil {
			return fmt.Errorf("deliver_at is %s: %w", describe(value), err)
		}
		return nil
	}
}
