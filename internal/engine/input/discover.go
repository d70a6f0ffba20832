package input

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/internal/connector/extent"
	"github.com/sluice/sluice/internal/engine/format"
	"github.com/sluice/sluice/internal/engine/job"
	"github.com/sluice/sluice/internal/engine/store"
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/observe"
	"github.com/sluice/sluice/source"
)

const discoverEvery = 5 * time.Second

// Discover adds to the job record the splits that appear in unbounded sources, until the context ends.
func (s *Sources) Discover(ctx context.Context, in *store.Store, monitor *observe.Monitor) {
	ticks, warned := time.Tick(discoverEvery), map[int]bool{}
	unread := monitor.Track("finding new queues")
	defer unread.Leave()
	for {
		var errs []error
		for _, stage := range s.spec.Graph.Sources {
			if stage.Info.Bounded {
				continue
			}
			// Readers and the lease report most outages, but none knows of a queue that has yet to be added.
			if err := s.discoverIn(ctx, in, stage, warned); errors.Is(err, extent.ErrUnread) {
				errs = append(errs, flow.InStage(stage.Name, err))
			} else if err != nil && ctx.Err() == nil {
				s.spec.Log.Debug("cannot look for new queues", "stage", stage.Name, "error", err)
			}
		}
		if len(errs) == 0 {
			unread.Recover()
		} else if ctx.Err() == nil {
			unread.Fail(errors.Join(errs...))
		}
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
	}
}

func (s *Sources) discoverIn(ctx context.Context, in *store.Store, stage *flow.Source, warned map[int]bool) error {
	ctx, cancel := context.WithTimeout(ctx, store.Timeout)
	defer cancel()
	record, log := in.Job(), s.spec.Log
	splits, err := s.Conns[stage.Name].Discover(ctx, func(id string) bool {
		i := record.FindSplit(stage.Name, id)
		if i >= 0 && record.Splits[i].Retired && !warned[i] {
			warned[i] = true
			log.Warn("a retired queue is back in the route, and this job does not read it; give a new broker a new name", "queue", record.Splits[i].Label)
		}
		return i >= 0
	})
	if err != nil || len(splits) == 0 {
		return err
	}
	splits, unplaced := Place(ctx, s.spec, record, stage, splits)
	for _, split := range splits {
		log.Info("found a new queue", "stage", stage.Name, "queue", split.Label, "start", split.Start)
	}
	return errors.Join(unplaced, in.Amend(ctx, func(next *format.Job) { next.AddSplits(stage.Name, splits) }))
}

// Place starts splits that were found after the plan by the source's rule. It returns those that it could, even with an error.
func Place(ctx context.Context, spec job.Spec, record *format.Job, stage *flow.Source, splits []source.Split) ([]source.Split, error) {
	planner, able := stage.Connector.(extent.Planner)
	if !able || len(splits) == 0 {
		return splits, nil
	}
	placed, err := planner.Place(ctx, record.Source(stage.Name).Rule, splits, spec.Log)
	if err != nil {
		err = fmt.Errorf("%w: %w", extent.ErrUnread, err)
	}
	return placed, err
}

// An AuditMode says what becomes of a doubt, such as a queue that cannot be asked.
type AuditMode bool

// A lenient audit leaves a doubt to a later one.
const (
	Lenient AuditMode = false
	Strict  AuditMode = true
)

// Audit fails if the job leaves some of its input unread.
func Audit(ctx context.Context, spec job.Spec, record *format.Job, mode AuditMode) error {
	for _, stage := range spec.Graph.Sources {
		err := auditSource(ctx, spec, record, stage, mode)
		if _, missed := errors.AsType[*extent.MissedError](err); missed {
			err = fmt.Errorf("%w, so the job's output is incomplete; with every broker up, run `sluice reset` with --to and the job's start, and run it again", err)
		}
		if err != nil {
			return flow.InStage(stage.Name, err)
		}
	}
	return nil
}

func auditSource(ctx context.Context, spec job.Spec, record *format.Job, stage *flow.Source, mode AuditMode) error {
	planner, able := stage.Connector.(extent.Planner)
	if !able {
		return nil
	}
	return planner.Audit(ctx, extent.Audit{Rule: record.Source(stage.Name).Rule, Known: record.Known(stage.Name), Strict: mode == Strict, Log: spec.Log})
}
