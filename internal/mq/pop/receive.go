package pop

import (
	"context"
	"errors"
	"io"
	"strconv"
	"time"

	v2 "github.com/apache/rocketmq-clients/golang/v5/protocol/v2"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/internal/mq/proxywire"
)

// receiveFrom keeps one receive in flight, while there is room.
func (c *consumer) receiveFrom(ctx context.Context, b *broker) {
	defer c.job.Trouble(b.subject, nil)
	for failures, served := 0, !b.original; c.gate.await(ctx); {
		messages, err := c.receive(ctx, b)
		c.deliver(b.link, c.holdInRuns(b, messages))
		switch {
		case ctx.Err() != nil:
		case err == nil:
			c.job.Trouble(b.subject, nil)
			failures, served = 0, true
		case proxywire.IsFinal(err) && !served:
			c.fail(c.explain(err, b.topic)) // It is the settings that are wrong.
		default:
			c.job.Trouble(b.subject, c.explain(err, b.topic))
			_ = backoff.Wait(ctx, failures)
			failures++
		}
	}
}

// receive returns what arrived even after an error, since those messages are leased.
func (c *consumer) receive(ctx context.Context, b *broker) (messages []*v2.Message, err error) {
	s, err := b.link.session(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(c.caller.Signed(ctx), c.Poll+requestTimeout)
	defer cancel()
	request := &v2.ReceiveMessageRequest{
		Group: c.group, MessageQueue: b.queue, FilterExpression: expressionOf(b.topic.filter), BatchSize: int32(min(c.Batch, MaxBatch)),
		InvisibleDuration: durationpb.New(c.Invisible), LongPollingTimeout: durationpb.New(c.Poll),
	}
	if time.Now().UnixNano() < c.singlyUntil.Load() {
		request.BatchSize = 1
	}
	stream, err := s.ReceiveMessage(ctx, request)
	for found := false; err == nil; {
		var reply *v2.ReceiveMessageResponse
		reply, err = stream.Recv()
		switch code := reply.GetStatus().GetCode(); {
		case reply.GetMessage() != nil:
			messages = append(messages, reply.GetMessage())
		case reply.GetStatus() == nil, code == v2.Code_MESSAGE_NOT_FOUND:
		case code == v2.Code_OK:
			found = true
		case found:
			c.brokenBatch(proxywire.Outcome(reply, nil))
		default:
			err = proxywire.Outcome(reply, nil)
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return messages, err
}

// brokenBatch handles a message that the proxy cannot convert, such as one with an empty body. The rest
// of its batch is withheld too, and would share its fate until all were dead letters.
func (c *consumer) brokenBatch(err error) {
	span := 2*c.Invisible + MaxPoll
	if now := time.Now(); c.singlyUntil.Swap(now.Add(span).UnixNano()) < now.UnixNano() {
		c.job.Log().Warn("the proxy cannot deliver a message, which may have an empty body; receiving one at a time until it is a dead letter", "error", err)
	}
}

// holdInRuns sorts messages into runs that must keep their order. Unless the group is FIFO, each is one of its own.
func (c *consumer) holdInRuns(b *broker, messages []*v2.Message) (runs [][]*delivery) {
	fifo, places := c.policy.Load().fifo, map[string]int{}
	for _, m := range messages {
		d := c.hold(b, m)
		d.fifo = fifo
		if fifo {
			key := "group " + d.properties().GetMessageGroup()
			if d.properties().GetMessageGroup() == "" {
				key = "queue " + strconv.Itoa(int(d.properties().GetQueueId()))
			}
			if earlier, found := places[key]; found {
				runs[earlier] = append(runs[earlier], d)
				continue
			}
			places[key] = len(runs)
		}
		runs = append(runs, []*delivery{d})
	}
	return runs
}
