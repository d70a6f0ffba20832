package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/connector/extent"
	"github.com/sluice/sluice/internal/flow"
)

const auditEvery = 10 * time.Second

// An auditMode says what becomes of a doubt, such as a queue that cannot be asked.
type auditMode bool

const (
	lenient auditMode = false
	strict  auditMode = true
)

// runAudited runs a worker, and fails if the job turns out to leave some of its input unread.
func (j *job) runAudited(ctx context.Context) (finished bool, err error) {
	working, stop := context.WithCancel(ctx)
	found := make(chan error, 1)
	go func() {
		defer stop()
		found <- j.keepAuditing(working)
	}()
	finished, err = newWorker(j).run(working)
	stop()
	missed := <-found
	if finished && missed == nil {
		missed = j.audit(ctx, strict)
	}
	return finished && missed == nil, errors.Join(err, missed)
}

func (j *job) keepAuditing(ctx context.Context) error {
	for {
		if err := j.audit(ctx, lenient); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(auditEvery):
		}
	}
}

func (j *job) audit(ctx context.Context, mode auditMode) error {
	for _, stage := range j.graph.Sources {
		err := j.auditSource(ctx, j.catalog.current(), stage, mode)
		if _, missed := errors.AsType[*extent.MissedError](err); missed {
			err = fmt.Errorf("%w, so the job's output is incomplete; with every broker up, run `sluice reset` with --to and the job's start, and run it again", err)
		}
		if err != nil {
			return inStage(stage.Name, err)
		}
	}
	return nil
}

func (j *job) auditSource(ctx context.Context, record *jobRecord, stage *flow.Source, mode auditMode) error {
	planner, able := stage.Connector.(extent.Planner)
	if !able {
		return nil
	}
	known := func(id string) bool { return record.hasSplit(stage.Name, id) }
	return planner.Audit(ctx, extent.Audit{Rule: record.source(stage.Name).Rule, Known: known, Strict: mode == strict, Log: j.Log})
}

// brokers names those whose queues the job's sources read.
func (r *jobRecord) brokers() []string {
	var names []string
	for _, split := range r.Splits {
		if split.Broker != "" && !split.Dropped && !split.Retired && r.source(split.Stage) != nil {
			names = append(names, split.Broker)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
