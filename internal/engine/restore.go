package engine

import (
	"context"
	"fmt"
	"runtime"
	"slices"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/panics"
	"github.com/sluice/sluice/sink"
)

// The outboxes of one sink share this many bytes among a job's tasks, but each gets minOutbox.
const (
	outboxBudget = 32 << 20
	minOutbox    = 1 << 20
)

// restore brings the task back to its last checkpoint and finishes that checkpoint's commit. It
// writes nothing until all that is stored has been read and found whole.
func (a *attempt) restore(ctx context.Context) error {
	if err := a.reopen(ctx); err != nil {
		return err
	}
	if err := a.restoreState(ctx); err != nil {
		return a.inStore(err)
	}
	defer a.monitor.busy(a.name)()
	outboxes, err := a.readOutboxes(ctx)
	if err != nil {
		return a.inStore(err)
	}
	if err := a.openPorts(ctx); err != nil {
		return err
	}
	if a.saved.Number > 0 {
		a.Log.Debug("restored a task", "task", a.name, "checkpoint", a.saved.Number)
		if err := a.commitOutput(ctx, outboxes); err != nil {
			return err
		}
	}
	a.restored = true
	a.checkWatermarks()
	for _, lane := range a.lanes.all {
		lane.Commit(lane.Offset())
	}
	if err := a.resumeStages(); err != nil {
		return err
	}
	return a.sweepBlobs(ctx)
}

func (a *attempt) reopen(ctx context.Context) error {
	defer a.monitor.busy(a.name)()
	if err := a.decodeSaved(ctx); err != nil {
		return a.inStore(err)
	}
	a.instance = a.newInstance(ctx)
	return a.openLanes(ctx)
}

func (a *attempt) resumeStages() error {
	job := a.catalog.current()
	readings := job.stateReadings(a.record.Version)
	for _, stage := range a.instance.Keyed() {
		watermark, saved := a.record.Watermarks[stage.State().Name]
		// A stage whose inputs had all ended may have gained one. If not, it hears of their ends again, unless they are tasks that are done.
		mayReopen := watermark == flow.MaxWatermark && (job.isOneTask() || a.record.Version != job.version())
		if saved && !mayReopen && !readings[stage.State().Name].Dropped {
			if err := stage.Resume(watermark); err != nil {
				return err
			}
		}
		if a.settling == nil {
			continue
		}
		if floor, found := a.settling.floors[stage.State().Name]; found {
			if err := stage.Raise(floor); err != nil {
				return err
			}
		}
	}
	return nil
}

func (a *attempt) newInstance(ctx context.Context) *flow.Instance {
	in := a.graph.NewInstance(ctx)
	in.Partitions, in.Late, in.Bad, in.Origin, in.Retry = 2*runtime.GOMAXPROCS(0), a.noteLate, a.noteBad, a.origin, a.monitor.retry
	in.Unmatched, in.Future = a.noteUnmatched, a.noteFuture
	in.Write = func(name string, records [][]byte, meta []flow.Meta) error {
		return a.ports[slices.IndexFunc(a.ports, func(p *port) bool { return p.name == name })].write(ctx, records, meta)
	}
	return in
}

func (a *attempt) inStore(err error) error {
	return fmt.Errorf("%s: task %s: %w", a.storeLabel(), a.name, err)
}

func (a *attempt) decodeSaved(ctx context.Context) (err error) {
	job := a.catalog.current()
	if a.saved.Number == 0 {
		a.record = &taskRecord{Job: job.ID}
		return nil
	}
	if a.record, err = unmarshal[taskRecord](a.saved.Data); err != nil {
		return err
	}
	if a.record.Job != job.ID {
		return damaged("it belongs to another job")
	}
	if a.record.Revision <= job.number {
		return nil
	}
	// The last owner knew of queues that this worker has not heard of.
	if err = a.store(ctx, a.catalog.load); err == nil && a.record.Revision > a.catalog.current().number {
		err = wentBack("the job record")
	}
	return err
}

func (a *attempt) restoreState(ctx context.Context) error {
	defer a.monitor.loading(a.name)()
	for _, stage := range a.instance.Keyed() {
		a.log.Stages = append(a.log.Stages, stage.State())
	}
	a.log.Segments = slices.Clone(a.record.State)
	contents := make([][]byte, len(a.log.Segments))
	for i, segment := range a.log.Segments {
		var err error
		if contents[i], err = a.inlineOrBlob(ctx, segment.Data, segment.Blob); err != nil {
			return err
		}
	}
	readings := a.catalog.current().stateReadings(a.record.Version)
	if err := panics.Call(func() error { return a.log.Restore(contents, readings) }); err != nil {
		return damaged(err.Error())
	}
	if len(readings) == 0 {
		return nil
	}
	// A log holds one version's state, so the next checkpoint saves all of it anew.
	if err := a.log.Rewrite(); err != nil {
		return err
	}
	a.log.Append(a.addBlob)
	return nil
}

func (a *attempt) readOutboxes(ctx context.Context) (map[string]*outbox, error) {
	outboxes := map[string]*outbox{}
	for name, saved := range a.record.Sinks {
		if !saved.Settled && !a.writesTo(name) {
			return nil, fmt.Errorf("it holds unfinished output for %q, a sink which the pipeline no longer has; put the sink back, run the job and stop it cleanly, and then remove it", name)
		}
		data, err := a.inlineOrBlob(ctx, saved.Outbox, saved.Blob)
		if err == nil {
			outboxes[name], err = unpackOutbox(data)
		}
		if err == nil {
			err = a.readRefusals(ctx, outboxes[name], saved.Refused)
		}
		if err != nil {
			return nil, err
		}
	}
	return outboxes, nil
}

// writesTo says whether the task feeds the sink or shuffle that a checkpoint files under a key.
func (a *attempt) writesTo(key string) bool {
	if i := slices.IndexFunc(a.graph.Sinks, func(s *flow.Sink) bool { return sinkKey(s) == key }); i >= 0 {
		return a.instance.LeadsTo(a.graph.Sinks[i].Name)
	}
	return a.shuffleInto(key) != nil && a.instance.LeadsTo(key)
}

func (a *attempt) inlineOrBlob(ctx context.Context, data []byte, blob string) ([]byte, error) {
	if blob == "" {
		return data, nil
	}
	err := a.store(ctx, func(ctx context.Context) (err error) {
		data, err = readBlob(ctx, a.session, a.name, blob)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("blob %s: %w", blob, err)
	}
	return data, nil
}

func (a *attempt) openPorts(ctx context.Context) error {
	// Opening a writer may tidy up after earlier owners, which only the present one may do.
	if err := a.presence.await(ctx); err != nil {
		return err
	}
	limit := max(outboxBudget/len(a.catalog.current().tasks()), minOutbox)
	for _, stage := range a.graph.Sinks {
		if !a.instance.LeadsTo(stage.Name) {
			continue
		}
		p := &port{job: a.job, name: stage.Name, key: sinkKey(stage), subject: fmt.Sprintf("sink %q", stage.Name), immediate: a.Immediate, limit: limit, full: a.early}
		p.reject, p.counted = a.instance.Reject, stage.Name != a.graph.DeadLetterSink()
		task := sink.Task{Job: a.sinkJob(a.catalog.current(), stage.Name), Name: a.name, Epoch: a.lease.Epoch, Checkpoint: a.outputNumber(), Held: a.presence.await}
		var err error
		if p.writer, err = stage.Target.Open(ctx, task, a.record.Sinks[p.key].State); err != nil {
			return p.orSetback(err)
		}
		p.stager, _ = p.writer.(sink.Stager)
		a.ports = append(a.ports, p)
	}
	return a.openSenders(limit)
}

// sweepBlobs deletes what earlier owners wrote and never committed, or had no time to delete.
func (a *attempt) sweepBlobs(ctx context.Context) error {
	var names []string
	err := a.store(ctx, func(ctx context.Context) (err error) {
		names, err = a.session.Blobs(ctx, a.name)
		return err
	})
	if err != nil {
		return a.inStore(err)
	}
	return a.deleteUnnamed(ctx, names)
}
