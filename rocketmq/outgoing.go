package rocketmq

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/mq/stored"
)

// maxPropertiesBytes leaves room for an id, the names of the attributes, and the properties that a broker adds.
const maxPropertiesBytes = stored.MaxPropertiesBytes - 767

// idRoom is the part of that room which is for the id.
const idRoom = 64

// Outgoing is a message to send.
type Outgoing struct {
	Topic string
	// Body cannot be empty.
	Body []byte
	Tag  string
	// Keys are for finding the message with RocketMQ's tools. They cannot hold spaces. A compacted topic needs one.
	Keys []string
	// Group is the message group. Messages of one group go to one queue, in order.
	Group string
	// Properties cannot have the names that RocketMQ reserves. One with an empty value is left out.
	Properties map[string]string
	// ID is the id that consumers see. The default is a new, unique one.
	ID string
	// DeliverAt, unless zero, keeps the message from consumers until then, to the second. It needs
	// RocketMQ 5, whose default limit is three days ahead. Such a message is sent on its own.
	DeliverAt time.Time
}

// A Receipt says where a message was stored.
type Receipt struct {
	Queue  Queue
	Offset int64
	ID     string
}

func (m *Outgoing) check(maxBodyBytes int) error {
	if len(m.Body) > maxBodyBytes {
		return errorOf(ErrInvalid, "its body has %d bytes, and the limit is %d: raise MaxBodyBytes and the brokers' maxMessageSize", len(m.Body), maxBodyBytes)
	}
	return m.Validate()
}

// Validate says why no broker would take the message. It looks at neither the topic nor the size of the body.
func (m *Outgoing) Validate() error {
	if len(m.Body) == 0 {
		return errorOf(ErrInvalid, "its body is empty, which RocketMQ does not allow")
	}
	size := len(m.Tag) + len(m.Group) + max(len(m.ID)-idRoom, 0)
	err := cmp.Or(checkText("tag", m.Tag), checkText("group", m.Group), checkText("id", m.ID))
	for _, key := range m.Keys {
		if strings.Contains(key, " ") {
			return errorOf(ErrInvalid, "its key %.100q has a space, which would make it two keys", key)
		}
		size, err = size+len(key)+1, cmp.Or(err, checkText("key", key))
	}
	for name, value := range m.Properties {
		if name == "" || stored.IsSystemProperty(name) {
			return errorOf(ErrInvalid, "a property cannot be named %q", name)
		}
		size, err = size+len(name)+len(value)+2, cmp.Or(err, checkText("property name", name), checkText("property value", value))
	}
	if err == nil && size > maxPropertiesBytes {
		return errorOf(ErrInvalid, "its tag, keys and properties have %d bytes, and the limit is %d", size, maxPropertiesBytes)
	}
	return err
}

func (m *Outgoing) hasKey() bool {
	return slices.ContainsFunc(m.Keys, func(key string) bool { return strings.TrimSpace(key) != "" })
}

// checkText keeps a value from adding properties of its own, since their format has no escapes.
func checkText(what, text string) error {
	plain := true
	for i := range len(text) {
		plain = plain && ' ' <= text[i] && text[i] < utf8.RuneSelf
	}
	if !plain && (strings.ContainsAny(text, stored.Separators) || !utf8.ValidString(text)) {
		return errorOf(ErrInvalid, "its %s must be UTF-8 without the bytes 1 and 2", what)
	}
	return nil
}

func (m *Outgoing) appendProperties(list []byte, id string) []byte {
	list = stored.AppendProperty(list, stored.PropertyID, id)
	list = stored.AppendProperty(list, stored.PropertyTag, m.Tag)
	list = stored.AppendProperty(list, stored.PropertyKeys, strings.Join(m.Keys, " "))
	list = stored.AppendProperty(list, stored.PropertyGroup, m.Group)
	if !m.DeliverAt.IsZero() {
		list = stored.AppendProperty(list, "TIMER_DELIVER_MS", formatInt(m.DeliverAt.UnixMilli()))
	}
	for name, value := range m.Properties {
		list = stored.AppendProperty(list, name, value)
	}
	return list
}
