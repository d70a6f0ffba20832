package rocketmq

import (
	"context"
	"errors"
	"time"

	"github.com/sluice/sluice/internal/mq/remoting"
)

// A storage is how a broker keeps a topic, where that changes what a pull means.
type storage struct {
	// compacted queues have gaps, and outlive the log. The broker applies no filter to them.
	compacted bool
	// unbatched says that no record holds a whole batch, as it may in a BatchCQ topic.
	unbatched bool
	// learnt is zero if the broker could not tell yet.
	learnt time.Time
}

// storageOf remembers an answer only as long as a route, since a topic can be made anew in another way.
func (c *Client) storageOf(ctx context.Context, q Queue) (storage, error) {
	key := Queue{Topic: q.Topic, Broker: q.Broker}
	if known, found := c.storages.Load(key); found && time.Since(known.(storage).learnt) < c.config.RouteRefresh {
		return known.(storage), nil
	}
	s, err := c.askStorage(ctx, q)
	if err == nil {
		c.storages.Store(key, s)
	}
	return s, err
}

func (c *Client) askStorage(ctx context.Context, q Queue) (storage, error) {
	reply, err := c.ask(ctx, q, newRequest(remoting.GetTopicConfig), remoting.NotSupported)
	switch {
	case errors.Is(err, ErrDenied):
	case err != nil:
		return storage{}, err
	case reply.Code == remoting.Success:
		config, err := remoting.UnmarshalBody[struct{ Attributes map[string]string }](reply.Body)
		return storage{config.Attributes["cleanup.policy"] == "COMPACTION", config.Attributes["queue.type"] != "BatchCQ", time.Now()}, err
	case reply.Version < version500:
		return storage{unbatched: true, learnt: time.Now()}, nil
	}
	return c.probeStorage(ctx, q)
}

// probeStorage needs no topic settings, which a proxy does not show. Only a compacted queue answers a
// pull from before its beginning with a message.
func (c *Client) probeStorage(ctx context.Context, q Queue) (storage, error) {
	reply, err := c.peekAny(ctx, q, -1)
	if err != nil {
		return storage{}, err
	}
	if end, _ := reply.Fields.Int("maxOffset"); end == 0 {
		return storage{}, nil
	}
	return storage{compacted: reply.Code == remoting.Success, learnt: time.Now()}, nil
}
