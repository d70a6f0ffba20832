package sinks

import (
	"fmt"
	"maps"
	"time"

	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/internal/jobfile/formats"
	"github.com/sluice/sluice/internal/jobfile/settings"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/rocketmq"
)

// Message is the keys of both RocketMQ sinks.
type Message struct {
	Topic        string                           `key:"topic,required" example:"results" doc:"Takes the records that name no other"`
	OtherTopics  []string                         `key:"other_topics" doc:"The topics that topic_from may give beside it. Any other makes a bad record"`
	TopicFrom    build.Expression                 `key:"topic_from" doc:"The record's own topic"`
	Tag          build.Expression                 `key:"tag" example:"'\"paid\"'" unset:"the source's" doc:"Fixed text needs quotes of its own"`
	Keys         []build.Expression               `key:"keys" example:"[id]" unset:"the source's" doc:"Null leaves one out"`
	Group        build.Expression                 `key:"message_group" unset:"the source's" doc:"Order is kept within it"`
	Properties   settings.Named[build.Expression] `key:"properties" doc:"Added to the source's. Null takes one out"`
	DeliverAt    build.Expression                 `key:"deliver_at" doc:"Milliseconds since 1970, or a time. Needs RocketMQ 5, and makes the sink at least once"`
	Metadata     string                           `key:"metadata" oneof:"keep drop" default:"keep" doc:"Whether to pass on the tag, keys, group and properties of the source's message"`
	MaxBodyBytes settings.Size                    `key:"max_body_bytes" default:"4MiB" doc:"Should equal the brokers' maxMessageSize"`
	formats.Writing
	build.Account
}

type part = func(rows.Row, *rocketmq.Outgoing) error

func partOf[V any](get build.Getter[V], set func(*rocketmq.Outgoing, V)) part {
	return func(r rows.Row, to *rocketmq.Outgoing) error {
		value, err := get(r)
		set(to, value)
		return err
	}
}

// Envelope starts from the metadata of the record's message, and lets each key that is given replace a part.
func (m *Message) Envelope(s build.Scope) build.Getter[rocketmq.Outgoing] {
	parts, keeps := m.parts(s), m.Metadata == "keep"
	if keeps {
		s.Rows.KeepMetadata()
	}
	return func(r rows.Row) (to rocketmq.Outgoing, err error) {
		if from := r.Metadata; from != nil && keeps {
			to.Tag, to.Group, to.Properties = from.Tag, from.Group, from.Properties
			if len(m.Keys) == 0 {
				to.Keys = from.Keys
			}
		}
		if len(m.Properties) > 0 {
			own := map[string]string{}
			maps.Copy(own, to.Properties)
			to.Properties = own
		}
		for i := 0; i < len(parts) && err == nil; i++ {
			err = parts[i](r, &to)
		}
		return to, err
	}
}

func (m *Message) parts(s build.Scope) (parts []part) {
	add := func(e *build.Expression, set func(to *rocketmq.Outgoing, text string)) {
		if e.IsSet() {
			parts = append(parts, partOf(s.Text(e), set))
		}
	}
	add(&m.TopicFrom, func(to *rocketmq.Outgoing, topic string) { to.Topic = topic })
	add(&m.Tag, func(to *rocketmq.Outgoing, tag string) { to.Tag = tag })
	add(&m.Group, func(to *rocketmq.Outgoing, group string) { to.Group = group })
	for i := range m.Keys {
		add(&m.Keys[i], func(to *rocketmq.Outgoing, key string) {
			if key != "" {
				to.Keys = append(to.Keys, key)
			}
		})
	}
	for i, property := range m.Properties {
		add(&m.Properties[i].Value, func(to *rocketmq.Outgoing, value string) { to.Properties[property.Name] = value })
	}
	if m.DeliverAt.IsSet() {
		parts = append(parts, partOf(m.dueTime(s), func(to *rocketmq.Outgoing, at time.Time) { to.DeliverAt = at }))
	}
	return parts
}

// dueTime refuses a small number, which is most likely meant as a delay.
func (m *Message) dueTime(s build.Scope) build.Getter[time.Time] {
	get := s.Time(&m.DeliverAt, rows.Clock{SetUnit: `time(value, "%s")`}, build.Optional)
	return func(r rows.Row) (time.Time, error) {
		at, err := get(r)
		if err == nil && !at.IsZero() && at.Year() < 1973 {
			err = fmt.Errorf("deliver_at is %d, which is too small for milliseconds since 1970", at.UnixMilli())
		}
		return at, err
	}
}
