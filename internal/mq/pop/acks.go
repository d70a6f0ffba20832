package pop

import (
	"context"

	v2 "github.com/apache/rocketmq-clients/golang/v5/protocol/v2"

	"github.com/sluice/sluice/internal/mq/proxywire"
)

// Each call takes all the acknowledgements that are waiting, up to maxAcks.
const (
	ackCalls = 4
	maxAcks  = 64
)

type ack struct {
	entry  *v2.AckMessageEntry
	result chan error
}

func (c *consumer) acknowledge(d *delivery) error {
	return c.conclude(d, "its acknowledgement", func(ctx context.Context) error {
		a := &ack{&v2.AckMessageEntry{MessageId: d.properties().GetMessageId(), ReceiptHandle: d.handle}, make(chan error, 1)}
		select {
		case d.link.acks <- a:
		case <-ctx.Done():
			return ctx.Err()
		}
		select {
		case err := <-a.result:
			return err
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
		c.sendBatch(l, batch)
	}
}

func (c *consumer) sendBatch(l *link, batch []*ack) {
	request := &v2.AckMessageRequest{Group: c.group, Topic: c.topic}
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
