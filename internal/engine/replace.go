package engine

import (
	"context"
	"strconv"
	"time"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/flow/shuffle"
	"github.com/sluice/sluice/internal/state"
)

// replace puts a savepoint in the job's place. The new job has an id of its own, so no marker, stamp
// or chunk of the old one can make its output look like a repeat.
func (c *custody) replace(ctx context.Context, point *savepoint, fresh bool) error {
	found := point.Job.differences(c.catalog.mine)
	record, err := c.fit(ctx, point.Job, found, fresh)
	if err != nil {
		return err
	}
	record.ID = newJobID()
	record.Scope = record.ID + "/"
	for name, task := range point.divide(record) {
		if err := c.storeBriefly(ctx, func(ctx context.Context) error { return c.saveFirst(ctx, record, name, task) }); err != nil {
			return err
		}
	}
	if err := c.saveJob(ctx, record); err != nil {
		return err
	}
	c.sweep(ctx, record)
	return nil
}

// divide gives each task its share, in the savepoint's version. All its state is inline.
func (p *savepoint) divide(record *jobRecord) map[string]*taskRecord {
	tasks, readings := map[string]*taskRecord{}, record.stateReadings(0)
	for _, task := range record.tasks() {
		tasks[task.name] = &taskRecord{Job: record.ID, Saved: time.Now().UnixMilli(), Positions: map[int]flow.Position{}, Watermarks: map[string]int64{}}
	}
	for _, source := range record.Sources {
		for _, split := range record.splitsOf(source.Stage) {
			if position, found := p.Positions[split]; found {
				tasks[record.taskOf(split)].Positions[split] = position
			}
		}
	}
	for _, stage := range record.Keyed {
		splits := record.splitsOf(stage.Stage)
		if record.isOneTask() {
			splits = []int{0}
		}
		for partition, split := range splits {
			task := tasks[record.taskOf(split)]
			if watermark, found := p.Watermarks[stage.Stage]; found {
				task.Watermarks[stage.Stage] = watermark
			}
			isOwn := func(group state.Group) bool {
				return !readings[stage.Stage].Dropped && shuffle.PartitionOf(group, len(splits)) == partition
			}
			for _, content := range p.state.Contents(stage.Stage, isOwn) {
				task.State = append(task.State, state.Segment{Number: int64(len(task.State)) + 1, Size: len(content), Data: content})
			}
		}
	}
	return tasks
}

func (c *custody) saveFirst(ctx context.Context, record *jobRecord, name string, task *taskRecord) error {
	session := record.within(c.catalog.session)
	lease, saved, err := session.Acquire(ctx, c.member, name)
	if err != nil || saved.Number > 0 {
		return err
	}
	for i, segment := range task.State {
		if segment.Blob != "" {
			continue // stored by an earlier try
		}
		blob := "0-" + strconv.Itoa(i)
		if err := session.PutBlob(ctx, lease, blob, seal(segment.Data)); err != nil {
			return err
		}
		task.State[i].Blob, task.State[i].Data = blob, nil
	}
	return session.Commit(ctx, lease, checkpoint.Checkpoint{Number: 1, Data: marshal(task)})
}
