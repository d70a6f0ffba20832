package pop

import (
	"context"
	"time"

	v2 "github.com/apache/rocketmq-clients/golang/v5/protocol/v2"

	"github.com/sluice/sluice/internal/mq/proxywire"
)

// Each call takes all the acknowledgements that are waiting, up to maxAcks.
const (
	ackCalls = 4
	maxAcks  = 64
)

// errRetired is final, as the refusal of a proxy would be.
var errRetired = &proxywire.Refusal{Code: v2.Code_NOT_FOUND, Message: "its broker has left the topic's route"}

type ack struct {
	topic  *subscription
	entry  *v2.AckMessageEntry
	result chan error
}

func (c *consumer) acknowledge(ctx context.Context, d *delivery) error {
	return c.conclude(ctx, d, "its acknowledgement", func(ctx context.Context) error {
		a := &ack{d.topic, &v2.AckMessageEntry{MessageId: d.properties().GetMessageId(), ReceiptHandle: d.handle}, make(chan error, 1)}
		select {
		case d.link.acks <- a:
		case <-d.link.life.Done():
			return errRetired
		case <-ctx.Done():
			return ctx.Err()
		}
		select {
		case err := <-a.result:
			if err == nil {
				c.gate.noteProgress(time.Now())
			}
			return err
		case <-d.link.life.Done():
			return errRetired
		case <-ctx.Done():
			return ctx.Err()
		}
	})
}

func (c *consumer) sendAcks(l *link) {
	for {
		var batch []*ack
		select {
		case a := <-l.acks:
			batch = append(batch, a)
		case <-l.life.Done():
			return
		}
		for more := true; more && len(batch) < maxAcks; {
			select {
			case a := <-l.acks:
				batch = append(batch, a)
			default:
				more = false
			}
		}
		byTopic := map[*subscription][]*ack{}
		for _, a := range batch {
			byTopic[a.topic] = append(byTopic[a.topic], a)
		}
		for _, acks := range byTopic {
			c.sendBatch(l, acks)
		}
	}
}

func (c *consumer) sendBatch(l *link, batch []*ack) {
	request := &v2.AckMessageRequest{Group: c.group, Topic: batch[0].topic.resource}
	for _, a := range batch {
		request.Entries = append(request.Entries, a.entry)
	}
	results := map[string]error{}
	whole := c.call(l.life, l, func(ctx context.Context, s *session) error {
		reply, err := s.AckMessage(ctx, request)
		for _, entry := range reply.GetEntries() {
			results[entry.GetReceiptHandle()] = proxywire.Outcome(entry, nil)
		}
		return proxywire.Outcome(reply, err)
	})
	for _, a := range batch {
		if err, own := results[a.entry.GetReceiptHandle()]; own {
			a.result <- err
		} else {
			a.result <- whole
		}
	}
}
