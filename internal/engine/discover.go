package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/connector/extent"
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/source"
)

const discoverEvery = 5 * time.Second

// discover adds to the job record the splits that appear in unbounded sources, until the context ends.
func (j *job) discover(ctx context.Context) {
	ticker := time.NewTicker(discoverEvery)
	defer ticker.Stop()
	unread := j.monitor.trouble("finding new queues")
	defer unread.forget()
	for warned := map[int]bool{}; ; {
		var faults []error
		for _, stage := range j.graph.Sources {
			if stage.Info.Bounded {
				continue
			}
			// Readers and the lease report most outages, but none knows of a queue that has yet to be added.
			if err := j.discoverIn(ctx, stage, warned); errors.Is(err, extent.ErrUnread) {
				faults = append(faults, inStage(stage.Name, err))
			} else if err != nil && ctx.Err() == nil {
				j.Log.Debug("cannot look for new queues", "stage", stage.Name, "error", err)
			}
		}
		if len(faults) == 0 {
			unread.clear()
		} else if ctx.Err() == nil {
			unread.set(errors.Join(faults...))
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

func (j *job) discoverIn(ctx context.Context, from *flow.Source, warned map[int]bool) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	record, stage := j.catalog.current(), from.Name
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
	splits, unplaced := j.place(ctx, record, from, splits)
	for _, split := range splits {
		j.Log.Info("found a new queue", "stage", stage, "queue", split.Label, "start", split.Start)
	}
	return errors.Join(unplaced, j.catalog.amend(ctx, func(r *jobRecord) { r.addSplits(stage, splits) }))
}

// place starts splits that were found after the plan by the source's rule. It returns those that it could, even with an error.
func (j *job) place(ctx context.Context, record *jobRecord, stage *flow.Source, splits []source.Split) ([]source.Split, error) {
	planner, able := stage.Connector.(extent.Planner)
	if !able || len(splits) == 0 {
		return splits, nil
	}
	placed, err := planner.Place(ctx, record.source(stage.Name).Rule, splits, j.Log)
	if err != nil {
		err = fmt.Errorf("%w: %w", extent.ErrUnread, err)
	}
	return placed, err
}
