package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/engine/format"
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/state"
)

// A Snapshot is a job as its store has it, whatever this pipeline is.
type Snapshot struct {
	*format.Job
	// Saved holds each task's last checkpoint, by name.
	Saved map[string]SavedTask
}

// A SavedTask has an empty checkpoint if it has saved none.
type SavedTask struct {
	*format.Checkpoint
	Done bool
}

// Snapshot reads the job record and each task's checkpoint. It returns nil if there is no job.
func (s *Store) Snapshot(ctx context.Context) (snapshot *Snapshot, err error) {
	err = s.Try(ctx, func(ctx context.Context) error {
		snapshot = nil
		for {
			record, err := ReadJob(ctx, s.Session)
			if record == nil {
				return err
			}
			if snapshot, err = s.readTasks(ctx, record); err == nil {
				return nil
			}
			// Another process may have replaced the job meanwhile, and emptied these tasks.
			if now, _ := ReadJob(ctx, s.Session); now == nil || now.Revision == record.Revision {
				return err
			}
		}
	})
	return snapshot, err
}

func (s *Store) readTasks(ctx context.Context, record *format.Job) (_ *Snapshot, err error) {
	snapshot := &Snapshot{record, map[string]SavedTask{}}
	for _, task := range record.Tasks() {
		if snapshot.Saved[task.Name], err = s.ReadTask(ctx, record, task.Name); err != nil {
			return nil, fmt.Errorf("task %s: %w", task.Name, err)
		}
	}
	return snapshot, nil
}

// ReadTask reads a task's checkpoint without taking the task.
func (s *Store) ReadTask(ctx context.Context, record *format.Job, task string) (SavedTask, error) {
	stored, err := s.Tasks(record).Load(ctx, task)
	if err != nil {
		return SavedTask{}, err
	}
	decoded, err := record.DecodeCheckpoint(stored)
	return SavedTask{decoded, stored.Done}, err
}

// ReadBlob reads one of a task's without taking the task.
func (s *Store) ReadBlob(ctx context.Context, record *format.Job, task, blob string) (data []byte, err error) {
	err = s.Try(ctx, func(ctx context.Context) (err error) {
		data, err = readBlob(ctx, s.Tasks(record), task, blob)
		return err
	})
	return data, err
}

// ReadSegment visits the sections of one segment of a task. Each blob has a deadline of its own. It decodes no state, so it needs no pipeline.
func (s *Store) ReadSegment(ctx context.Context, record *format.Job, task string, segment state.Segment, visit func(state.Section) error) error {
	err := segment.Read(func(blob string) ([]byte, error) { return s.ReadBlob(ctx, record, task, blob) }, visit)
	if errors.Is(err, state.ErrMalformed) {
		return fmt.Errorf("%v: task %s: %w", s, task, format.Damaged(err.Error()))
	}
	return err
}

// StoredBytes counts those of all the state.
func (s *Snapshot) StoredBytes() (size int64) {
	for _, task := range s.Saved {
		for _, segment := range task.State {
			size += int64(segment.Size)
		}
	}
	return size
}

// Sizes adds up each stage's over the tasks. It lacks a stage whose state was last saved in format 1.
func (s *Snapshot) Sizes() map[string]state.Size {
	sizes := map[string]state.Size{}
	for _, task := range s.Saved {
		for stage, size := range task.Stages {
			sizes[stage] = sizes[stage].Plus(size)
		}
	}
	return sizes
}

// IsBehind says that a stage has work left from what it has read.
func (s *Snapshot) IsBehind() bool {
	return slices.ContainsFunc(s.Tasks(), func(task format.Task) bool { return s.Saved[task.Name].Behind })
}

// Finished says that every task is done.
func (s *Snapshot) Finished() bool {
	return !slices.ContainsFunc(s.Tasks(), func(task format.Task) bool { return !s.Saved[task.Name].Done })
}

// Reader returns the task that reads a split.
func (s *Snapshot) Reader(split int) SavedTask { return s.Saved[s.TaskOf(split)] }

// Position is where the job goes on from in a split.
func (s *Snapshot) Position(split int) flow.Position {
	return s.Reader(split).Position(split, s.Splits[split])
}

// Unfinished names the sinks and shuffles that have output left to write.
func (s *Snapshot) Unfinished() []string {
	names := map[string]bool{}
	for _, task := range s.Saved {
		for name, output := range task.Sinks {
			if !output.Settled {
				names[name] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// Watermarks returns the highest of each stage, and whether all its tasks have come that far.
func (s *Snapshot) Watermarks() (highest map[string]int64, even bool) {
	highest, even = map[string]int64{}, true
	for _, task := range s.Saved {
		for stage, watermark := range task.Watermarks {
			if before, found := highest[stage]; watermark != flow.MinWatermark && (!found || watermark > before) {
				highest[stage] = watermark
			}
		}
	}
	for stage, watermark := range highest {
		for _, split := range s.SplitsOf(stage) {
			own, found := s.Reader(split).Watermarks[stage]
			even = even && found && own == watermark
		}
	}
	return highest, even
}

// Offsets returns a savepoint without state.
func (s *Snapshot) Offsets() *format.Savepoint {
	record := s.Clone()
	record.Scope, record.Sinks, record.Earlier, record.Failure = "", nil, nil, format.Failure{}
	point := &format.Savepoint{Taken: time.Now().UTC().Truncate(time.Second), Job: record, Positions: map[int]flow.Position{}, Watermarks: map[string]int64{}}
	for i, split := range s.Splits {
		if s.Source(split.Stage) == nil {
			record.Splits[i].Dropped = true
		} else if !split.Dropped {
			point.Positions[i] = s.Position(i)
		}
	}
	for n := len(record.Splits); n > 0 && s.Stage(record.Splits[n-1].Stage) != nil; n-- {
		record.Splits = record.Splits[:n-1]
	}
	return point
}
