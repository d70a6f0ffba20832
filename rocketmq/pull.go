package rocketmq

import (
	"encoding/binary"
	"fmt"
	"strconv"
	"time"

	"github.com/sluice/sluice/internal/mq/remoting"
	"github.com/sluice/sluice/internal/mq/stored"
)

// Remarks of a pull's reply.
const (
	statusReset    = "OFFSET_RESET"
	statusRemoving = "MESSAGE_WAS_REMOVING"
)

// A pull is one request for messages, and then its reply.
type pull struct {
	fetcher *fetcher
	round   uint64    // the fetcher's, when it was sent
	asOf    time.Time // for which it can show the queue drained
	asked   int64
	// It covers the offsets from from up to to, and weighs bytes. The last two are guesses until it is done.
	from, to int64
	bytes    int

	done     bool
	received time.Time
	held     Range // by the queue
	records  []byte
	buffer   *remoting.Buffer
	// sparse says that it has fewer records than offsets. The other two are zero if it has none.
	sparse      bool
	firstStored int64
	last        Proof
}

// appendPullFields always includes the filter, so that no other member of the group can change it.
func appendPullFields(fields remoting.Fields, group string, f *filter, offset, count int64, hold time.Duration) remoting.Fields {
	flags := remoting.PullSubscription
	if hold > 0 {
		flags |= remoting.PullSuspend
	}
	return append(fields,
		remoting.Field{Name: "consumerGroup", Value: group},
		remoting.Field{Name: "queueOffset", Value: formatInt(offset)},
		remoting.Field{Name: "maxMsgNums", Value: formatInt(count)},
		remoting.Field{Name: "sysFlag", Value: strconv.Itoa(flags)},
		remoting.Field{Name: "commitOffset", Value: "0"},
		remoting.Field{Name: "suspendTimeoutMillis", Value: formatInt(hold.Milliseconds())},
		remoting.Field{Name: "subVersion", Value: "0"},
		remoting.Field{Name: "subscription", Value: f.expression},
		remoting.Field{Name: "expressionType", Value: f.kind},
	)
}

// Receive implements [remoting.Receiver].
func (p *pull) Receive(reply *remoting.Command, err error) {
	f := p.fetcher
	consumer := f.consumer
	if err == nil {
		// A broker tells of a reset only once, so even a stale reply counts.
		consumer.client.noticeReset(consumer.group, f.queue, reply)
	}
	consumer.mu.Lock()
	defer consumer.mu.Unlock()
	switch {
	case p.round != f.round:
		if err == nil {
			reply.Buffer.Release()
		}
	case err != nil:
		f.fail(fmt.Errorf("%s: %w", f.link.address, err))
	default:
		f.receive(p, reply)
	}
}

func rangeIn(reply *remoting.Command) (held Range, err error) {
	if held.Min, err = reply.Fields.Int("minOffset"); err != nil {
		return Range{}, err
	}
	held.Max, err = reply.Fields.Int("maxOffset")
	return held, err
}

// skim counts the records by their lengths, and reads only the first and the last.
func (p *pull) skim() {
	count, last := int64(0), p.records
	for rest := p.records; len(rest) >= smallestRecordBytes; count++ {
		size := int64(binary.BigEndian.Uint32(rest))
		if size < smallestRecordBytes || size > int64(len(rest)) {
			break
		}
		last, rest = rest, rest[size:]
	}
	p.sparse = count < p.to-p.from
	if record, _, _, err := stored.Next(p.records); err == nil {
		p.firstStored = record.StoreTime()
	}
	if record, _, _, err := stored.Next(last); err == nil && record.QueueOffset() < p.to {
		p.last = Proof{record.QueueOffset() + 1, record.StoreTime()}
	}
}

// parse returns where the reply says to go on, and fills in what the queue holds.
func (p *pull) parse(reply *remoting.Command) (next int64, err error) {
	if next, err = reply.Fields.Int("nextBeginOffset"); err != nil {
		return 0, err
	}
	if p.held, err = rangeIn(reply); err != nil {
		return 0, err
	}
	var sound bool
	switch reply.Code {
	case remoting.PullOffsetMoved:
		sound = true
	case remoting.PullNotFound:
		// A broker that cannot read its index offers to skip a file of it.
		sound = next == p.from && p.from >= p.held.Max
	default:
		// Messages that are being deleted are not skipped either: soon the offset is out of range.
		sound = next > p.from && reply.Remark != statusRemoving && (reply.Code != remoting.Success || len(reply.Body) > 0)
	}
	if !sound {
		return 0, fmt.Errorf("the broker cannot serve offset %d (code %d, %.100s)", p.from, reply.Code, reply.Remark)
	}
	return next, nil
}
