package pull

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/sluice/sluice/internal/connector/extent"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/source"
)

var _ extent.Planner = (*topic[string])(nil)

func (t *topic[T]) Rule(now time.Time) extent.Rule {
	rule := extent.Rule{Group: t.config.startGroup(), Planned: now.UnixMilli()}
	if start := t.config.Start; start.latest {
		rule.Since = rule.Planned
	} else if !start.at.IsZero() {
		rule.Since = max(start.at.UnixMilli(), 0)
	}
	return rule
}

func (t *topic[T]) Place(ctx context.Context, rule extent.Rule, splits []source.Split, log *slog.Logger) (placed []source.Split, err error) {
	if rule.Group == "" && rule.Since == 0 {
		return splits, nil
	}
	client, err := rocketmq.NewClient(t.config.clientConfig(log))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, client.Close()) }()
	done := make([]*source.Split, len(splits))
	err = forEach(splits, func(i int, split source.Split) error {
		queue, err := t.config.queueOf(split)
		if err != nil {
			return err
		}
		if err := client.AwaitIndex(ctx, queue); err != nil {
			return err
		}
		if split.Start, err = startBy(ctx, client, rule, queue); err == nil {
			done[i] = &split
		}
		return err
	})
	for _, split := range done {
		if split != nil {
			placed = append(placed, *split)
		}
	}
	return placed, err
}

// startBy returns where a rule begins in a queue that the plan did not have.
func startBy(ctx context.Context, client *rocketmq.Client, rule extent.Rule, queue rocketmq.Queue) (int64, error) {
	if rule.Group != "" {
		offset, found, err := client.GroupOffset(ctx, rule.Group, queue)
		if err != nil {
			return 0, err
		}
		if found {
			// The group may have read on since the job took over.
			planned, err := client.OffsetAt(ctx, queue, time.UnixMilli(rule.Planned))
			return min(offset, planned), err
		}
	}
	return client.OffsetAt(ctx, queue, time.UnixMilli(min(rule.Since, rule.Planned)))
}
