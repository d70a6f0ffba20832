package rocketmqtest

import (
	"sort"

	"github.com/sluice/sluice/internal/mq/remoting"
	"github.com/sluice/sluice/internal/mq/stored"
)

const (
	permInherit   = 1
	permReadWrite = remoting.PermRead | remoting.PermWrite
)

type topic struct {
	readQueues, writeQueues, perm int
	mostQueues                    int // that it has ever had
	fifo                          bool
	queues                        map[int]*queue
}

func (b *Broker) setTopic(name string, readQueues, writeQueues, perm int) *topic {
	t := b.topics[name]
	if t == nil {
		t = &topic{queues: map[int]*queue{}}
		b.topics[name] = t
	}
	t.readQueues, t.writeQueues, t.perm = readQueues, writeQueues, perm
	t.mostQueues = max(t.mostQueues, readQueues, writeQueues)
	return t
}

// queue returns an empty queue for an unknown topic or id, as a real store does.
func (t *topic) queue(id int) *queue {
	if t == nil || id < 0 || id >= t.mostQueues {
		return new(queue)
	}
	if t.queues[id] == nil {
		t.queues[id] = new(queue)
	}
	return t.queues[id]
}

type queue struct {
	min     int64
	entries []entry
	// unindexed counts the last entries, which cannot be read yet.
	unindexed int
	changed   chan struct{} // nil unless a pull waits
}

type entry struct {
	record     []byte
	properties []byte // the end of record
	storeTime  int64
	tagHash    int32
	damage     Damage
}

// max is the offset after the last message that can be read.
func (q *queue) max() int64 { return q.next() - int64(q.unindexed) }

// next is the offset that the next message gets.
func (q *queue) next() int64 { return q.min + int64(len(q.entries)) }

func (q *queue) clamp(offset int64) int64 { return min(max(offset, q.min), q.max()) }

// firstAt returns the offset of the first message stored at or after a time.
func (q *queue) firstAt(millis int64) int64 {
	return q.min + int64(sort.Search(len(q.entries)-q.unindexed, func(i int) bool { return q.entries[i].storeTime >= millis }))
}

func (q *queue) watch() <-chan struct{} {
	if q.changed == nil {
		q.changed = make(chan struct{})
	}
	return q.changed
}

func (q *queue) wake() {
	if q.changed != nil {
		close(q.changed)
		q.changed = nil
	}
}

// recordOverhead is enough for all of a record but its topic, body and properties.
const recordOverhead = 116

// store gives r its place and appends it to its queue.
func (b *Broker) store(q *queue, r *stored.Record, damage Damage) {
	r.QueueOffset, r.LogOffset, r.StoreHost, r.CRC = q.next(), b.logOffset, b.server.bound, stored.Checksum(r.Body)
	record := stored.AppendRecord(make([]byte, 0, recordOverhead+len(r.Topic)+len(r.Body)+len(r.Properties)), r)
	b.logOffset += int64(len(record))
	q.entries = append(q.entries, entry{
		record: record, properties: record[len(record)-len(r.Properties):], storeTime: r.StoreTime,
		tagHash: stored.TagHash(string(stored.Property(r.Properties, stored.PropertyTag))), damage: damage,
	})
	if b.indexHeld {
		q.unindexed++
		return
	}
	b.indexOffset = b.logOffset
	q.wake()
}
