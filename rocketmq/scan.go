package rocketmq

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/internal/remoting"
	"github.com/sluice/sluice/internal/stored"
)

// Scan shows visit a queue's messages from an offset to its present end, or until visit returns false,
// and returns the offset at which to go on. It passes over messages that have expired or are damaged.
//
// It reads in the name of a group, but neither joins it nor moves its offsets.
func (c *Client) Scan(ctx context.Context, group string, q Queue, from int64, visit func(*Message) bool) (next int64, err error) {
	if err := c.checkGroup(group); err != nil {
		return from, err
	}
	d := decoder{maxBodyBytes: maxSendBodyBytes, decompressor: stored.NewDecompressor(maxSendBodyBytes)}
	for end := int64(math.MaxInt64); from < end; {
		request := &remoting.Command{Code: remoting.PullMessage, Fields: appendPullFields(nil, c.qualify(group), everything, from, batchMessages, 0)}
		reply, err := c.ask(ctx, q, request, remoting.PullNotFound, remoting.PullRetryImmediately, remoting.PullOffsetMoved)
		if err != nil {
			return from, err
		}
		if c.noticeReset(c.qualify(group), q, reply); reply.Remark == statusReset {
			continue
		}
		p := pull{from: from}
		next, err := p.parse(reply)
		if err != nil {
			return from, fmt.Errorf("%v: %w", q, err)
		}
		if end = min(end, p.held.Max); reply.Code != remoting.Success {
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

// An indexCheck is the last time that a broker was asked how far its index is behind.
type indexCheck struct {
	turn    chan struct{} // held while asking, which costs a 5.x broker a tenth of a second
	started time.Time
}

// AwaitIndex waits until all that the queue's broker has stored so far can be read. That takes
// milliseconds, but under load it can be seconds. It does not wait through a proxy, or for an
// account that may not ask for the broker's runtime figures.
func (c *Client) AwaitIndex(ctx context.Context, q Queue) error {
	wanted := time.Now()
	entry, _ := c.indexChecks.LoadOrStore(q.Broker, &indexCheck{turn: make(chan struct{}, 1)})
	check := entry.(*indexCheck)
	select {
	case check.turn <- struct{}{}:
		defer func() { <-check.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if check.started.After(wanted) {
		return nil
	}
	started := time.Now()
	err := c.awaitIndex(ctx, q)
	if err == nil {
		check.started = started
	}
	return err
}

// firstSample is how long a broker that has just started may take to sample its statistics. Until
// then it answers a request for its runtime figures with an exception.
const firstSample = 5 * time.Second

func (c *Client) askRuntime(ctx context.Context, q Queue) (*remoting.Command, error) {
	for giveUp := time.Now().Add(firstSample); ; {
		reply, err := c.ask(ctx, q, newRequest(remoting.GetBrokerRuntime))
		if err == nil || !strings.Contains(err.Error(), "NoSuchElementException") || time.Now().After(giveUp) {
			return reply, err
		}
		if backoff.Sleep(ctx, 50*time.Millisecond) != nil {
			return nil, interrupted(ctx, err)
		}
	}
}

func (c *Client) awaitIndex(ctx context.Context, q Queue) error {
	for stored := int64(math.MaxInt64); ; {
		reply, err := c.askRuntime(ctx, q)
		if errors.Is(err, ErrDenied) || errors.Is(err, ErrUnsupported) {
			return nil
		}
		if err != nil {
			return err
		}
		info, _ := remoting.UnmarshalBody[struct{ Table map[string]string }](reply.Body)
		end, _ := strconv.ParseInt(info.Table["commitLogMaxOffset"], 10, 64)
		behind, _ := strconv.ParseInt(info.Table["dispatchBehindBytes"], 10, 64)
		if stored = min(stored, end); end-behind >= stored {
			return nil
		}
		if err := backoff.Sleep(ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
}
