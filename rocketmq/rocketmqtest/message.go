package rocketmqtest

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/sluice/sluice/internal/mq/stored"
)

// Message is a message in a queue.
type Message struct {
	Body []byte
	// ID is what a producer calls the message. Without one, clients use an id made from its place in the broker's log.
	ID   string
	Tag  string
	Keys []string
	// Group is the message group, within which order is kept.
	Group      string
	Properties map[string]string
	// Stored defaults to now, and Born to Stored. A search by time needs store times that never fall.
	Born, Stored time.Time

	// Compression is how Body is stored.
	Compression Compression
	// Raw stores Body as it is, though marked with Compression: for bodies compressed elsewhere, or cut short.
	Raw    bool
	Damage Damage
}

// Compression is a way to store a body.
type Compression int

// Java producers choose among Zlib, LZ4 and Zstd. Gzip comes from gRPC producers.
const (
	Uncompressed Compression = iota
	Zlib
	LZ4
	Zstd
	Gzip
)

// Damage is a flaw in a stored message, which the broker hands to pulls unnoticed.
type Damage int

// With BadLength, the record claims a body that runs far past its own end.
const (
	Undamaged Damage = iota
	BadChecksum
	BadLength
)

var compressionFlags = map[Compression]int32{
	Zlib: stored.FlagCompressed | stored.FlagZlib,
	LZ4:  stored.FlagCompressed | stored.FlagLZ4,
	Zstd: stored.FlagCompressed | stored.FlagZstd,
	Gzip: stored.FlagCompressed,
}

// Append stores messages at the end of a queue, with none of the checks and additions of a send. It panics on
// properties that do not fit a record.
func (b *Broker) Append(topic string, queue int, messages ...Message) {
	records := make([]stored.Record, len(messages))
	for i := range messages {
		var err error
		if records[i], err = messages[i].record(); err != nil {
			panic(fmt.Sprintf("rocketmqtest: message %d: %v", i, err))
		}
	}
	defer b.lock()()
	q, now := b.mustFind(topic, queue), time.Now()
	for i := range records {
		r, m := &records[i], &messages[i]
		r.Topic, r.QueueID, r.BornHost = topic, int32(queue), b.server.bound
		r.StoreTime, r.BornTime = cmp.Or(m.Stored, now).UnixMilli(), cmp.Or(m.Born, m.Stored, now).UnixMilli()
		b.store(q, r, m.Damage)
	}
}

func (m *Message) record() (r stored.Record, err error) {
	r = stored.Record{Body: m.Body, SysFlag: compressionFlags[m.Compression]}
	r.Properties = stored.AppendProperty(r.Properties, stored.PropertyID, m.ID)
	r.Properties = stored.AppendProperty(r.Properties, stored.PropertyTag, m.Tag)
	r.Properties = stored.AppendProperty(r.Properties, stored.PropertyKeys, strings.Join(m.Keys, " "))
	r.Properties = stored.AppendProperty(r.Properties, stored.PropertyGroup, m.Group)
	for _, name := range slices.Sorted(maps.Keys(m.Properties)) {
		r.Properties = stored.AppendProperty(r.Properties, name, m.Properties[name])
	}
	if len(r.Properties) > stored.MaxPropertiesBytes {
		return r, fmt.Errorf("its properties take %d bytes, and the limit is %d", len(r.Properties), stored.MaxPropertiesBytes)
	}
	if m.Compression != Uncompressed && !m.Raw {
		r.Body, err = compress(m.Body, m.Compression)
	}
	return r, err
}

func compress(body []byte, compression Compression) (_ []byte, err error) {
	var out bytes.Buffer
	var w io.WriteCloser
	switch compression {
	case Zlib:
		w = zlib.NewWriter(&out)
	case LZ4:
		w = lz4.NewWriter(&out)
	case Zstd:
		w, err = zstd.NewWriter(&out, zstd.WithEncoderConcurrency(1), zstd.WithZeroFrames(true), zstd.WithLowerEncoderMem(true))
	case Gzip:
		w = gzip.NewWriter(&out)
	default:
		err = fmt.Errorf("unknown Compression %d", compression)
	}
	if err != nil {
		return nil, err
	}
	_, err = w.Write(body)
	err = errors.Join(err, w.Close())
	return out.Bytes(), err
}

// appendTo appends the record as a pull gets it.
func (e *entry) appendTo(dst []byte) []byte {
	start := len(dst)
	dst = append(dst, e.record...)
	switch e.damage {
	case BadChecksum:
		const lastByteOfCRC = 11
		dst[start+lastByteOfCRC] ^= 1
	case BadLength:
		// Before the properties come the body's length, the body, the topic with its length, and their own length.
		r := e.decode()
		bodyAt := len(dst) - len(r.Properties) - 2 - len(r.Topic) - topicLengthBytes(r.Topic) - len(r.Body)
		binary.BigEndian.PutUint32(dst[bodyAt-4:], math.MaxInt32)
	}
	return dst
}

func topicLengthBytes(topic string) int {
	if len(topic) > math.MaxInt8 {
		return 2
	}
	return 1
}

func (e *entry) decode() stored.Record {
	r, _, err := stored.DecodeRecord(e.record)
	if err != nil {
		panic(err) // Damage is done only to copies.
	}
	return r
}

// maxExpandedBytes bounds the bodies that Messages decompresses.
const maxExpandedBytes = 64 << 20

// Messages returns what a queue holds, from the first offset of [Broker.Range] on. Properties include those that the
// broker adds to a sent message. A body that cannot be decompressed is Raw.
func (b *Broker) Messages(topic string, queue int) []Message {
	defer b.lock()()
	q := b.mustFind(topic, queue)
	messages := make([]Message, len(q.entries))
	decompressor := stored.NewDecompressor(maxExpandedBytes)
	for i := range q.entries {
		messages[i] = q.entries[i].message(decompressor)
	}
	return messages
}

func (e *entry) message(decompressor *stored.Decompressor) Message {
	r := e.decode()
	m := Message{
		Body: bytes.Clone(r.Body), Born: time.UnixMilli(r.BornTime), Stored: time.UnixMilli(r.StoreTime),
		Compression: compressionOf(&r), Damage: e.damage,
	}
	if m.Compression != Uncompressed {
		body, err := decompressor.Expand(r.Body, r.SysFlag)
		m.Raw = err != nil
		if !m.Raw {
			m.Body = body
		}
	}
	for name, value := range stored.Properties(r.Properties) {
		switch name, value := string(name), string(value); name {
		case stored.PropertyID:
			m.ID = value
		case stored.PropertyTag:
			m.Tag = value
		case stored.PropertyKeys:
			m.Keys = strings.Fields(value)
		case stored.PropertyGroup:
			m.Group = value
		default:
			if m.Properties == nil {
				m.Properties = map[string]string{}
			}
			m.Properties[name] = value
		}
	}
	return m
}

func compressionOf(r *stored.Record) Compression {
	switch codec := r.SysFlag & stored.FlagZlib; {
	case r.SysFlag&stored.FlagCompressed == 0:
		return Uncompressed
	case codec == stored.FlagLZ4:
		return LZ4
	case codec == stored.FlagZstd:
		return Zstd
	case bytes.HasPrefix(r.Body, []byte{0x1f, 0x8b}):
		return Gzip
	}
	return Zlib
}
