package pull

import (
	"context"
	"errors"

	"github.com/sluice/sluice/internal/connector/extent"
	"github.com/sluice/sluice/rocketmq"
)

var _ extent.Surveyor = (*topic[string])(nil)

func (t *topic[T]) Survey(ctx context.Context, query extent.Query) (found []extent.Extent, err error) {
	c, name := t.config, t.config.Topic
	if query.Shuffle != "" {
		name = shuffleTopic(c.Group, query.Shuffle)
	}
	client, err := rocketmq.NewClient(c.clientConfig(query.Log))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, client.Close()) }()
	queues, err := client.Queues(ctx, name)
	if err == nil && query.Complete {
		err = awaitIndexes(ctx, client, queues)
	}
	if err != nil {
		return nil, err
	}
	extents, errs := make([]extent.Extent, len(queues)), make([]error, len(queues))
	err = forEach(queues, func(i int, queue rocketmq.Queue) error {
		extents[i], errs[i] = surveyQueue(ctx, client, c.Group, queue, query)
		return errs[i]
	})
	for i, e := range extents {
		if errs[i] == nil {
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
	if place, asked := query.Places[e.ID]; asked {
		proof, err := client.Prove(ctx, queue, place.Offset, proofOf(place.Digest, place.Offset))
		if err != nil {
			return e, err
		}
		e.Digest = digestOf(proof, place.Offset)
	}
	// The range is asked for last, since a live queue's end moves on.
	held, err := client.Range(ctx, queue)
	e.Start, e.Stop = held.Min, held.Max
	return e, err
}
