package rows

import (
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/codec"
)

// A MetadataField gives one part of a message's metadata. What the message lacks is null.
type MetadataField struct {
	Type Type
	Get  func(*codec.Metadata) Value
}

// MetadataFields has them by name.
var MetadataFields = map[string]MetadataField{
	"id":            textPart(func(m *codec.Metadata) string { return m.ID }),
	"topic":         textPart(func(m *codec.Metadata) string { return m.Topic }),
	"broker":        textPart(func(m *codec.Metadata) string { return m.Broker }),
	"tag":           textPart(func(m *codec.Metadata) string { return m.Tag }),
	"message_group": textPart(func(m *codec.Metadata) string { return m.Group }),
	"queue":         {TypeOf(Int), func(m *codec.Metadata) Value { return when(m.Broker != "", OfInt(m.Queue)) }},
	"offset":        {TypeOf(Int), func(m *codec.Metadata) Value { return when(m.Broker != "", OfInt(m.Offset)) }},
	"attempt":       {TypeOf(Int), func(m *codec.Metadata) Value { return when(m.Attempt > 0, OfInt(m.Attempt)) }},
	"born":          {TypeOf(Time), func(m *codec.Metadata) Value { return when(!m.Born.IsZero(), OfTime(m.Born.UTC())) }},
	"stored":        {TypeOf(Time), func(m *codec.Metadata) Value { return when(!m.Stored.IsZero(), OfTime(m.Stored.UTC())) }},
	"keys":          {ArrayOf(TypeOf(Text)), func(m *codec.Metadata) Value { return OfTexts(m.Keys) }},
	"properties":    {TypeOf(Object), func(m *codec.Metadata) Value { return OfTextMap(m.Properties) }},
}

func textPart(get func(*codec.Metadata) string) MetadataField {
	return MetadataField{TypeOf(Text), func(m *codec.Metadata) Value { return when(get(m) != "", OfText(get(m))) }}
}

func when(known bool, v Value) Value {
	if !known {
		return Nil()
	}
	return v
}

// OfTexts makes a List.
func OfTexts(texts []string) Value {
	items := make([]Value, len(texts))
	for i, text := range texts {
		items[i] = OfText(text)
	}
	return OfList(items)
}

// OfTextMap makes an Object.
func OfTextMap(texts map[string]string) Value {
	fields := make([]Field, 0, len(texts))
	for name, text := range texts {
		fields = append(fields, Field{name, OfText(text)})
	}
	return OfObject(fields)
}

// MetadataType is that of [MetadataObject].
func MetadataType() Type {
	t := TypeOf(Object)
	for _, name := range slices.Sorted(maps.Keys(MetadataFields)) {
		t.Columns = append(t.Columns, Column{name, MetadataFields[name].Type})
	}
	return t
}

// MetadataObject gives all of [MetadataFields].
func MetadataObject(m *codec.Metadata) Value {
	fields := make([]Field, 0, len(MetadataFields))
	for name, part := range MetadataFields {
		fields = append(fields, Field{name, part.Get(m)})
	}
	return OfObject(fields)
}

// MetadataOf undoes [MetadataObject], and passes over values of the wrong type.
func MetadataOf(object Value) *codec.Metadata {
	text := func(name string) string { return object.Get(name).String() }
	number := func(name string) int64 {
		n, _ := object.Get(name).AsInt()
		return n
	}
	instant := func(name string) time.Time {
		at, _ := (&Clock{Unit: "ms"}).Time(object.Get(name))
		return at.UTC()
	}
	m := &codec.Metadata{
		ID: text("id"), Topic: text("topic"), Broker: text("broker"), Queue: int(number("queue")), Offset: number("offset"),
		Tag: text("tag"), Group: text("message_group"), Born: instant("born"), Stored: instant("stored"), Attempt: int(number("attempt")),
		Properties: map[string]string{},
	}
	for _, key := range object.Get("keys").Items() {
		m.Keys = append(m.Keys, key.String())
	}
	for _, property := range object.Get("properties").Fields() {
		m.Properties[property.Name] = property.Value.String()
	}
	return m
}
