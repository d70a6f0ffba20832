package rocketmq

import (
	"context"
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/internal/remoting"
)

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
	flushesFirst, err := c.flushesEachSend(ctx, q)
	if err != nil {
		return err
	}
	for stored := int64(math.MaxInt64); ; {
		reply, err := c.askRuntime(ctx, q)
		if errors.Is(err, ErrDenied) || errors.Is(err, ErrUnsupported) {
			return nil
		}
		if err != nil {
			return err
		}
		info, _ := remoting.UnmarshalBody[struct{ Table map[string]string }](reply.Body)
		end, behind := indexLag(info.Table, flushesFirst)
		if stored = min(stored, end); end-behind >= stored {
			return nil
		}
		if err := backoff.Sleep(ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
}

// indexLag gives the end of a broker's log, and no fewer bytes than it has yet to index.
func indexLag(runtime map[string]string, flushesFirst bool) (end, behind int64) {
	end, _ = strconv.ParseInt(runtime["commitLogMaxOffset"], 10, 64)
	behind, _ = strconv.ParseInt(runtime["dispatchBehindBytes"], 10, 64)
	if flushesFirst {
		// Such a broker indexes only what it has flushed, and counts the rest apart, rounded as in 1.0 KiB.
		unflushed, _ := humanize.ParseBytes(runtime["remainHowManyDataToFlush"])
		behind += int64(unflushed + unflushed/10)
	}
	return end, behind
}

// flushesEachSend is false for a broker that keeps its settings to itself.
func (c *Client) flushesEachSend(ctx context.Context, q Queue) (bool, error) {
	reply, err := c.ask(ctx, q, newRequest(remoting.GetBrokerConfig))
	if errors.Is(err, ErrDenied) || errors.Is(err, ErrUnsupported) {
		return false, nil
	}
	return err == nil && brokerVisit{reply: reply}.setting("flushDiskType") == "SYNC_FLUSH", err
}
