package pop

import (
	"context"
	"errors"
	"fmt"
	"slices"

	v2 "github.com/apache/rocketmq-clients/golang/v5/protocol/v2"

	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/internal/mq/proxywire"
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
	// A topic of mixed types takes FIFO messages among others, and its group may well be unordered.
	ordered := !c.Unordered && slices.Equal(b.route[0].GetAcceptMessageTypes(), []v2.MessageType{v2.MessageType_FIFO})
	var creation error
	if len(c.NameServers) > 0 {
		b.client, err = rocketmq.NewClient(rocketmq.Config{NameServers: c.NameServers, Credentials: c.Credentials, TLS: c.TLS, Logger: c.job.Log()})
		if err == nil && ordered {
			// This comes first, since the guard's questions can make a broker create the group without order.
			creation = b.client.CreateFIFOGroup(ctx, c.Group)
		}
		if err == nil && c.Guard != rocketmq.GuardOff {
			b.guard, err = c.startGuard(ctx, b.client)
		}
		if err != nil {
			return b, err
		}
		if !ordered {
			creation = b.client.CreateGroup(ctx, c.Group)
		}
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
	if err == nil && ordered && !c.policy.Load().fifo {
		_ = c.leave(b.session) // The proxy forgets a silent member by itself.
		b.session.close()
		return b, fmt.Errorf("topic %s is FIFO but group %s is not, so its messages would be handled out of order; "+
			"run `mqadmin updateSubGroup -n NAME_SERVER -c CLUSTER -o true -g %[2]s`, which a proxy can take half a minute to see, "+
			"or set unordered: true (in Go, Unordered)", c.Topic, c.Group)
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
