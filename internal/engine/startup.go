package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/observe/checkup"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/source"
)

// open connects everything and makes sure of the job record, unless the job has already finished.
// A server that stays away is an error here, where the likely cause is a wrong setting.
func (j *job) open(ctx context.Context) (finished bool, err error) {
	if err := j.connectStore(ctx); err != nil {
		return false, err
	}
	if finished, err := j.follow(ctx); finished || err != nil {
		return finished, err
	}
	if j.Fresh && j.catalog.current() != nil {
		j.Log.Warn("a fresh start discards nothing, and this job has checkpoints; to run it again from its start, reset it", "store", j.Store.String())
	}
	if finished, err := j.hasFinished(ctx); finished || err != nil {
		return finished, err
	}
	if j.catalog.current() == nil {
		// What looked like another job, or the traces of a lost run, may be a worker that started just now.
		if err := j.plan(ctx); err != nil && (ctx.Err() != nil || j.storeBriefly(ctx, j.catalog.load) != nil || j.catalog.current() == nil) {
			return false, err
		}
	}
	j.session = j.catalog.current().within(j.session)
	return false, j.connect(ctx)
}

// connect opens the sources and checks the sinks.
func (j *job) connect(ctx context.Context) error {
	if err := j.openSources(ctx); err != nil {
		return err
	}
	for name, conn := range j.conns {
		j.monitor.watchSource(name, conn.Err)
	}
	return j.checkSinks(ctx)
}

func (j *job) connectStore(ctx context.Context) error {
	return j.storeBriefly(ctx, func(ctx context.Context) error {
		session, err := j.openSession(ctx, j.Log)
		if err == nil {
			j.session, j.catalog = session, &catalog{session: session, mine: describe(j.Name, j.graph)}
		}
		return err
	})
}

// openStopped is for a command that cannot work beside a job which locks its store.
func (j *job) openStopped(ctx context.Context) error {
	err := j.connectStore(ctx)
	if errors.Is(err, checkpoint.ErrLocked) {
		return fmt.Errorf("%s is locked by the running job; stop the job first", j.storeLabel())
	}
	return err
}

// openExisting creates no store: the file would belong to whoever ran the command, and could shut the job out.
func (j *job) openExisting(ctx context.Context) error {
	if j.storeIsMissing() {
		return j.errNoJob()
	}
	return j.openStopped(ctx)
}

func (j *job) storeIsMissing() bool {
	local, ok := j.Store.(checkup.LocalStore)
	if !ok {
		return false
	}
	missing, _ := local.IsMissing() // whether it could be created does not matter here
	return missing
}

func (j *job) openStore(ctx context.Context) error {
	if err := j.connectStore(ctx); err != nil {
		return err
	}
	return j.storeBriefly(ctx, j.catalog.load)
}

func (j *job) openSources(ctx context.Context) error {
	return j.openSourcesAs(ctx, j.catalog.current().ID)
}

// openSourcesAs takes no id while a job is being planned, which lets a source create shuffle topics.
func (j *job) openSourcesAs(ctx context.Context, id string) error {
	for _, stage := range j.graph.Sources {
		conn, channels, err := stage.Open(ctx, source.Job{ID: id, Logger: j.Log.With("stage", stage.Name), Store: j.Store.String(), Stateless: len(j.graph.Keyed) == 0})
		if err != nil {
			return inStage(stage.Name, err)
		}
		if j.conns[stage.Name] = conn; channels != nil {
			j.channels = channels
		}
	}
	return nil
}

func (j *job) storeBriefly(ctx context.Context, call func(context.Context) error) error {
	if err := backoff.Briefly(ctx, isAnswer, call); err != nil {
		return fmt.Errorf("%s: %w", j.storeLabel(), err)
	}
	return nil
}

func (j *job) hasFinished(ctx context.Context) (bool, error) {
	record := j.catalog.current()
	if record == nil {
		return false, nil
	}
	for _, task := range record.tasks() {
		done := false
		err := j.storeBriefly(ctx, func(ctx context.Context) error {
			saved, err := record.within(j.session).Load(ctx, task.name)
			if done = saved.Done; err == nil && saved.Number > 0 {
				_, err = unmarshal[taskRecord](saved.Data)
			}
			return err
		})
		if !done || err != nil {
			return false, err
		}
	}
	return true, nil
}

// checkSinks lists a sink in the job record only once it is set up, so a crash in between is harmless.
func (j *job) checkSinks(ctx context.Context) error {
	for _, stage := range j.graph.Sinks {
		if err := j.checkSink(ctx, j.catalog.current(), stage); err != nil {
			return err
		}
		err := j.storeBriefly(ctx, func(ctx context.Context) error {
			return j.catalog.amend(ctx, func(r *jobRecord) {
				if !slices.Contains(r.Sinks, sinkKey(stage)) {
					r.Sinks = append(r.Sinks, sinkKey(stage))
				}
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (j *job) checkSink(ctx context.Context, record *jobRecord, stage *flow.Sink) error {
	target := j.sinkJob(record, stage.Name)
	target.New = !slices.Contains(record.Sinks, sinkKey(stage))
	return inStage(stage.Name, backoff.Briefly(ctx, isPermanent, func(ctx context.Context) error { return stage.Target.Check(ctx, target) }))
}

func (j *job) sinkJob(record *jobRecord, stage string) sink.Job {
	return sink.Job{ID: record.ID, Sink: stage, AtLeastOnce: j.Immediate, Logger: j.Log.With("stage", stage)}
}

func isPermanent(err error) bool { return errors.Is(err, sink.ErrPermanent) }
