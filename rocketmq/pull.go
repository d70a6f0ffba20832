package rocketmq

import (
	"fmt"
	"strconv"
	"time"

	"github.com/sluice/sluice/internal/remoting"
)

// Remarks of a pull's reply.
const (
	statusReset    = "OFFSET_RESET"
	statusRemoving = "MESSAGE_WAS_REMOVING"
)

// A pull is one request for messages, and then its reply.
type pull struct {
	fetcher *fetcher
	round   uint64 // the fetcher's, when it was sent
	sent    time.Time
	asked   int64
	// It covers the offsets from from up to to, and weighs bytes. The last two are guesses until it is done.
	from, to int64
	bytes    int

	done    bool
	held    Range // by the queue
	records []byte
	buffer  *remoting.Buffer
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

// parse returns where the reply says to go on, and fills in what the queue holds.
func (p *pull) parse(reply *remoting.Command) (next int64, err error) {
	if next, err = reply.Fields.Int("nextBeginOffset"); err != nil {
		return 0, err
	}
	if p.held.Min, err = reply.Fields.Int("minOffset"); err != nil {
		return 0, err
	}
	if p.held.Max, err = reply.Fields.Int("maxOffset"); err != nil {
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
