// Package output drives a job's sinks, whether checkpoints or acknowledgements decide when output counts.
//
// Under checkpoints, a task calls Write for each batch, Prepare in the cut, and Commit once the cut is
// saved. Under acknowledgements there is nothing to save, and Flush does all three in one call.
package output

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/observe"
	"github.com/sluice/sluice/sink"
)

// A Driver is one task's writer for one sink, or for one shuffle.
type Driver struct {
	// Stage names the sink, or the keyed stage behind the shuffle.
	Stage  string
	Writer sink.Writer
	// Outbox holds the records that wait for a checkpoint. If it is nil, they are written at once.
	Outbox *Buffer

	graph   *flow.Graph
	subject string // names it in health
	monitor *observe.Monitor
	gauge   *observe.Gauge
	held    func(context.Context) error
	// counted says that the records show in health as written, which chunks and dead letters do not.
	counted bool
	// staged counts what a stager has taken since the last cut, and prepared what the next commit makes visible.
	staged, prepared atomic.Int64

	writing sync.Mutex
	// failed is the error of a write at once. The writer expects that one to be repeated, and no other.
	failed  error
	flushes int64
}

// IsPermanent says whether an error stops the job.
func IsPermanent(err error) bool {
	return errors.Is(err, sink.ErrPermanent) || errors.Is(err, flow.ErrPanic)
}

// A RestartError comes from a call that cannot be repeated on its own. A new writer must take all the
// records since the last commit again.
type RestartError struct {
	Stage string
	Err   error
}

func (e *RestartError) Error() string { return flow.InStage(e.Stage, e.Err).Error() }
func (e *RestartError) Unwrap() error { return e.Err }

func orRestart(stage string, err error) error {
	if err == nil || IsPermanent(err) {
		return flow.InStage(stage, err)
	}
	return &RestartError{stage, err}
}

// Check gives up on a target that stays away, since the likely cause is then a wrong setting.
func Check(ctx context.Context, graph *flow.Graph, stage *flow.Sink, job sink.Job) error {
	return flow.InStage(stage.Name, backoff.BrieflyFor(ctx, stage.Info.Timeout, IsPermanent, func(ctx context.Context) error {
		return graph.Guard(stage.Name, func() error { return stage.Target.Check(ctx, job) })
	}))
}

// Subject names a sink in health.
func Subject(stage *flow.Sink) string { return fmt.Sprintf("sink %q", stage.Name) }

// Open starts a writer from what its last checkpoint saved.
func Open(ctx context.Context, graph *flow.Graph, monitor *observe.Monitor, stage *flow.Sink, task sink.Task, saved []byte) (*Driver, error) {
	var writer sink.Writer
	err := graph.Guard(stage.Name, func() (err error) {
		writer, err = stage.Target.Open(ctx, task, saved)
		return err
	})
	if err != nil {
		return nil, orRestart(stage.Name, err)
	}
	return &Driver{
		Stage: stage.Name, Writer: writer, graph: graph, subject: Subject(stage), monitor: monitor, gauge: graph.Gauge(stage.Name),
		held: task.Held, counted: stage.Name != graph.DeadLetterSink(),
	}, nil
}

// guard makes a call into the writer, which for a shuffle is the engine's own.
func (d *Driver) guard(call func() error) error {
	if d.graph == nil {
		return call()
	}
	return d.graph.Guard(d.Stage, call)
}

func (d *Driver) stage(ctx context.Context, stager sink.Stager, records [][]byte) error {
	return orRestart(d.Stage, d.guard(func() error { return stager.Stage(ctx, records) }))
}

// Write takes a batch from any goroutine. A stager gets it now, and keeps it out of sight. For any other
// writer it waits in the outbox or, if there is none, is committed at once.
func (d *Driver) Write(ctx context.Context, records [][]byte, meta []flow.Meta, onRefusal OnRefusal) error {
	stager, stages := d.Writer.(sink.Stager)
	if !stages && d.Outbox != nil {
		d.Outbox.add(records, meta)
		return nil
	}
	d.writing.Lock()
	defer d.writing.Unlock()
	if stages {
		d.staged.Add(int64(len(records)))
		return d.stage(ctx, stager, records)
	}
	if d.failed == nil {
		d.failed = d.Commit(ctx, sink.Output{Records: records}, onRefusal)
	}
	return d.failed
}

// A Cut is a driver's part of a checkpoint.
type Cut struct {
	sink.Prepared
	// Outbox is nil if no records wait.
	Outbox *Outbox
}

// Prepare is called while no batch is being written. With last, the commit makes all output so far visible.
func (d *Driver) Prepare(ctx context.Context, last bool) (*Cut, error) {
	defer d.gauge.Work()()
	var prepared sink.Prepared
	err := d.guard(func() (err error) {
		prepared, err = d.Writer.Prepare(ctx, last)
		return err
	})
	if err != nil {
		return nil, orRestart(d.Stage, err)
	}
	d.prepared.Add(d.staged.Swap(0))
	return &Cut{prepared, d.Outbox.take()}, nil
}

// Sync makes durable what a stager has staged, and lets a writer fix where the outbox's records go. That
// may change the cut's state.
func (d *Driver) Sync(ctx context.Context, cut *Cut) error {
	defer d.gauge.Work()()
	if cut.Sync != nil {
		if err := d.guard(func() error { return cut.Sync(ctx) }); err != nil {
			return orRestart(d.Stage, err)
		}
	}
	if cut.Plan == nil || cut.Outbox == nil {
		return nil
	}
	return flow.InStage(d.Stage, d.monitor.Retry(ctx, d.subject, IsPermanent, func(ctx context.Context) error {
		return d.guard(func() (err error) {
			cut.State, err = cut.Plan(ctx, cut.Outbox.Records())
			return err
		})
	}))
}

// Commit makes output visible, and waits out an outage. Records that the sink refuses go to onRefusal,
// and the commit is repeated without them.
func (d *Driver) Commit(ctx context.Context, output sink.Output, onRefusal OnRefusal) error {
	if err := d.commit(ctx, output, onRefusal); err != nil {
		return err
	}
	written := d.prepared.Swap(0)
	for _, record := range output.Records {
		if record != nil {
			written++
		}
	}
	d.CountWritten(written)
	return nil
}

func (d *Driver) commit(ctx context.Context, output sink.Output, onRefusal OnRefusal) error {
	for {
		err := d.commitOnce(ctx, output)
		if err == nil {
			return nil
		}
		refused, err := leaveOut(output.Records, flow.InStage(d.Stage, err))
		if err == nil {
			err = onRefusal(refused)
		}
		if err != nil {
			return err
		}
	}
}

func (d *Driver) commitOnce(ctx context.Context, output sink.Output) error {
	defer d.gauge.Work()()
	return d.monitor.Retry(ctx, d.subject, endsCommit, func(ctx context.Context) error {
		// Most sinks cannot fence a former owner, so it must not begin a write once its lease may have lapsed.
		if err := d.held(ctx); err != nil {
			return err
		}
		return d.guard(func() error { return d.Writer.Commit(ctx, output) })
	})
}

// CountWritten shows records in health and metrics.
func (d *Driver) CountWritten(n int64) {
	if d.counted {
		d.monitor.Written.Add(n)
	}
	if d.gauge != nil && d.gauge.Role == observe.SinkRole {
		d.gauge.Out.Add(n)
	}
}

// Flush makes records durable and visible, for a driver that has no outbox and one caller. That one counts them.
func (d *Driver) Flush(ctx context.Context, records [][]byte, onRefusal OnRefusal) error {
	stager, stages := d.Writer.(sink.Stager)
	if !stages {
		return d.commit(ctx, sink.Output{Records: records}, onRefusal)
	}
	if err := d.stage(ctx, stager, records); err != nil {
		return err
	}
	const last = true
	cut, err := d.Prepare(ctx, last)
	if err == nil {
		err = d.Sync(ctx, cut)
	}
	if err != nil {
		return err
	}
	d.flushes++
	return d.commit(ctx, sink.Output{Checkpoint: d.flushes, State: cut.State}, onRefusal)
}

// Close logs its error, since nothing is lost by one.
func (d *Driver) Close(log *slog.Logger) {
	if err := d.guard(func() error { return d.Writer.Close() }); err != nil {
		log.Warn("cannot close a sink", "stage", d.Stage, "error", err)
	}
}
