// Package engine runs a graph as one worker of a job: it keeps the job record, takes its share of
// the tasks, and checkpoints each of them. It knows no connector and no record type.
package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/flow/shuffle"
)

// Config is a worker's settings, all of them filled in.
type Config struct {
	Name     string
	Store    checkpoint.Store
	Interval time.Duration
	Lease    time.Duration
	// Immediate writes output at once and not at checkpoints.
	Immediate bool
	Fresh     bool
	DropState []string
	Log       *slog.Logger
	// Tracer is nil when the job makes no spans.
	Tracer trace.Tracer
}

// A job is what a worker's tasks share.
type job struct {
	Config
	graph   *flow.Graph
	monitor *Monitor
	session checkpoint.Session
	conns   map[string]flow.Conn
	// channels holds the topic of each shuffle, by the stage that it leads into.
	channels map[string]shuffle.Channel
	catalog  *catalog
	aligner  *aligner
	// presence says whether this worker's leases are known to hold.
	presence *presence
	// settling is nil in a usual run.
	settling *settling
}

// newJob needs a monitor only to run tasks.
func newJob(graph *flow.Graph, config Config, monitor *Monitor) *job {
	return &job{Config: config, graph: graph, monitor: monitor, conns: map[string]flow.Conn{}, aligner: newAligner(graph)}
}

// Run works on the job until it ends, fails or the context is cancelled, which is a clean stop.
func Run(ctx context.Context, graph *flow.Graph, config Config, monitor *Monitor) (err error) {
	if graph.Acked() {
		return runAcked(ctx, graph, config, monitor)
	}
	j := newJob(graph, config, monitor)
	monitor.begin(config.Log)
	finished := false
	defer func() {
		j.close()
		monitor.end(finished, err)
	}()

	if finished, err = j.open(ctx); finished {
		// A job that has since been changed is not loaded, and its sources cannot speak for the one that ran.
		if j.catalog.current() != nil {
			err = j.audit(ctx, lenient)
		}
		if err != nil {
			finished = false
			return err
		}
		j.Log.Info("the job has already finished; to run it again, reset it", "store", j.Store.String())
		return nil
	}
	if err != nil && ctx.Err() != nil {
		return nil // a stop that interrupts the start loses nothing
	}
	if err != nil {
		return err
	}
	record := j.catalog.current()
	about := []any{"store", j.Store.String(), "queues", record.countSplits(), "delivery", j.delivery()}
	if brokers := record.brokers(); len(brokers) > 0 {
		about = append(about, "brokers", strings.Join(brokers, ","))
	}
	j.Log.Info("starting", about...)
	finished, err = j.runAudited(ctx)
	if !finished {
		err = errors.Join(err, j.closeTransient())
	}
	return err
}

func (j *job) delivery() string {
	for _, stage := range j.graph.Sinks {
		if j.Immediate || !stage.Info.ExactlyOnce {
			return "at least once"
		}
	}
	if j.graph.Sources[0].Info.Transient { // which is then the only source
		return "once within this run"
	}
	return "exactly once"
}

func (j *job) closeSources() {
	for name, conn := range j.conns {
		if err := conn.Close(); err != nil {
			j.Log.Warn("cannot close a source", "stage", name, "error", err)
		}
	}
	clear(j.conns)
}

func (j *job) close() {
	j.closeSources()
	if j.session != nil {
		if err := j.session.Close(); err != nil {
			j.Log.Warn("cannot close the checkpoint store", "error", err)
		}
	}
}

// storeTimeout bounds one call to the store, so that a dead connection shows as an outage.
const storeTimeout = 10 * time.Second

// isAnswer says whether an error from the store is its answer, and not an outage.
func isAnswer(err error) bool {
	for _, answer := range []error{checkpoint.ErrConflict, checkpoint.ErrFenced, checkpoint.ErrBehind, checkpoint.ErrDamaged, checkpoint.ErrUnusable, errRunning} {
		if errors.Is(err, answer) {
			return true
		}
	}
	return false
}

// store repeats a call to the store until it is answered.
func (j *job) store(ctx context.Context, call func(context.Context) error) error {
	return j.monitor.retry(ctx, j.storeLabel(), isAnswer, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, storeTimeout)
		defer cancel()
		return call(ctx)
	})
}

func (j *job) storeLabel() string { return "checkpoint store " + j.Store.String() }

func inStage(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("stage %q: %w", name, err)
}
