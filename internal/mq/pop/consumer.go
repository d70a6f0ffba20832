package pop

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	v2 "github.com/apache/rocketmq-clients/golang/v5/protocol/v2"
	"golang.org/x/time/rate"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/connector/acked"
	"github.com/sluice/sluice/internal/mq/clientid"
	"github.com/sluice/sluice/internal/mq/proxywire"
	"github.com/sluice/sluice/internal/observe"
	"github.com/sluice/sluice/rocketmq"
)

const (
	// partingTimeout bounds each of the calls that only tidy up at a stop.
	partingTimeout = time.Second
	routeInterval  = 30 * time.Second
	guardInterval  = 500 * time.Millisecond
)

// A consumer is one run of a source.
type consumer struct {
	Config
	job     acked.Reporter
	process func(body []byte, metadata codec.Metadata) (acked.Output, error)

	caller       proxywire.Caller
	endpoint     []string
	topic, group *v2.Resource
	filter       *v2.FilterExpression
	policy       atomic.Pointer[policy]

	// The three contexts end in this order at a stop: no new work, no work, no calls.
	receiving, working, connected context.Context
	fail                          context.CancelCauseFunc
	receivers, handlers, linked   sync.WaitGroup

	home *link // to the endpoint
	// One goroutine at a time follows the route, and only it uses these two.
	links   map[string]*link
	brokers map[string]*broker

	gate    *gate
	slots   chan struct{}
	limiter *rate.Limiter
	// singlyUntil is when, in Unix nanoseconds, receives go back to full batches.
	singlyUntil atomic.Int64
}

func newConsumer(config Config, job acked.Reporter, process func([]byte, codec.Metadata) (acked.Output, error)) *consumer {
	c := &consumer{
		Config: config, job: job, process: process,
		caller: proxywire.Caller{ID: clientid.New(clientid.Pop), Credentials: config.Credentials, TLS: config.TLS},
		topic:  &v2.Resource{Name: config.Topic}, group: &v2.Resource{Name: config.Group}, filter: expressionOf(config.Filter),
		links: map[string]*link{}, brokers: map[string]*broker{},
		gate: newGate(config), slots: make(chan struct{}, config.Concurrency), limiter: rate.NewLimiter(rate.Limit(config.Rate), 1),
	}
	c.endpoint, _ = config.addresses() // Describe has checked them.
	return c
}

func (c *consumer) run(ctx context.Context) error {
	start, err := c.start(ctx)
	defer start.closeGuard()
	if err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return err
	}
	var stopWorking, disconnect context.CancelFunc
	c.receiving, c.fail = context.WithCancelCause(ctx)
	c.working, stopWorking = acked.Linger(c.receiving)
	c.connected, disconnect = context.WithCancel(context.WithoutCancel(ctx))
	defer func() {
		c.fail(nil)
		c.receivers.Wait()
		c.handlers.Wait()
		stopWorking()
		disconnect()
		c.linked.Wait()
	}()
	c.home = c.linkTo(c.endpoint, start.session)
	c.follow(start.route)
	c.job.Started()
	c.receivers.Go(c.followRoutes)
	c.watch(start.guard)
	if cause := context.Cause(c.receiving); !errors.Is(cause, context.Cause(ctx)) {
		return cause
	}
	return nil
}

// watch shows an intruder, until receiving ends.
func (c *consumer) watch(guard *rocketmq.Guard) {
	ticker := time.NewTicker(guardInterval)
	defer ticker.Stop()
	for {
		select {
		case <-c.receiving.Done():
			return
		case <-ticker.C:
		}
		if guard == nil {
			continue
		}
		if err := guard.Err(); err != nil && c.Guard == rocketmq.GuardStop {
			c.fail(err)
		} else {
			c.job.Trouble("the guard's check", observe.Violation(err))
		}
	}
}
