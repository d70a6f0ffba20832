package rocketmq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/mq/remoting"
	"github.com/sluice/sluice/internal/mq/stored"
)

const maxBatchBytes = 1 << 20

var batchBodies = sync.Pool{New: func() any { return new([]byte) }}

// sending is one call of Send or SendTo. Its methods take lists of indexes into messages.
type sending struct {
	*Producer
	messages   []Outgoing
	fixedQueue bool
	ids        string
	properties []byte
	ends       []int // of each message's properties, after a first 0
	shares     []*share
	receipts   []Receipt
}

// A share is the messages for one queue that have no receipt yet.
type share struct {
	queue   Queue
	indexes []int
	// unconfirmed is set while the first of them are stored and wait to be confirmed.
	unconfirmed *unconfirmedBatch
}

// run sends to all queues at once. It may be repeated.
func (s *sending) run(ctx context.Context) ([]Receipt, error) {
	faults := each(s.shares, func(sh *share) error { return s.sendAll(ctx, sh) })
	if i := slices.IndexFunc(s.shares, func(sh *share) bool { return sh.unconfirmed != nil }); i >= 0 {
		return slices.Clone(s.receipts), &UnconfirmedError{s, faults[i]}
	}
	return s.receipts, cmp.Or(faults...)
}

func (s *sending) id(i int) string {
	if id := s.messages[i].ID; id != "" {
		return id
	}
	return s.ids[i*idLength : (i+1)*idLength]
}

func (s *sending) propertiesOf(i int) []byte { return s.properties[s.ends[i]:s.ends[i+1]] }

func (s *sending) isDelayed(i int) bool { return !s.messages[i].DeliverAt.IsZero() }

// sendAll has one request in flight, because a broker may reorder two.
func (s *sending) sendAll(ctx context.Context, sh *share) error {
	for len(sh.indexes) > 0 {
		count := s.nextBatchSize(sh)
		if err := s.sendBatch(ctx, sh, sh.indexes[:count]); err != nil {
			return err
		}
		sh.indexes = sh.indexes[count:]
	}
	return nil
}

func (s *sending) nextBatchSize(sh *share) (count int) {
	if sh.unconfirmed != nil {
		return sh.unconfirmed.count
	}
	// A broker's limit is for the batch as stored, with a header of over 100 bytes for each message.
	limit := min(maxBatchBytes, s.config.MaxBodyBytes/2)
	// A proxy needs a batch's message group in its header, which a 5.3 broker copies into every message.
	route := s.client.routesOf(sh.queue.Topic).latest.Load()
	oneGroup := route == nil || route.viaProxy
	// A broker refuses a message with no key for a compacted topic only if it comes alone. In a batch it
	// is stored and never delivered. So such messages go alone until the topic has taken one.
	takesKeyless := route != nil && route.takesKeyless.Load()
	isAlone := func(i int) bool { return s.isDelayed(i) || !takesKeyless && !s.messages[i].hasKey() }
	first, bytes := sh.indexes[0], 0
	for _, i := range sh.indexes[:min(len(sh.indexes), s.config.BatchSize)] {
		bytes += smallestRecordBytes + len(s.messages[i].Body) + len(s.propertiesOf(i))
		if count > 0 && (bytes > limit || isAlone(i) || isAlone(first) || oneGroup && s.messages[i].Group != s.messages[first].Group) {
			break
		}
		count++
	}
	return count
}

func (s *sending) sendBatch(ctx context.Context, sh *share, batch []int) error {
	firstGrouped := slices.IndexFunc(batch, func(i int) bool { return s.messages[i].Group != "" })
	group := ""
	if firstGrouped >= 0 {
		group = s.messages[batch[firstGrouped]].Group
	}
	for q, attempt := sh.queue, 1; ; attempt++ {
		r, err := s.client.route(ctx, q.Topic, attempt > 1)
		if s.config.Permit != nil {
			if err := s.config.Permit(ctx); err != nil {
				return err
			}
		}
		switch {
		case err != nil:
		case sh.unconfirmed != nil:
			q = sh.unconfirmed.queue
			err = s.confirmBatch(ctx, sh, batch)
		default:
			if attempt > 1 && group == "" && !s.fixedQueue {
				q = elsewhere(q, r.writable)
			}
			sh.unconfirmed, err = s.attempt(ctx, r, q, batch, group)
		}
		if err == nil {
			return nil
		}
		if !isOutage(err) || attempt >= s.config.Attempts {
			return fmt.Errorf("sending to %v: %w", q, err)
		}
		if s.client.pause(ctx, attempt-1) != nil {
			return fmt.Errorf("sending to %v: %w", q, interrupted(ctx, err))
		}
	}
}

// confirmBatch asks whether the unconfirmed batch is safe by now. If the master may have lost it, it is left to be sent again.
func (s *sending) confirmBatch(ctx context.Context, sh *share, batch []int) error {
	u := sh.unconfirmed
	barrier, err := s.sendBarrier(ctx, u.key, u.queue)
	if err != nil {
		if ctx.Err() == nil {
			sh.unconfirmed = nil
		}
		return err
	}
	if !u.survives(barrier, s.client.connected(u.key)) {
		sh.unconfirmed = nil
		return errors.New("the master changed before it had confirmed the messages")
	}
	if barrier.Code != remoting.Success {
		return notConfirmed(barrier.Code)
	}
	sh.unconfirmed = nil
	return s.giveReceipts(u.queue, batch, u.reply)
}

func (s *sending) giveReceipts(q Queue, batch []int, reply *remoting.Command) error {
	first, err := reply.Fields.Int("queueOffset")
	if err != nil {
		return err
	}
	for n, i := range batch {
		s.receipts[i] = Receipt{Queue: q, Offset: first + int64(n), ID: s.id(i)}
	}
	return nil
}

// elsewhere returns a queue of the next broker, if there is one.
func elsewhere(failed Queue, writable []Queue) Queue {
	if len(writable) == 0 {
		return failed
	}
	first := max(slices.IndexFunc(writable, func(q Queue) bool { return q.Broker > failed.Broker }), 0)
	count := 1
	for first+count < len(writable) && writable[first+count].Broker == writable[first].Broker {
		count++
	}
	return writable[first+failed.ID%count]
}

// attempt returns an error together with a batch that the master has stored but not confirmed.
func (s *sending) attempt(ctx context.Context, r *route, q Queue, batch []int, group string) (*unconfirmedBatch, error) {
	// A broker takes messages even where its topic is read-only. That steers senders which can go
	// elsewhere, and one that has named its queue cannot.
	if !slices.Contains(r.writable, q) && (!s.fixedQueue || !slices.Contains(r.readable, q)) {
		return nil, errors.New("the route does not list the queue as writable: check the topic's perm and queues, and that the master is running")
	}
	key, err := r.link(q, sendTraffic)
	if err != nil {
		return nil, err
	}
	if _, known := s.withTimers.Load(key.address); s.isDelayed(batch[0]) && !known {
		const delayed = true
		if err := s.probe(ctx, r, q, delayed); err != nil {
			return nil, err
		}
	}
	request := &remoting.Command{Code: remoting.SendMessageV2, Body: s.messages[batch[0]].Body}
	properties := s.propertiesOf(batch[0])
	if len(batch) > 1 {
		body := batchBodies.Get().(*[]byte)
		defer batchBodies.Put(body)
		*body = (*body)[:0]
		for _, i := range batch {
			*body = stored.AppendEntry(*body, stored.Entry{Body: s.messages[i].Body, Properties: s.propertiesOf(i)})
		}
		request.Code, request.Body = remoting.SendBatchMessage, *body
		properties = stored.AppendProperty(nil, stored.PropertyWait, "true")
		// A proxy judges the type of a batch by these properties. A 4.x broker would copy them into every message.
		if r.viaProxy {
			properties = stored.AppendProperty(properties, stored.PropertyGroup, group)
		}
	}
	request.Fields = s.sendFields(q, s.client.qualify(q.Topic), 0, string(properties), len(batch))
	conn, err := s.client.connect(ctx, key)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", key.address, err)
	}
	reply, err := s.client.call(ctx, key, request, unconfirmedCodes...)
	if err != nil {
		return nil, err
	}
	if !s.messages[batch[0]].hasKey() {
		r.takesKeyless.Store(true)
	}
	if reply.Code != remoting.Success {
		return &unconfirmedBatch{queue: q, count: len(batch), reply: reply, key: key, conn: conn}, notConfirmed(reply.Code)
	}
	return nil, s.giveReceipts(q, batch, reply)
}

// sendFields takes the topic's full name. It names the broker twice, since a proxy before 5.3.3 routes a batch only by bname.
func (p *Producer) sendFields(q Queue, topic string, sysFlag int, properties string, messages int) remoting.Fields {
	return remoting.Pairs(
		"a", p.client.qualify(p.config.Group), "b", topic, "c", defaultTopic, "d", "4",
		"e", strconv.Itoa(q.ID), "f", strconv.Itoa(sysFlag), "g", formatInt(time.Now().UnixMilli()), "h", "0",
		"i", properties, "m", strconv.FormatBool(messages > 1), "n", q.Broker, "bname", q.Broker)
}
