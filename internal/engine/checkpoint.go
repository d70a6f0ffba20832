package engine

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/sink"
)

// maxInlineOutbox is the size above which an outbox goes into a blob.
const maxInlineOutbox = 32 << 10

// A cut is a task at one instant, taken in the pause and saved after it.
type cut struct {
	record   *taskRecord
	outboxes map[string]*outbox
	// syncs run before the save, and may change the record.
	syncs []func(context.Context) error
}

// checkpoint saves the task and then commits its output. Last says that no more records will be fed
// in, and done that none remain.
func (a *attempt) checkpoint(ctx context.Context, last, done bool) (err error) {
	defer a.monitor.busy(a.name)()
	watch := a.timeCheckpoint()
	defer func() { watch.end(err) }()
	c := &cut{outboxes: map[string]*outbox{}}
	if err := a.extendLog(func() error { return a.takeCut(ctx, c, last) }); err != nil {
		return err
	}
	a.monitor.paused.Store(int64(a.paused))
	watch.pause = a.paused
	a.paused, c.record.State = 0, slices.Clone(a.log.Segments)
	if done || len(c.outboxes) > 0 || !bytes.Equal(marshal(c.record), a.saved.Data) {
		before := a.record.blobs()
		for _, sync := range c.syncs {
			if err := sync(ctx); err != nil {
				return err
			}
		}
		if err := a.save(ctx, c.record, done); err != nil {
			return err
		}
		watch.savedAt = time.Now()
		if err := a.commitOutput(ctx, c.outboxes); err != nil {
			return err
		}
		for _, out := range c.outboxes {
			out.free()
		}
		if err := a.deleteUnnamed(ctx, before); err != nil {
			return err
		}
		for split, position := range c.record.Positions {
			a.lanes.commit(split, position.Offset)
		}
	}
	a.setback.clear()
	a.monitor.checkpointed(a.name)
	if clear(a.blobs); last || !a.log.NeedsCompaction() {
		return nil
	}
	// The next checkpoint stores this, with the changes that follow it.
	return a.extendLog(a.log.Compact)
}

// extendLog takes a cut of the state in a pause, and adds it to the log after that.
func (a *attempt) extendLog(cut func() error) error {
	began := time.Now()
	if err := a.lanes.pause(cut); err != nil {
		return err
	}
	a.paused = max(a.paused, time.Since(began))
	a.log.Append(a.addBlob)
	return nil
}

func (a *attempt) addBlob(data []byte) (name string) {
	a.blobCount++
	name = fmt.Sprintf("%d-%d", a.lease.Epoch, a.blobCount)
	a.blobs[name] = data
	return name
}

func (a *attempt) takeCut(ctx context.Context, c *cut, last bool) error {
	if err := a.instance.Flush(); err != nil {
		return err
	}
	if err := a.log.Cut(); err != nil {
		return err
	}
	c.record = &taskRecord{
		Job: a.record.Job, Revision: a.catalog.current().number, Version: a.catalog.current().version(), Saved: a.record.Saved,
		Positions: map[int]flow.Position{}, Watermarks: map[string]int64{}, Sinks: map[string]sinkRecord{},
	}
	for _, stage := range a.instance.Keyed() {
		c.record.Watermarks[stage.State().Name] = stage.Watermark()
	}
	for split, l := range a.lanes.all {
		position := l.Position()
		if len(a.graph.Keyed) == 0 {
			position.MaxEventTime = flow.MinWatermark // nothing needs it, and an idle task then has nothing to save
		}
		c.record.Positions[split] = position
	}
	maps.Copy(c.record.Sinks, a.record.Sinks) // a sink that was removed may come back
	for _, p := range a.ports {
		gauge := a.graph.Gauge(p.name)
		done := gauge.Work()
		prepared, err := p.writer.Prepare(ctx, last)
		done()
		if err != nil {
			return p.orSetback(err)
		}
		if prepared.Sync != nil {
			c.syncs = append(c.syncs, func(ctx context.Context) error {
				defer gauge.Work()()
				return p.orSetback(prepared.Sync(ctx))
			})
		}
		p.prepared.Add(p.staged.Swap(0))
		out := p.takeOutbox()
		c.record.Sinks[p.key] = sinkRecord{State: prepared.State, Settled: out == nil && (prepared.Settled || len(prepared.State) == 0)}
		if out != nil {
			c.outboxes[p.key] = out
			c.syncs = append(c.syncs, func(ctx context.Context) error { return a.addOutbox(ctx, c, p, prepared) })
		}
	}
	return nil
}

// addOutbox puts an outbox into the record, and lets its writer fix where the records go.
func (a *attempt) addOutbox(ctx context.Context, c *cut, p *port, prepared sink.Prepared) (err error) {
	saved := c.record.Sinks[p.key]
	if packed := c.outboxes[p.key].pack(); len(packed) > maxInlineOutbox {
		saved.Blob = a.addBlob(packed)
	} else {
		saved.Outbox = packed
	}
	if prepared.Plan != nil {
		defer a.graph.Gauge(p.name).Work()()
		err = p.monitor.retry(ctx, p.subject, isPermanent, func(ctx context.Context) (err error) {
			saved.State, err = prepared.Plan(ctx, c.outboxes[p.key].records)
			return err
		})
	}
	c.record.Sinks[p.key] = saved
	return inStage(p.name, err)
}

// save stores the new blobs that a record names, and then the record as the next checkpoint.
func (a *attempt) save(ctx context.Context, record *taskRecord, done bool) error {
	record.Saved = time.Now().UnixMilli()
	next := checkpoint.Checkpoint{Number: a.saved.Number + 1, Data: marshal(record), Done: done}
	for _, name := range record.blobs() {
		data, isNew := a.blobs[name]
		if !isNew {
			continue
		}
		sealed := seal(data)
		if err := a.store(ctx, func(ctx context.Context) error { return a.session.PutBlob(ctx, a.lease, name, sealed) }); err != nil {
			return a.inStore(err)
		}
		delete(a.blobs, name)
		a.storedBytes += int64(len(sealed))
	}
	if err := a.store(ctx, func(ctx context.Context) error { return a.session.Commit(ctx, a.lease, next) }); err != nil {
		return a.inStore(err)
	}
	a.saved, a.record = next, record
	a.storedBytes += int64(len(next.Data))
	held := a.holding()
	held.number = next.Number
	a.setHold(held)
	return nil
}

// commitOutput gives each sink its part of the saved checkpoint.
func (a *attempt) commitOutput(ctx context.Context, outboxes map[string]*outbox) error {
	var refused []*flow.BadRecord
	for _, p := range a.ports {
		output := cmp.Or(outboxes[p.key], new(outbox))
		if err := a.commitOutbox(ctx, p, output); err != nil {
			return err
		}
		refused = append(refused, p.faults(output.refused, output.origins)...)
	}
	// Their dead letters go into the next checkpoint, which also drops the list of them.
	a.refused = len(refused) > 0
	return rejectAll(refused, a.instance.Reject)
}

// outputNumber is the number under which the sinks get the saved checkpoint's output.
func (a *attempt) outputNumber() int64 { return cmp.Or(a.record.Amends, a.saved.Number) }

// deleteUnnamed deletes those of the blobs that the saved checkpoint does not name.
func (a *attempt) deleteUnnamed(ctx context.Context, blobs []string) error {
	named := a.record.blobs()
	if blobs = slices.DeleteFunc(blobs, func(name string) bool { return slices.Contains(named, name) }); len(blobs) == 0 {
		return nil
	}
	if err := a.store(ctx, func(ctx context.Context) error { return a.session.DeleteBlobs(ctx, a.lease, blobs) }); err != nil {
		return a.inStore(err)
	}
	return nil
}
