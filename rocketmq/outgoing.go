package rocketmq

import (
	"cmp"
	"strings"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/stored"
)

// maxPropertiesBytes leaves room for the properties that a broker adds.
const maxPropertiesBytes = stored.MaxPropertiesBytes - 512

// Outgoing is a message to send.
type Outgoing struct {
	Topic string
	// Body cannot be empty.
	Body []byte
	Tag  string
	// Keys are for finding the message with RocketMQ's tools. They cannot hold spaces.
	Keys []string
	// Group is the message group. Messages of one group go to one queue, in order.
	Group string
	// Properties cannot have the names that RocketMQ reserves. One with an empty value is left out.
	Properties map[string]string
	// ID is the id that consumers see. The default is a new, unique one.
	ID string
}

// A Receipt says where a message was stored.
type Receipt struct {
	Queue  Queue
	Offset int64
	ID     string
}

func (m *Outgoing) check(maxBodyBytes int) error {
	switch {
	case len(m.Body) == 0:
		return errorOf(ErrInvalid, "its body is empty, which RocketMQ does not allow")
	case len(m.Body) > maxBodyBytes:
		return errorOf(ErrInvalid, "its body has %d bytes, and the limit is %d: raise MaxBodyBytes and the brokers' maxMessageSize", len(m.Body), maxBodyBytes)
	}
	err := cmp.Or(checkText("tag", m.Tag), checkText("group", m.Group), checkText("id", m.ID))
	for _, key := range m.Keys {
		if strings.Contains(key, " ") {
			return errorOf(ErrInvalid, "its key %.100q has a space, which would make it two keys", key)
		}
		err = cmp.Or(err, checkText("key", key))
	}
	for name, value := range m.Properties {
		if name == "" || stored.IsSystemProperty(name) {
			return errorOf(ErrInvalid, "a property cannot be named %q", name)
		}
		err = cmp.Or(err, checkText("property name", name), checkText("property value", value))
	}
	return err
}

// checkText keeps a value from adding properties of its own, since their format has no escapes.
func checkText(what, text string) error {
	if strings.ContainsAny(text, stored.Separators) || !utf8.ValidString(text) {
		return errorOf(ErrInvalid, "its %s must be UTF-8 without the bytes 1 and 2", what)
	}
	return nil
}

func (m *Outgoing) appendProperties(list []byte, id string) []byte {
	list = stored.AppendProperty(list, stored.PropertyID, id)
	list = stored.AppendProperty(list, stored.PropertyTag, m.Tag)
	list = stored.AppendProperty(list, stored.PropertyKeys, strings.Join(m.Keys, " "))
	list = stored.AppendProperty(list, stored.PropertyGroup, m.Group)
	for name, value := range m.Properties {
		list = stored.AppendProperty(list, name, value)
	}
	return list
}

// queueOfGroup is the consistent hash with which the gRPC proxy places a message group.
func queueOfGroup(group string, queues int) int {
	state := uint64(int64(stored.TagHash(group)))
	for candidate := 0; ; {
		state = state*2862933555777941757 + 1
		next := float64(candidate+1) / (float64(int32(state>>33)+1) / (1 << 31))
		if next < 0 || next >= float64(queues) {
			return candidate
		}
		candidate = int(next)
	}
}
