package record

import (
	"time"

	"github.com/sluice/sluice/codec"
)

// MetadataFields gives each part of a message's metadata as a value. What the message lacks is nil.
var MetadataFields = map[string]func(*codec.Metadata) any{
	"id":            func(m *codec.Metadata) any { return when(m.ID != "", m.ID) },
	"topic":         func(m *codec.Metadata) any { return when(m.Topic != "", m.Topic) },
	"broker":        func(m *codec.Metadata) any { return when(m.Broker != "", m.Broker) },
	"queue":         func(m *codec.Metadata) any { return when(m.Broker != "", m.Queue) },
	"offset":        func(m *codec.Metadata) any { return when(m.Broker != "", int(m.Offset)) },
	"tag":           func(m *codec.Metadata) any { return when(m.Tag != "", m.Tag) },
	"message_group": func(m *codec.Metadata) any { return when(m.Group != "", m.Group) },
	"born":          func(m *codec.Metadata) any { return when(!m.Born.IsZero(), m.Born.UTC()) },
	"stored":        func(m *codec.Metadata) any { return when(!m.Stored.IsZero(), m.Stored.UTC()) },
	"attempt":       func(m *codec.Metadata) any { return when(m.Attempt > 0, m.Attempt) },
	"keys": func(m *codec.Metadata) any {
		keys := make([]any, len(m.Keys))
		for i, key := range m.Keys {
			keys[i] = key
		}
		return keys
	},
	"properties": func(m *codec.Metadata) any { return ObjectOf(m.Properties) },
}

func when[T any](known bool, value T) any {
	if !known {
		return nil
	}
	return value
}

// ObjectOf makes a value of a map.
func ObjectOf[T any](values map[string]T) map[string]any {
	object := make(map[string]any, len(values))
	for name, value := range values {
		object[name] = value
	}
	return object
}

// MetadataObject gives all of [MetadataFields].
func MetadataObject(m *codec.Metadata) map[string]any {
	object := make(map[string]any, len(MetadataFields))
	for name, get := range MetadataFields {
		object[name] = get(m)
	}
	return object
}

// MetadataOf undoes [MetadataObject], and passes over values of the wrong type.
func MetadataOf(object map[string]any) *codec.Metadata {
	text := func(value any) string {
		text, _ := AsText(value)
		return text
	}
	number := func(name string) int {
		n, _ := object[name].(int)
		return n
	}
	instant := func(name string) time.Time {
		at, _ := Clock{}.Time(object[name])
		return at.UTC()
	}
	m := &codec.Metadata{
		ID: text(object["id"]), Topic: text(object["topic"]), Broker: text(object["broker"]), Queue: number("queue"), Offset: int64(number("offset")),
		Tag: text(object["tag"]), Group: text(object["message_group"]), Born: instant("born"), Stored: instant("stored"), Attempt: number("attempt"),
		Properties: map[string]string{},
	}
	keys, _ := object["keys"].([]any)
	for _, key := range keys {
		m.Keys = append(m.Keys, text(key))
	}
	properties, _ := object["properties"].(map[string]any)
	for name, value := range properties {
		m.Properties[name] = text(value)
	}
	return m
}
