package rocketmq

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/remoting"
	"github.com/sluice/sluice/internal/stored"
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
	receipts   []Receipt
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
func (s *sending) sendAll(ctx context.Context, q Queue, share []int) (err error) {
	// A broker's limit is for the batch as stored, with a header of over 100 bytes for each message.
	limit := min(maxBatchBytes, s.config.MaxBodyBytes/2)
	// A proxy needs a batch's message group in its header, which a 5.3 broker copies into every message.
	route := s.client.routesOf(q.Topic).latest.Load()
	oneGroup := route == nil || route.viaProxy
	for len(share) > 0 && err == nil {
		count, bytes := 0, 0
		for _, i := range share[:min(len(share), s.config.BatchSize)] {
			if oneGroup && s.messages[i].Group != s.messages[share[0]].Group {
				break
			}
			if count > 0 && (s.isDelayed(i) || s.isDelayed(share[0])) {
				break
			}
			if bytes += smallestRecordBytes + len(s.messages[i].Body) + len(s.propertiesOf(i)); bytes > limit && count > 0 {
				break
			}
			count++
		}
		err = s.sendBatch(ctx, q, share[:count])
		share = share[count:]
	}
	return err
}

func (s *sending) sendBatch(ctx context.Context, q Queue, batch []int) error {
	firstGrouped := slices.IndexFunc(batch, func(i int) bool { return s.messages[i].Group != "" })
	group := ""
	if firstGrouped >= 0 {
		group = s.messages[batch[firstGrouped]].Group
	}
	for attempt := 1; ; attempt++ {
		r, err := s.client.route(ctx, q.Topic, attempt > 1)
		if s.config.Permit != nil {
			if err := s.config.Permit(ctx); err != nil {
				return err
			}
		}
		if err == nil {
			if attempt > 1 && group == "" && !s.fixedQueue {
				q = elsewhere(q, r.writable)
			}
			if err = s.attempt(ctx, r, q, batch, group); err == nil {
				return nil
			}
		}
		if !isOutage(err) || attempt >= s.config.Attempts {
			return fmt.Errorf("sending to %v: %w", q, err)
		}
		if s.client.pause(ctx, attempt-1) != nil {
			return fmt.Errorf("sending to %v: %w", q, interrupted(ctx, err))
		}
	}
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

func (s *sending) attempt(ctx context.Context, r *route, q Queue, batch []int, group string) error {
	// A broker takes messages even where its topic is read-only. That steers senders which can go
	// elsewhere, and one that has named its queue cannot.
	if !slices.Contains(r.writable, q) && (!s.fixedQueue || !slices.Contains(r.readable, q)) {
		return errors.New("the route does not list the queue as writable: check the topic's perm and queues, and that the master is running")
	}
	key, err := r.link(q, sendTraffic)
	if err != nil {
		return err
	}
	if _, known := s.withTimers.Load(key.address); s.isDelayed(batch[0]) && !known {
		if err := s.probe(ctx, r, q, true); err != nil {
			return err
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
	request.Fields = s.sendFields(q, properties, len(batch) > 1)
	reply, err := s.client.call(ctx, key, request, remoting.FlushDiskTimeout, remoting.SlaveNotAvailable, remoting.FlushSlaveTimeout)
	if err != nil {
		return err
	}
	if reply.Code != remoting.Success {
		s.client.config.Logger.Warn("the master stored messages, but did not flush or replicate them in time", "queue", q.String(), "code", reply.Code)
	}
	first, err := reply.Fields.Int("queueOffset")
	if err != nil {
		return err
	}
	for n, i := range batch {
		s.receipts[i] = Receipt{Queue: q, Offset: first + int64(n), ID: s.id(i)}
	}
	return nil
}

// sendFields names the broker twice, since a proxy before 5.3.3 routes a batch only by bname.
func (p *Producer) sendFields(q Queue, properties []byte, batch bool) remoting.Fields {
	return remoting.Pairs(
		"a", p.client.qualify(p.config.Group), "b", p.client.qualify(q.Topic), "c", defaultTopic, "d", "4",
		"e", strconv.Itoa(q.ID), "f", "0", "g", formatInt(time.Now().UnixMilli()), "h", "0",
		"i", string(properties), "m", strconv.FormatBool(batch), "n", q.Broker, "bname", q.Broker)
}
