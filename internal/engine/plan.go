package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/internal/connector/extent"
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/flow/shuffle"
)

// plan fixes where a new job starts and stops.
func (j *job) plan(ctx context.Context) error {
	defer j.closeSources()
	if err := j.openSourcesAs(ctx, ""); err != nil {
		return err
	}
	record := *j.catalog.mine
	for _, stage := range j.graph.Sources {
		if err := j.planSource(ctx, &record, stage, j.Fresh); err != nil {
			return err
		}
	}
	if err := j.planShuffles(ctx, &record); err != nil {
		return err
	}
	return j.storeBriefly(ctx, func(ctx context.Context) error { return j.catalog.create(ctx, &record) })
}

func (j *job) planSource(ctx context.Context, record *jobRecord, stage *flow.Source, fresh bool) error {
	if planner, able := stage.Connector.(extent.Planner); able {
		rule := planner.Rule(time.Now())
		if stage.Info.Bounded {
			rule.Until = rule.Planned
		}
		record.setRule(stage.Name, rule)
	}
	splits, err := j.conns[stage.Name].Plan(ctx, fresh)
	if err == nil && len(splits) == 0 {
		err = fmt.Errorf("%s has nothing that can be read", stage.Info.Input)
	}
	record.addSplits(stage.Name, splits)
	if err == nil && stage.Info.Bounded {
		err = j.auditSource(ctx, record, stage, strict)
	}
	if _, missed := errors.AsType[*extent.MissedError](err); missed {
		err = fmt.Errorf("%w; see with `mqadmin topicRoute` that every name server lists it as readable, and start the job again", err)
	}
	return inStage(stage.Name, err)
}

// planShuffles gives queues to each shuffle that has none.
func (j *job) planShuffles(ctx context.Context, record *jobRecord) error {
	for _, s := range j.graph.Shuffles {
		if len(record.splitsOf(s.Stage)) > 0 {
			continue
		}
		queues, err := j.channels[s.Stage].Queues(ctx, func(string) bool { return false })
		if err == nil && len(queues) == 0 {
			err = errors.New("its shuffle topic has no queue that can be read")
		}
		if err != nil {
			return inStage(s.Stage, err)
		}
		record.addSplits(s.Stage, queues[:min(len(queues), shuffle.Partitions)])
	}
	return nil
}
