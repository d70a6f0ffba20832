package rocketmq

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/internal/mq/stored"
)

// maxSendBodyBytes leaves room for a header in the 16 MiB frame that a server accepts.
const maxSendBodyBytes = 15 << 20

// ProducerConfig describes a [Producer]. The zero value is valid.
type ProducerConfig struct {
	// Group is the producer group that brokers log. The default is "sluice".
	Group string
	// Attempts is how often a batch is tried in an outage. The default of 8 spans
	// about 4 s of pauses. A retry after a lost reply stores the batch again, with
	// the same ids; 1 rules that out, and then follows a failover only at the next RouteRefresh.
	Attempts int
	// MaxBodyBytes should equal the brokers' maxMessageSize. The default is theirs,
	// 4 MiB, and the most is 15 MiB.
	MaxBodyBytes int
	// BatchSize is the most messages in one request, which also stays under
	// 1 MiB. The default and the most is 1,024. Use 1 for a server that refuses batches.
	BatchSize int
	// Permit, if set, is called just before each request, and its error ends the send.
	Permit func(ctx context.Context) error
}

// A Producer sends messages. It holds none back and has no goroutine, so it needs no closing.
type Producer struct {
	client   *Client
	config   ProducerConfig
	idPrefix uint64
	nextID   atomic.Uint64
	turn     atomic.Uint64
	// withTimers holds the addresses of the brokers that are known to delay messages.
	withTimers sync.Map
	// withRuntime holds the names of the brokers that show this account their runtime figures.
	withRuntime sync.Map

	mu sync.Mutex
	// groupQueues holds each topic's writable queues as first seen, so that no message group moves when a broker does.
	groupQueues map[string][]Queue
}

// NewProducer checks the configuration, without any I/O.
func (c *Client) NewProducer(config ProducerConfig) (*Producer, error) {
	config.Group = cmp.Or(config.Group, "sluice")
	config.Attempts = cmp.Or(config.Attempts, 8)
	config.MaxBodyBytes = cmp.Or(config.MaxBodyBytes, 4<<20)
	config.BatchSize = cmp.Or(config.BatchSize, batchMessages)
	switch {
	case config.Attempts < 0:
		return nil, errorOf(ErrInvalid, "Attempts cannot be negative")
	case config.MaxBodyBytes < 0 || config.MaxBodyBytes > maxSendBodyBytes:
		return nil, errorOf(ErrInvalid, "MaxBodyBytes must be 1 to %d, not %d", maxSendBodyBytes, config.MaxBodyBytes)
	case config.BatchSize < 0 || config.BatchSize > batchMessages:
		return nil, errorOf(ErrInvalid, "BatchSize must be 1 to %d, not %d", batchMessages, config.BatchSize)
	}
	if err := c.checkGroup(config.Group); err != nil {
		return nil, err
	}
	p := &Producer{client: c, config: config, idPrefix: rand.Uint64(), groupQueues: map[string][]Queue{}}
	p.nextID.Store(rand.Uint64())
	p.turn.Store(uint64(rand.Uint32()))
	return p, nil
}

// Send stores the messages, and returns a receipt for each in the same order.
// It sends one batch at a time to each queue, and to all queues at once.
//
// Messages without a group take the writable queues in turn, and go elsewhere if
// a broker fails. A message group keeps its queue for the life of the producer.
//
// A message gets a receipt only once its broker has flushed and replicated it as it is configured to. If
// that takes longer than the attempts last, the error is an [UnconfirmedError].
//
// If a message is invalid, none is sent. After any other error, those with a zero
// receipt were not confirmed, although some of them may have been stored.
func (p *Producer) Send(ctx context.Context, messages ...Outgoing) ([]Receipt, error) {
	s, err := p.prepare(messages, "")
	if err != nil {
		return nil, err
	}
	shares := map[Queue][]int{}
	turn := p.turn.Add(uint64(len(messages))) - uint64(len(messages))
	var topic string
	var writable, forGroups []Queue
	for i := range messages {
		m := &messages[i]
		if m.Topic != topic {
			topic = m.Topic
			if writable, forGroups, err = p.queues(ctx, topic); err != nil {
				return make([]Receipt, len(messages)), err
			}
		}
		q := writable[(turn+uint64(i))%uint64(len(writable))]
		if m.Group != "" {
			q = forGroups[stored.QueueOfGroup(m.Group, len(forGroups))]
		}
		shares[q] = append(shares[q], i)
	}
	for _, q := range slices.SortedFunc(maps.Keys(shares), compareQueues) {
		s.shares = append(s.shares, &share{queue: q, indexes: shares[q]})
	}
	return s.run(ctx)
}

// SendTo is Send to one queue, in order. The messages need no Topic. As in
// Java, naming a queue reaches it even while it is read-only.
func (p *Producer) SendTo(ctx context.Context, q Queue, messages ...Outgoing) ([]Receipt, error) {
	if err := p.client.checkQueue(q); err != nil {
		return nil, err
	}
	s, err := p.prepare(messages, q.Topic)
	if err != nil {
		return nil, err
	}
	all := make([]int, len(messages))
	for i := range all {
		all[i] = i
	}
	s.shares = []*share{{queue: q, indexes: all}}
	return s.run(ctx)
}

// prepare checks the messages and encodes their properties. The topic is given if the queue is.
func (p *Producer) prepare(messages []Outgoing, topic string) (*sending, error) {
	s := &sending{
		Producer: p, messages: messages, fixedQueue: topic != "",
		properties: make([]byte, 0, 72*len(messages)), ends: make([]int, len(messages)+1),
		receipts: make([]Receipt, len(messages)),
	}
	for i := range messages {
		m := &messages[i]
		if m.ID == "" && s.ids == "" {
			s.ids = p.newIDs(len(messages))
		}
		err := m.check(p.config.MaxBodyBytes)
		switch {
		case err != nil:
		case s.fixedQueue && m.Topic != "" && m.Topic != topic:
			err = errorOf(ErrInvalid, "its topic is %s, and the queue's is %s", m.Topic, topic)
		case !s.fixedQueue && (i == 0 || m.Topic != messages[i-1].Topic):
			err = p.client.checkTopic(m.Topic)
		}
		s.properties = m.appendProperties(s.properties, s.id(i))
		s.ends[i+1] = len(s.properties)
		if err != nil {
			return nil, fmt.Errorf("message %d of %d: %w", i+1, len(messages), err)
		}
	}
	return s, nil
}

const idLength = 32

// newIDs returns count ids back to back, in the upper-case hex that RocketMQ's tools expect.
func (p *Producer) newIDs(count int) string {
	raw := make([]byte, 0, count*idLength/2)
	first := p.nextID.Add(uint64(count)) - uint64(count)
	for i := range uint64(count) {
		raw = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(raw, p.idPrefix), first+i)
	}
	return fmt.Sprintf("%X", raw)
}

func (p *Producer) queues(ctx context.Context, topic string) (writable, forGroups []Queue, err error) {
	r, err := p.client.route(ctx, topic, cached)
	if err == nil && len(r.writable) == 0 {
		r, err = p.client.route(ctx, topic, refreshed)
	}
	if err != nil {
		return nil, nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.groupQueues[topic] == nil {
		p.groupQueues[topic] = r.writable
	}
	forGroups = p.groupQueues[topic]
	switch {
	case len(r.writable) > 0:
		return r.writable, forGroups, nil
	case len(forGroups) > 0: // They may be back within the attempts.
		return forGroups, forGroups, nil
	}
	return nil, nil, noWritableQueue(topic)
}
