package engine

import (
	"context"
	"slices"
	"time"
)

const discoverEvery = 5 * time.Second

// discover adds to the job record the splits that appear in unbounded sources, until the context ends.
func (j *job) discover(ctx context.Context) {
	ticker := time.NewTicker(discoverEvery)
	defer ticker.Stop()
	for warned := map[int]bool{}; ; {
		for _, stage := range j.graph.Sources {
			if stage.Info.Bounded {
				continue
			}
			// Readers and the lease report the same outages, so a failure just waits for the next round.
			if err := j.discoverIn(ctx, stage.Name, warned); err != nil && ctx.Err() == nil {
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

func (j *job) discoverIn(ctx context.Context, stage string, warned map[int]bool) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	record := j.catalog.current()
	splits, err := j.conns[stage].Discover(ctx, func(id string) bool {
		i := slices.IndexFunc(record.Splits, func(s splitRecord) bool { return s.is(stage, id) })
		if i >= 0 && record.Splits[i].Retired && !warned[i] {
			warned[i] = true
			j.Log.Warn("a retired queue is back in the route, and this job does not read it; give a new broker a new name", "queue", record.Splits[i].Label)
		}
		return i >= 0
	})
	if err != nil || len(splits) == 0 {
		return err
	}
	for _, split := range splits {
		j.Log.Info("found a new queue", "stage", stage, "queue", split.Label)
	}
	return j.catalog.amend(ctx, func(r *jobRecord) { r.addSplits(stage, splits) })
}
