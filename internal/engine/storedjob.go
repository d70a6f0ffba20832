package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/internal/connector/extent"
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/state"
)

// A storedJob is a job as its store has it, whatever this pipeline is.
type storedJob struct {
	*jobRecord
	saved map[string]savedTask
}

// A savedTask has an empty record if its number is 0.
type savedTask struct {
	*taskRecord
	number int64
	done   bool
}

// look reads the job record and each task's checkpoint. It returns nil if there is no job.
func (j *job) look(ctx context.Context) (stored *storedJob, err error) {
	err = j.storeBriefly(ctx, func(ctx context.Context) error {
		for {
			record, err := j.catalog.read(ctx)
			if stored = nil; record == nil {
				return err
			}
			if stored, err = j.loadTasks(ctx, record); err == nil {
				return nil
			}
			// Another process may have replaced the job meanwhile, and emptied these tasks.
			if now, _ := j.catalog.read(ctx); now == nil || now.number == record.number {
				return err
			}
		}
	})
	return stored, err
}

func (j *job) loadTasks(ctx context.Context, record *jobRecord) (*storedJob, error) {
	stored := &storedJob{record, map[string]savedTask{}}
	for _, task := range record.tasks() {
		saved, err := record.within(j.catalog.session).Load(ctx, task.name)
		decoded := &taskRecord{Job: record.ID, Version: record.version()}
		if err == nil && saved.Number > 0 {
			decoded, err = unmarshal[taskRecord](saved.Data)
		}
		if err == nil && decoded.Job != record.ID {
			err = damaged("it belongs to another job")
		}
		if err != nil {
			return nil, fmt.Errorf("task %s: %w", task.name, err)
		}
		stored.saved[task.name] = savedTask{decoded, saved.Number, saved.Done}
	}
	return stored, nil
}

func (j *job) errNoJob() error {
	return fmt.Errorf("%s holds no job for %s; check the store and the group, or run the job first", j.storeLabel(), strings.Join(j.keys(), " or "))
}

func (s *storedJob) finished() bool {
	return !slices.ContainsFunc(s.tasks(), func(task taskSpec) bool { return !s.saved[task.name].done })
}

func (s *storedJob) position(split int) flow.Position {
	return s.saved[s.taskOf(split)].position(split, s.Splits[split])
}

// places lets a survey refuse a source's queue that is no longer the one which the job has read.
func (s *storedJob) places(stage string) map[string]extent.Place {
	places := map[string]extent.Place{}
	for _, i := range s.splitsOf(stage) {
		if position := s.position(i); !s.Splits[i].Retired {
			places[s.Splits[i].ID] = extent.Place{Offset: position.Offset, Digest: position.Digest}
		}
	}
	return places
}

// unfinished names the sinks and shuffles that have output left to write.
func (s *storedJob) unfinished() []string {
	names := map[string]bool{}
	for _, task := range s.saved {
		for name, output := range task.Sinks {
			if !output.Settled {
				names[name] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// watermarks returns the highest of each stage, and whether all its tasks have come that far.
func (s *storedJob) watermarks() (highest map[string]int64, even bool) {
	highest, even = map[string]int64{}, true
	for _, task := range s.saved {
		for stage, watermark := range task.Watermarks {
			if before, found := highest[stage]; watermark != flow.MinWatermark && (!found || watermark > before) {
				highest[stage] = watermark
			}
		}
	}
	for stage, watermark := range highest {
		for _, split := range s.splitsOf(stage) {
			own, found := s.saved[s.taskOf(split)].Watermarks[stage]
			even = even && found && own == watermark
		}
	}
	return highest, even
}

// readState decodes nothing, so it needs no pipeline.
func (j *job) readState(ctx context.Context, s *storedJob) (state.Chains, error) {
	chains, session := state.Chains{}, s.within(j.catalog.session)
	for name, task := range s.saved {
		contents := make([][]byte, len(task.State))
		err := j.storeBriefly(ctx, func(ctx context.Context) (err error) {
			for i := 0; i < len(contents) && err == nil; i++ {
				if contents[i] = task.State[i].Data; task.State[i].Blob != "" {
					contents[i], err = readBlob(ctx, session, name, task.State[i].Blob)
				}
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		if err := chains.Add(contents); err != nil {
			return nil, fmt.Errorf("%s: task %s: %w", j.storeLabel(), name, damaged(err.Error()))
		}
	}
	return chains, nil
}

func readBlob(ctx context.Context, session checkpoint.Session, task, name string) ([]byte, error) {
	data, err := session.Blob(ctx, task, name)
	if err != nil {
		return nil, err
	}
	return unseal(data)
}

// survey says what a source's queues hold, or those of the shuffle into a stage. It returns false if it cannot tell.
func (j *job) survey(ctx context.Context, stage string, query extent.Query) (_ []extent.Extent, able bool, _ error) {
	sources := j.graph.Sources
	if i := slices.IndexFunc(sources, func(s *flow.Source) bool { return s.Name == stage }); i >= 0 {
		sources = sources[i : i+1]
	} else {
		query.Shuffle = stage // which the first such source carries, even if this pipeline has lost the stage
	}
	for _, from := range sources {
		if surveyor, able := from.Connector.(extent.Surveyor); able {
			query.Log = j.Log
			extents, err := surveyor.Survey(ctx, query)
			return extents, true, inStage(stage, err)
		}
	}
	return nil, false, nil
}

// isDrained says whether a stage has read all that its shuffle holds.
func (j *job) isDrained(ctx context.Context, s *storedJob, stage string) (bool, error) {
	splits := s.splitsOf(stage)
	if len(splits) == 0 {
		return true, nil
	}
	extents, _, err := j.survey(ctx, stage, extent.Query{Complete: true})
	if err != nil {
		return false, err
	}
	for _, split := range splits {
		i := slices.IndexFunc(extents, func(e extent.Extent) bool { return e.ID == s.Splits[split].ID })
		if i < 0 {
			return false, s.Splits[split].errMissing()
		}
		// An offset beyond the end is left to the reader, which says that the queue has lost messages.
		if !s.saved[s.taskOf(split)].done && s.position(split).Offset != extents[i].Stop {
			return false, nil
		}
	}
	return true, nil
}

func (s splitRecord) errMissing() error {
	return fmt.Errorf("%s cannot be found; check that this is the job's cluster and shuffle, and wait for its broker or retire it", s.Label)
}
