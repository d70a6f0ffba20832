package rocketmq

import (
	"context"
	"fmt"

	"github.com/sluice/sluice/internal/mq/remoting"
	"github.com/sluice/sluice/internal/mq/stored"
)

// Scan shows visit a queue's messages from an offset to its present end, or until visit returns false,
// and returns the offset at which to go on. An offset past the end counts as the end. It passes over
// messages that have expired or are damaged.
//
// It reads in the name of a group, but neither joins it nor moves its offsets.
func (c *Client) Scan(ctx context.Context, group string, q Queue, from int64, visit func(*Message) bool) (next int64, err error) {
	if err := c.checkGroup(group); err != nil {
		return from, err
	}
	d := decoder{maxBodyBytes: maxSendBodyBytes, decompressor: stored.NewDecompressor(maxSendBodyBytes)}
	// A pull that tiered storage serves gives the end of what has been uploaded, and not that of the queue.
	end, _, err := c.askOffset(ctx, q, newRequest(remoting.GetMaxOffset))
	if err != nil {
		return from, err
	}
	from = min(from, end)
	// It pulls even if there is nothing to read, so that a missing group or right always shows.
	for pulled := false; !pulled || from < end; pulled = true {
		request := &remoting.Command{Code: remoting.PullMessage, Fields: appendPullFields(nil, c.qualify(group), everything, from, batchMessages, 0)}
		reply, err := c.askOver(ctx, scanTraffic, q, request, remoting.PullNotFound, remoting.PullRetryImmediately, remoting.PullOffsetMoved)
		if err != nil {
			return from, err
		}
		c.noticeReset(c.qualify(group), q, reply)
		if reply.Remark == statusReset {
			continue
		}
		p := pull{from: from}
		next, err := p.parse(reply)
		if err != nil {
			return from, fmt.Errorf("%v: %w", q, err)
		}
		if reply.Code != remoting.Success {
			if from >= p.held.Min && from < end && next <= from {
				return from, fmt.Errorf("%v: the broker cannot serve offset %d (%.100s)", q, from, reply.Remark)
			}
			from = max(from, next)
			continue
		}
		batch := &Batch{Next: from, memory: new(batchMemory)}
		if _, err := d.decode(batch, []chunk{{records: reply.Body, next: next}}, everything); err != nil {
			batch.Next++
		}
		for i := range batch.Messages {
			if m := &batch.Messages[i]; !visit(m) {
				return m.Offset + 1, nil
			}
		}
		from = batch.Next
	}
	return from, nil
}
