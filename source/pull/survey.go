package pull

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/extent"
	"github.com/sluice/sluice/rocketmq"
)

var _ extent.Surveyor = (*topic[string])(nil)

func (t *topic[T]) Survey(ctx context.Context, query extent.Query) (found []extent.Extent, err error) {
	c, name := t.config, t.config.Topic
	if query.Shuffle != "" {
		name = shuffleTopic(c.Group, query.Shuffle)
	}
	client, err := rocketmq.NewClient(rocketmq.Config{NameServers: c.NameServers, Namespace: c.Namespace, Credentials: c.Credentials, TLS: c.TLS, Logger: query.Log})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, client.Close()) }()
	queues, err := client.Queues(ctx, name)
	extents, faults := make([]extent.Extent, len(queues)), make([]error, len(queues))
	var asking errgroup.Group
	asking.SetLimit(lookups)
	for i, queue := range queues {
		asking.Go(func() error {
			extents[i], faults[i] = surveyQueue(ctx, client, c.Group, queue, query)
			if faults[i] != nil {
				return fmt.Errorf("%v: %w", queue, faults[i])
			}
			return nil
		})
	}
	err = cmp.Or(err, asking.Wait())
	for i, e := range extents {
		if faults[i] == nil {
			found = append(found, e)
		}
	}
	return found, err
}

func surveyQueue(ctx context.Context, client *rocketmq.Client, group string, queue rocketmq.Queue, query extent.Query) (e extent.Extent, err error) {
	e = extent.Extent{Split: splitOf(queue), Shown: -1}
	if !query.At.IsZero() {
		if e.At, err = client.OffsetAt(ctx, queue, query.At); err != nil {
			return e, err
		}
	}
	shown, found, err := client.GroupOffset(ctx, group, queue)
	if err != nil {
		return e, err
	} else if found {
		e.Shown = shown
	}
	// The range is asked for last, since a live queue's end moves on.
	held, err := client.Range(ctx, queue)
	e.Start, e.Stop = held.Min, held.Max
	return e, err
}
