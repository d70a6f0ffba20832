package pull

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/connector/extent"
	"github.com/sluice/sluice/internal/mq/devbroker"
	"github.com/sluice/sluice/rocketmq"
)

// retriesLinger is a broker's usual retention. Retries that the old group left have expired after it.
const retriesLinger = 72 * time.Hour

func (t *topic[T]) Audit(ctx context.Context, audit extent.Audit) error {
	c := t.config
	if c.StopAtEnd && audit.Until != 0 {
		// Name servers share nothing, and one that has just started lists only some of the brokers.
		addresses := strings.FieldsFunc(strings.Join(c.NameServers, ";"), func(r rune) bool { return r == ';' || r == ' ' })
		if err := forEach(addresses, func(_ int, address string) error { return c.auditQueues(ctx, address, audit) }); err != nil {
			return err
		}
	}
	if c.Start.fromGroup && !c.LeaveRetries && audit.Group != "" && time.Since(time.UnixMilli(audit.Planned)) < retriesLinger {
		return c.auditRetries(ctx, audit)
	}
	return nil
}

// auditQueues looks for queues that a name server lists and a bounded job lacks.
func (c Config) auditQueues(ctx context.Context, nameServer string, audit extent.Audit) (err error) {
	config := c.clientConfig(audit.Log)
	config.NameServers = []string{nameServer}
	client, err := rocketmq.NewClient(config)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, client.Close()) }()
	queues, err := client.Queues(ctx, c.Topic)
	if err != nil {
		audit.Log.Debug("cannot ask a name server for brokers that the job has missed", "error", err)
		return nil
	}
	// A queue that takes messages may be closed to readers. The only error here is that none takes any.
	writable, _ := client.WritableQueues(ctx, c.Topic)
	queues = slices.DeleteFunc(slices.Concat(queues, writable), func(q rocketmq.Queue) bool {
		return audit.Known(splitOf(q).ID) || devbroker.Is(q.Broker)
	})
	return forEach(queues, func(_ int, queue rocketmq.Queue) error {
		count, err := countInput(ctx, client, audit.Rule, queue)
		switch {
		case err != nil && audit.Strict:
			return fmt.Errorf("cannot tell whether the job has missed messages in a queue that it did not read: %w; run it again when that broker answers", err)
		case count > 0:
			return &extent.MissedError{Err: fmt.Errorf("%v holds %d messages of the job's input, but was not open to readers when the job's stop was fixed", queue, count)}
		}
		return nil
	})
}

func countInput(ctx context.Context, client *rocketmq.Client, rule extent.Rule, queue rocketmq.Queue) (int64, error) {
	if err := client.AwaitIndex(ctx, queue); err != nil {
		return 0, err
	}
	start, err := startBy(ctx, client, rule, queue)
	if err != nil {
		return 0, err
	}
	stop, err := client.OffsetAt(ctx, queue, time.UnixMilli(rule.Until))
	if err != nil {
		return 0, err
	}
	return stop - start, nil
}

// auditRetries finds those that the start could not see: they were on a broker that was down, were still
// waiting out their delay, or had been received and never answered.
func (c Config) auditRetries(ctx context.Context, audit extent.Audit) (err error) {
	client, err := rocketmq.NewClient(c.clientConfig(audit.Log))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, client.Close()) }()
	_, routeErr := client.Queues(ctx, c.Topic) // which tells the client whose retry topics to look for
	// The old consumers may still be running, and the job has itself read what was sent after its start.
	count, err := client.RetriesBornBefore(ctx, audit.Group, time.UnixMilli(audit.Planned))
	err = cmp.Or(routeErr, err)
	switch {
	case count > 0:
		return retriesError(audit.Group, count)
	case err != nil && audit.Strict:
		return uncheckedRetriesError(audit.Group, err)
	}
	return nil
}
