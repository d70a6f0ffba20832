package rocketmqtest

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/mq/embedded"
	"github.com/sluice/sluice/internal/mq/remoting"
)

// leases are the messages of one queue that a group has popped and not acknowledged.
type leases struct {
	byOffset map[int64]*lease
	// end is the offset after the last message that a pop has looked at.
	end     int64
	serials int64
}

type lease struct {
	visible  time.Time
	serial   int64
	attempts int
	// untried says that the latest delivery does not count as an attempt.
	untried bool
}

func (b *Broker) leasesOf(key groupQueue) *leases {
	if b.leases[key] == nil {
		b.leases[key] = &leases{byOffset: map[int64]*lease{}}
	}
	return b.leases[key]
}

// popQueue leases the messages that are due again, and then new ones. A FIFO group gets none while any is still out.
func (b *Broker) popQueue(key groupQueue, matches func(*entry) bool, most int, invisible time.Duration) (popped []embedded.Popped) {
	q, all, policy, now := b.topics[key.topic].queue(key.queue), b.leasesOf(key), b.policyOf(key.group), time.Now()
	if _, found := b.offsets[key]; !found && q.min > 0 {
		b.offsets[key] = q.max() // A new group starts at the end, unless the first message is still there.
	}
	maps.DeleteFunc(all.byOffset, func(offset int64, _ *lease) bool { return offset < q.min || offset >= q.max() })
	isOut := func(l *lease) bool { return l.visible.After(now) }
	if most <= 0 || policy.FIFO && slices.ContainsFunc(slices.Collect(maps.Values(all.byOffset)), isOut) {
		return nil
	}
	take := func(offset int64) {
		l := all.byOffset[offset]
		if l == nil {
			l = new(lease)
			all.byOffset[offset] = l
		}
		if !l.untried {
			l.attempts++
		}
		l.untried = false
		if l.attempts > policy.Retries+1 {
			b.deadLetter(key, offset)
			return
		}
		popped = append(popped, embedded.Popped{Record: q.entries[offset-q.min].decode(), Handle: b.hide(key, offset, invisible), Attempt: l.attempts})
	}
	if !policy.FIFO {
		for _, offset := range slices.Sorted(maps.Keys(all.byOffset)) {
			if len(popped) < most && !isOut(all.byOffset[offset]) {
				take(offset)
			}
		}
	}
	// A FIFO group's offset is that of its first message with no acknowledgement, so all after that one come again.
	for all.end = q.clamp(b.offsets[key]); all.end < q.max() && len(popped) < most; all.end++ {
		if matches(&q.entries[all.end-q.min]) {
			take(all.end)
		}
	}
	b.offsets[key] = all.end
	b.moveFIFOOffset(key)
	return popped
}

func (b *Broker) moveFIFOOffset(key groupQueue) {
	if all := b.leases[key]; b.policies[key.group].FIFO {
		b.offsets[key] = slices.Min(append(slices.Collect(maps.Keys(all.byOffset)), all.end))
	}
}

func (b *Broker) acknowledge(key groupQueue, offset int64) {
	delete(b.leases[key].byOffset, offset)
	b.moveFIFOOffset(key)
}

func (b *Broker) deadLetter(key groupQueue, offset int64) {
	if q := b.topics[key.topic].queue(key.queue); offset >= q.min && offset < q.max() {
		r := q.entries[offset-q.min].decode()
		r.Topic, r.QueueID, r.StoreTime = remoting.DeadLetterPrefix+key.group, 0, time.Now().UnixMilli()
		b.store(b.setTopic(r.Topic, 1, 1, permReadWrite).queue(0), &r, Undamaged)
	}
	b.acknowledge(key, offset)
}

// receiptFormat has the fields in the places that a real handle has them, which clients read.
const receiptFormat = "%d %d %d 0 %d %s %d %d"

// hide returns the message's new handle.
func (b *Broker) hide(key groupQueue, offset int64, span time.Duration) string {
	all, now := b.leases[key], time.Now()
	all.serials++
	l, retry := all.byOffset[offset], 0
	l.visible, l.serial = now.Add(span), all.serials
	if l.attempts > 1 && !b.policies[key.group].FIFO {
		retry = 1 // A real broker delivers a copy from the group's retry topic.
	}
	return fmt.Sprintf(receiptFormat, l.serial, now.UnixMilli(), span.Milliseconds(), retry, b.Name(), key.queue, offset)
}

type receipt struct {
	serial, offset int64
	visible        time.Time
	broker         string
	queue          int
}

func parseReceipt(handle string) (r receipt, err error) {
	var hidden, span, retry int64
	_, err = fmt.Sscanf(handle, receiptFormat, &r.serial, &hidden, &span, &retry, &r.broker, &r.queue, &r.offset)
	r.visible = time.UnixMilli(hidden + span)
	return r, err
}
