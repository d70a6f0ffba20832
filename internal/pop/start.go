package pop

import (
	"context"
	"errors"
	"fmt"
	"slices"

	v2 "github.com/apache/rocketmq-clients/golang/v5/protocol/v2"

	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/internal/proxywire"
	"github.com/sluice/sluice/rocketmq"
)

// A beginning is what a consumer has once it has joined its group.
type beginning struct {
	route   []*v2.MessageQueue
	session *session
	client  *rocketmq.Client // nil without name servers
	guard   *rocketmq.Guard  // nil if it is off or cannot see
}

func (b beginning) closeGuard() {
	// Neither fails.
	if b.guard != nil {
		_ = b.guard.Close()
	}
	if b.client != nil {
		_ = b.client.Close()
	}
}

// start joins the group only after the guard has agreed. Call closeGuard even after an error.
func (c *consumer) start(ctx context.Context) (b beginning, err error) {
	var address string
	if b.route, address, err = c.findProxy(ctx); err != nil {
		return b, err
	}
	var creation error
	if len(c.NameServers) > 0 {
		b.client, err = rocketmq.NewClient(rocketmq.Config{NameServers: c.NameServers, Credentials: c.Credentials, TLS: c.TLS, Logger: c.job.Log()})
		if err == nil && c.Guard != rocketmq.GuardOff {
			b.guard, err = c.startGuard(ctx, b.client)
		}
		if err != nil {
			return b, err
		}
		creation = b.client.CreateGroup(ctx, c.Group)
	} else if c.Guard != rocketmq.GuardOff {
		c.job.Log().Warn("the guard cannot check whether a pull consumer uses the group", "group", c.Group, "reason", "the source has no name servers")
	}
	err = backoff.Briefly(ctx, proxywire.IsFinal, func(ctx context.Context) (err error) {
		b.session, err = c.openSession(ctx, address)
		return err
	})
	if errors.Is(err, rocketmq.ErrGroupNotFound) && creation != nil {
		return b, fmt.Errorf("%w; %w", err, creation)
	}
	if err == nil && !c.policy.Load().fifo && slices.Contains(b.route[0].GetAcceptMessageTypes(), v2.MessageType_FIFO) {
		c.job.Log().Warn("the topic is FIFO but the group is not, so no order is kept; to keep it, run: mqadmin updateSubGroup -n NAME_SERVER -c CLUSTER -o true -g " + c.Group)
	}
	return b, err
}

// findProxy tries the endpoint's addresses in turn.
func (c *consumer) findProxy(ctx context.Context) (route []*v2.MessageQueue, address string, err error) {
	tries := 0
	err = backoff.Briefly(ctx, proxywire.IsFinal, func(ctx context.Context) error {
		address = c.endpoint[tries%len(c.endpoint)]
		tries++
		conn, err := c.dial(address)
		if err != nil {
			return err
		}
		defer func() { _ = conn.Close() }()
		ctx, cancel := c.request(ctx)
		defer cancel()
		route, err = c.queryRoute(ctx, v2.NewMessagingServiceClient(conn))
		return err
	})
	if _, answered := errors.AsType[*proxywire.Refusal](err); err != nil && !answered {
		err = fmt.Errorf("no proxy answers at %s (%w): check that this is its gRPC port, and the TLS settings; %s", c.Endpoint, err, withoutProxy)
	}
	return route, address, c.explain(err)
}

func (c *consumer) startGuard(ctx context.Context, client *rocketmq.Client) (guard *rocketmq.Guard, err error) {
	isMix := func(err error) bool {
		_, mixed := errors.AsType[*rocketmq.MixError](err)
		return mixed
	}
	final := func(err error) bool {
		return isMix(err) || errors.Is(err, rocketmq.ErrInvalid) || errors.Is(err, rocketmq.ErrTopicNotFound) || errors.Is(err, rocketmq.ErrDenied)
	}
	err = backoff.Briefly(ctx, final, func(ctx context.Context) (err error) {
		guard, err = client.GuardPop(ctx, c.Topic, c.Group)
		return err
	})
	if err != nil && !isMix(err) {
		err = fmt.Errorf("the guard cannot start: %w; to run without it, leave out the name servers", err)
	}
	return guard, err
}
