// Package pubsub is a Watermill Publisher and Subscriber for RocketMQ 4.9 and 5, with no need for a proxy.
//
// Delivery is at least once, and in order within a queue. A message's metadata travels as its properties.
package pubsub

import (
	"bytes"
	"cmp"
	"maps"
	"strings"

	"github.com/ThreeDotsLabs/watermill/message"

	"github.com/sluice/sluice/rocketmq"
)

// These keys of a message's metadata stand for RocketMQ's own fields, in both directions.
const (
	TagKey = "rocketmq_tag"
	// KeysKey holds the keys with spaces between them.
	KeysKey = "rocketmq_keys"
	// GroupKey holds the message group, whose messages go to one queue and so keep their order.
	GroupKey = "rocketmq_group"
)

const (
	uuidProperty = "_watermill_message_uuid"
	// emptyProperty marks a body that only stands in for an empty payload, which RocketMQ refuses.
	emptyProperty = "_watermill_empty_payload"
)

func toOutgoing(topic string, m *message.Message) rocketmq.Outgoing {
	out := rocketmq.Outgoing{
		Topic: topic, Body: m.Payload, Properties: map[string]string{},
		Tag: m.Metadata[TagKey], Keys: strings.Fields(m.Metadata[KeysKey]), Group: m.Metadata[GroupKey],
	}
	maps.Copy(out.Properties, m.Metadata)
	for _, key := range []string{TagKey, KeysKey, GroupKey, emptyProperty} {
		delete(out.Properties, key)
	}
	out.Properties[uuidProperty] = m.UUID
	if len(out.Body) == 0 {
		out.Body, out.Properties[emptyProperty] = []byte{' '}, "true"
	}
	return out
}

// fromStored gives a message from any other producer its RocketMQ id as UUID.
func fromStored(stored *rocketmq.Message) *message.Message {
	properties := stored.Properties()
	m := message.NewMessage(cmp.Or(properties[uuidProperty], stored.ID()), bytes.Clone(stored.Body))
	if properties[emptyProperty] != "" {
		m.Payload = nil
	}
	delete(properties, uuidProperty)
	delete(properties, emptyProperty)
	for key, value := range map[string]string{TagKey: stored.Tag(), KeysKey: strings.Join(stored.Keys(), " "), GroupKey: stored.Group()} {
		if value != "" {
			properties[key] = value
		}
	}
	m.Metadata = properties
	return m
}
