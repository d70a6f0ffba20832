package engine

import (
	"context"
	"time"
)

const discoverEvery = 5 * time.Second

// discover adds to the job record the splits that appear in unbounded sources, until the context ends.
func (j *job) discover(ctx context.Context) {
	ticker := time.NewTicker(discoverEvery)
	defer ticker.Stop()
	for {
		for _, stage := range j.graph.Sources {
			if stage.Info.Bounded {
				continue
			}
			// Readers and the lease report the same outages, so a failure just waits for the next round.
			if err := j.discoverIn(ctx, stage.Name); err != nil && ctx.Err() == nil {
				j.Log.Debug("cannot look for new queues", "stage", stage.Name, "error", err)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

func (j *job) discoverIn(ctx context.Context, stage string) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	record := j.catalog.current()
	splits, err := j.conns[stage].Discover(ctx, func(id string) bool { return record.hasSplit(stage, id) })
	if err != nil || len(splits) == 0 {
		return err
	}
	for _, split := range splits {
		j.Log.Info("found a new queue", "stage", stage, "queue", split.Label)
	}
	return j.catalog.extend(ctx, func(r *jobRecord) { r.addSplits(stage, splits) })
}
