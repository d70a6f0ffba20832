package flow

import (
	"sync/atomic"
	"time"
)

// An Outlet is where one partition of a keyed stage puts its results and its late records.
type Outlet[T, U any] struct {
	// Results wait for the next Send.
	Results Batch[U]

	in    *Instance
	stage string
	out   Output[U]

	lateOut   Output[T] // nil if nothing reads late records
	lateTakes func(T) bool
	late      Batch[T]
	rejects   []lateInput[T]
	lateCount int
	example   lateInput[T]
	due       atomic.Int64

	// These pace a burst.
	slicer
	steps, spilled         int
	sliceBegan, burstBegan time.Time
	resume                 resumption
}

type lateInput[T any] struct {
	value T
	meta  Meta
	Lateness
}

// Late takes an input that a result has missed. Unless a stream reads those or the job drops them, it is a bad record.
func (o *Outlet[T, U]) Late(value T, meta Meta, late Lateness) {
	o.lateCount, o.example.meta, o.example.Lateness = o.lateCount+late.Records, meta, late
	switch {
	case o.lateOut != nil && (o.lateTakes == nil || o.lateTakes(value)):
		o.late.Add(value, meta)
	case !o.in.graph.Policy.DropLate:
		o.rejects = append(o.rejects, lateInput[T]{value, meta, late})
	default:
		o.in.Monitor.Dropped.Add(int64(late.Records))
	}
}

func (o *Outlet[T, U]) sendLate() error {
	for _, r := range o.rejects {
		if err := Reject(o.in, o.stage, r.value, r.meta, o.in.lateError(r.meta, r.Lateness)); err != nil {
			return err
		}
	}
	o.in.noteLate(o.stage, o.lateCount, o.example.meta)
	if len(o.rejects) == 0 { // Those are listed as bad records.
		o.in.explainLate(o.stage, o.lateCount, o.example.meta, o.example.Lateness)
	}
	o.lateCount, o.rejects = 0, nil
	return o.late.Send(o.lateOut)
}

// Spill passes the results on if there are enough for a batch.
func (o *Outlet[T, U]) Spill() error {
	if len(o.Results.Values) < BatchSize {
		return nil
	}
	o.spilled += len(o.Results.Values)
	return o.Results.Send(o.out)
}

// Send passes on all that waits.
func (o *Outlet[T, U]) Send() error {
	o.steps, o.spilled, o.burstBegan = 0, 0, time.Time{}
	if o.lateCount > 0 {
		if err := o.sendLate(); err != nil {
			return err
		}
	}
	return o.Results.Send(o.out)
}

// ShowDue tells the monitor the event time at which the next result is due, or [MaxWatermark].
func (o *Outlet[T, U]) ShowDue(at int64) { o.due.Store(at) }

// Advance sends all that waits, and then the progress. A partition that awaits something is not
// idle, or later stages would move on and find its results late.
func (o *Outlet[T, U]) Advance(progress Progress, awaits bool) error {
	if err := o.Send(); err != nil {
		return err
	}
	if o.lateOut != nil {
		if err := o.lateOut.Advance(progress); err != nil {
			return err
		}
	}
	if awaits {
		progress = Progress{Watermark: progress.Watermark, Reached: progress.Reached}
	}
	return o.out.Advance(progress)
}
