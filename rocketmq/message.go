package rocketmq

import (
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/mq/remoting"
	"github.com/sluice/sluice/internal/mq/stored"
)

// A Batch is the messages that were waiting in one queue, up to about 1,024, in order.
type Batch struct {
	Queue    Queue
	Messages []Message
	// Next is the offset to commit once the messages are processed. With a filter
	// it can lie well beyond the last of them.
	Next int64
	// Drained, unless zero, is a local time at which the queue had nothing to read at
	// or after Next. See [PullConfig.WatchIndex].
	Drained time.Time
	// Proof is to be saved with Next, for [Position.After].
	Proof Proof

	memory *batchMemory
}

// batchMemory is what a batch's messages live in.
type batchMemory struct {
	messages []Message
	buffers  []*remoting.Buffer
	home     *sync.Pool
}

// Release lets the consumer reuse the batch's memory, after which its messages
// and their bodies must not be used. Strings from their methods stay valid.
// It is optional, and saves much garbage.
func (b *Batch) Release() {
	memory := b.memory
	if memory == nil {
		return
	}
	b.memory, b.Messages = nil, nil
	for _, buffer := range memory.buffers {
		buffer.Release()
	}
	clear(memory.buffers)
	clear(memory.messages)
	memory.buffers, memory.messages = memory.buffers[:0], memory.messages[:0]
	memory.home.Put(memory)
}

// A Message is one message of a queue. Its methods parse what they return when called.
type Message struct {
	// Body has been checked against its CRC, and decompressed.
	Body   []byte
	Offset int64

	record stored.View
	properties
}

type properties = stored.PropertyList

// ID returns the id that the producer gave the message, or else the broker's.
// A message that was sent twice has the same id at two offsets.
func (m *Message) ID() string {
	if id := m.Property(stored.PropertyID); id != "" || m.record == nil {
		return id
	}
	return m.record.OffsetID()
}

// Tag returns the message's tag, or "".
func (m *Message) Tag() string { return m.Property(stored.PropertyTag) }

// Keys returns the keys by which the broker indexes the message.
func (m *Message) Keys() []string {
	return strings.FieldsFunc(m.Property(stored.PropertyKeys), func(r rune) bool { return r == ' ' })
}

// Group returns the message group, within which order is kept, or "".
func (m *Message) Group() string { return m.Property(stored.PropertyGroup) }

// Property returns the value of a user or system property, or "".
func (m *Message) Property(name string) string { return string(stored.Property(m.properties, name)) }

// Properties returns the user properties in a new map, which suits [Outgoing].
func (m *Message) Properties() map[string]string {
	properties := map[string]string{}
	for name, value := range stored.Properties(m.properties) {
		if !stored.IsSystemProperty(string(name)) {
			properties[string(name)] = string(value)
		}
	}
	return properties
}

// Born returns when the message was sent, by the producer's clock.
func (m *Message) Born() time.Time {
	if m.record == nil {
		return time.Time{}
	}
	return time.UnixMilli(m.record.BornTime())
}

// Stored returns when the message was stored, by the broker's clock.
func (m *Message) Stored() time.Time {
	if m.record == nil {
		return time.Time{}
	}
	return time.UnixMilli(m.record.StoreTime())
}
