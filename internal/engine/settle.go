package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/internal/flow"
)

const (
	settleEvery = 100 * time.Millisecond
	// settlePatience is how long an outage may keep a job from settling.
	settlePatience = 30 * time.Second
	// settleRounds allows for stages whose timers keep making records.
	settleRounds = 20
)

// A settling is a run that reads no source, and only finishes what a stopped job had under way.
type settling struct {
	// whole also asks for state that can move: no record is left in a shuffle, and each stage has one watermark.
	whole  bool
	floors map[string]int64
	// redrives are fed in, by split.
	redrives map[int]*flow.Redrive
}

// holds says whether a split stays unread.
func (s *settling) holds(split int, isShuffle bool) bool {
	return s != nil && (!isShuffle || !s.whole) && s.redrives[split] == nil
}

// A heldLane keeps its position.
type heldLane struct{ flow.Lane }

func (heldLane) Fetch(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

// takeSettled takes custody of a job that has no output left to write, running it for a moment if need be.
func (j *job) takeSettled(ctx context.Context, whole bool) (*custody, error) {
	for range settleRounds {
		c, err := j.takeCustody(ctx, nil)
		if errors.Is(err, errRunning) {
			return nil, fmt.Errorf("%w; stop them all first", err)
		}
		if err != nil || c.stored == nil {
			return c, err
		}
		s := &settling{whole: whole}
		settled, err := j.isSettled(ctx, c.stored, s)
		if settled {
			return c, nil
		}
		if c.release(); err == nil {
			_, err = j.settle(ctx, s)
		}
		if err != nil {
			return nil, fmt.Errorf("the job has work under way, which cannot be finished: %w", err)
		}
	}
	return nil, errors.New("the job's stages keep making records although no source is read; try again")
}

// isSettled also sets the floors, once the shuffles are empty.
func (j *job) isSettled(ctx context.Context, stored *storedJob, s *settling) (bool, error) {
	if !s.whole {
		return len(stored.unfinished()) == 0, nil
	}
	if drained, err := j.allDrained(ctx, stored); !drained || len(stored.unfinished()) > 0 {
		return false, err
	}
	for _, task := range stored.saved {
		if len(task.State) > 0 && len(stored.stateReadings(task.Version)) > 0 {
			return false, nil
		}
	}
	// Partitions may have heard of idle queues at different moments. The furthest was right to go that far.
	var even bool
	s.floors, even = stored.watermarks()
	return even, nil
}

func (j *job) allDrained(ctx context.Context, stored *storedJob) (bool, error) {
	for _, stage := range stored.Keyed {
		if len(stored.splitsOf(stage.Stage)) > 0 && j.shuffleInto(stage.Stage) == nil {
			return false, fmt.Errorf("stage %q was fed through a topic; use the job as it last ran", stage.Stage)
		}
		if drained, err := j.isDrained(ctx, stored, stage.Stage); !drained {
			return false, err
		}
	}
	return true, nil
}

// settle runs a worker until it has nothing more to do, and stops it cleanly.
func (j *job) settle(ctx context.Context, s *settling) (Health, error) {
	run := newJob(j.graph, j.Config, new(Monitor))
	run.Interval, run.settling, run.catalog = settleEvery, s, &catalog{session: j.catalog.session, mine: j.catalog.mine}
	run.monitor.begin(j.Log)
	defer run.closeSources()
	if err := run.storeBriefly(ctx, run.catalog.load); errors.Is(err, errOtherJob) {
		return Health{}, fmt.Errorf("%w; use the job as it last ran, or run the changed job and stop it cleanly", err)
	} else if err != nil {
		return Health{}, err
	}
	run.session = run.catalog.current().within(j.catalog.session)
	if err := run.connect(ctx); err != nil {
		return Health{}, err
	}
	working, stop := context.WithCancel(ctx)
	waited := make(chan error, 1)
	go func() {
		defer stop()
		waited <- run.awaitQuiet(working)
	}()
	_, err := newWorker(run).run(working)
	stop()
	return run.monitor.Health(), errors.Join(err, <-waited, ctx.Err())
}

func (j *job) awaitQuiet(ctx context.Context) error {
	for healthy := time.Now(); backoff.Sleep(ctx, settleEvery) == nil; {
		health := j.monitor.Health()
		stored, err := j.look(ctx)
		quiet := stored != nil && j.isQuiet(stored)
		if quiet && j.settling.whole {
			quiet, err = j.allDrained(ctx, stored)
		}
		if health.Phase == Standby {
			err = errRunning
		}
		switch err = errors.Join(health.Err, err); {
		case quiet || ctx.Err() != nil:
			return nil
		case err == nil:
			healthy = time.Now()
		case time.Since(healthy) > settlePatience:
			return err
		}
	}
	return nil
}

// isQuiet says that every task has checkpointed in this run, and has nothing left to feed in or to send.
func (j *job) isQuiet(stored *storedJob) bool {
	for split, redrive := range j.settling.redrives {
		if stored.position(split).Redriven != redrive.Digest {
			return false
		}
	}
	for name, task := range stored.saved {
		if !task.done && !j.monitor.hasCheckpointed(name) {
			return false
		}
		for _, s := range j.graph.Shuffles {
			if output, feeds := task.Sinks[s.Stage]; feeds && !output.Settled {
				return false
			}
		}
	}
	return true
}

func (m *Monitor) hasCheckpointed(task string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return !m.saved[task].IsZero()
}
