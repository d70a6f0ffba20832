package admin

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/internal/connector/extent"
	"github.com/sluice/sluice/internal/engine/format"
	"github.com/sluice/sluice/internal/engine/input"
	"github.com/sluice/sluice/internal/engine/job"
	"github.com/sluice/sluice/internal/engine/store"
	"github.com/sluice/sluice/internal/engine/task"
	"github.com/sluice/sluice/internal/engine/worker"
	"github.com/sluice/sluice/internal/observe"
	"github.com/sluice/sluice/source"
)

const (
	drainInterval = 100 * time.Millisecond
	// drainPatience is how long an outage may hold a drain up.
	drainPatience = 30 * time.Second
	// drainRounds allows for stages whose timers keep making records.
	drainRounds = 20
)

// A depth says how much of a job's work must be finished.
type depth bool

const (
	outputOnly depth = false
	// shufflesToo gives state that can move: no record is left in a shuffle, and each stage has one watermark.
	shufflesToo depth = true
)

// lockDrained locks a job that has no work under way, running it for a moment if need be.
func lockDrained(ctx context.Context, spec job.Spec, in *store.Store, depth depth) (*lock, error) {
	for range drainRounds {
		l, err := lockJob(ctx, spec, in, nil)
		if errors.Is(err, store.ErrRunning) {
			return nil, fmt.Errorf("%w; stop them all first", err)
		}
		if err != nil || l.saved == nil {
			return l, err
		}
		needed, err := workLeft(ctx, spec, l.saved, depth)
		if needed == nil && err == nil {
			return l, nil
		}
		l.unlock()
		if depth == shufflesToo && l.saved.IsBehind() {
			spec.Log.Warn("the job was stopped in a burst of results, such as a window's close; the rest are written first, at the job's own pace")
		}
		if err == nil {
			_, err = drain(ctx, spec, in, needed)
		}
		if _, bad := errors.AsType[*source.RecordError](err); bad {
			err = fmt.Errorf("%w; mend the job, or run it once with bad records skipped or made dead letters", err)
		}
		if err != nil {
			return nil, fmt.Errorf("the job has work under way, which cannot be finished: %w", err)
		}
	}
	return nil, errors.New("the job's stages keep making records although no source is read; try again")
}

// lockExisting is [lockDrained] for a command that needs a job.
func lockExisting(ctx context.Context, spec job.Spec, in *store.Store, depth depth) (*lock, error) {
	l, err := lockDrained(ctx, spec, in, depth)
	if err == nil && l.saved == nil {
		l.unlock()
		return nil, errNoJob(spec)
	}
	return l, err
}

// workLeft returns the next drain that a job needs, or nil.
func workLeft(ctx context.Context, spec job.Spec, saved *store.Snapshot, depth depth) (*task.Drain, error) {
	needed := &task.Drain{Shuffles: depth == shufflesToo}
	if len(saved.Unfinished()) > 0 {
		return needed, nil
	}
	if depth == outputOnly {
		return nil, nil
	}
	if saved.IsBehind() {
		return needed, nil
	}
	if empty, err := shufflesAreEmpty(ctx, spec, saved); !empty {
		return needed, err
	}
	for _, t := range saved.Saved {
		if len(t.Watermarks)+len(t.State) > 0 && len(saved.StateMigrations(t.Version)) > 0 {
			return needed, nil
		}
	}
	// Partitions may have heard of idle queues at different moments. The furthest was right to go that far.
	highest, even := saved.Watermarks()
	if even {
		return nil, nil
	}
	needed.Watermarks = highest
	return needed, nil
}

func shufflesAreEmpty(ctx context.Context, spec job.Spec, saved *store.Snapshot) (bool, error) {
	for _, stage := range saved.Keyed {
		if empty, err := shuffleIsEmpty(ctx, spec, saved, stage.Stage); !empty {
			return false, err
		}
	}
	return true, nil
}

// shuffleIsEmpty says whether a stage has read all that its shuffle holds.
func shuffleIsEmpty(ctx context.Context, spec job.Spec, saved *store.Snapshot, stage string) (bool, error) {
	splits := saved.SplitsOf(stage)
	if len(splits) == 0 {
		return true, nil
	}
	extents, _, err := input.Survey(ctx, spec, stage, extent.Query{Complete: true})
	if err != nil {
		return false, err
	}
	for _, split := range splits {
		held := input.Find(extents, saved.Splits[split].ID)
		if held == nil {
			return false, saved.Splits[split].ErrMissing()
		}
		// An offset beyond the end is left to the reader, which says that the queue has lost messages.
		if !saved.Reader(split).Done && saved.Position(split).Offset != held.Stop {
			return false, nil
		}
	}
	return true, nil
}

// drain runs a worker until it has nothing more to do, and stops it cleanly.
func drain(ctx context.Context, spec job.Spec, in *store.Store, work *task.Drain) (observe.Health, error) {
	spec.Interval, in = drainInterval, in.Fork()
	monitor := new(observe.Monitor)
	monitor.Begin(spec.Log)
	if err := in.Try(ctx, in.Refresh); errors.Is(err, format.ErrOtherJob) {
		return observe.Health{}, fmt.Errorf("%w; it has work to finish first, so run it as it was, stop it cleanly, and then change it", err)
	} else if err != nil {
		return observe.Health{}, err
	}
	w, err := worker.Connect(ctx, spec, in, monitor, work)
	if err != nil {
		return observe.Health{}, err
	}
	defer w.Sources().Close()
	_, err = w.Run(ctx, func(ctx context.Context) error { return awaitDrained(ctx, spec, in, monitor, work) })
	return monitor.Health(), errors.Join(err, ctx.Err())
}

func awaitDrained(ctx context.Context, spec job.Spec, in *store.Store, monitor *observe.Monitor, work *task.Drain) error {
	for healthy := time.Now(); backoff.Sleep(ctx, drainInterval) == nil; {
		health := monitor.Health()
		saved, err := in.Snapshot(ctx)
		drained := saved != nil && tasksAreIdle(spec, saved, monitor, work)
		if drained && work.Shuffles {
			drained, err = shufflesAreEmpty(ctx, spec, saved)
			drained = drained && !saved.IsBehind()
		}
		err = errors.Join(health.Err, err)
		switch {
		case drained:
			return nil
		case err == nil || ctx.Err() != nil:
			healthy = time.Now()
		case time.Since(healthy) > drainPatience:
			return err
		}
	}
	return nil
}

// tasksAreIdle says that every task has checkpointed in this run, and has nothing left to feed in or to send.
func tasksAreIdle(spec job.Spec, saved *store.Snapshot, monitor *observe.Monitor, work *task.Drain) bool {
	for split, offsets := range work.Redrives {
		if !saved.Position(split).HasRedriven(offsets[0]) {
			return false
		}
	}
	for name, t := range saved.Saved {
		if !t.Done && !monitor.HasCheckpointed(name) {
			return false
		}
		for _, s := range spec.Graph.Shuffles {
			if output, feeds := t.Sinks[s.Stage]; feeds && !output.Settled {
				return false
			}
		}
	}
	return true
}
