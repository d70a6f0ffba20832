package flow

// An Outlet is where one partition of a keyed stage puts its results and its late records.
type Outlet[T, U any] struct {
	// Results wait for the next Send.
	Results Batch[U]

	in    *Instance
	stage string
	out   Output[U]

	lateOut   Output[T] // nil if nothing reads late records
	late      Batch[T]
	lateCount int
	example   Meta
}

// Late takes an input that stands for some number of late records.
func (o *Outlet[T, U]) Late(value T, meta Meta, records int) {
	if o.lateCount, o.example = o.lateCount+records, meta; o.lateOut != nil {
		o.late.Add(value, meta)
	}
}

// Spill passes the results on if there are enough for a batch.
func (o *Outlet[T, U]) Spill() error {
	if len(o.Results.Values) < BatchSize {
		return nil
	}
	return o.Results.Send(o.out)
}

// Send passes on all that waits.
func (o *Outlet[T, U]) Send() error {
	if o.lateCount > 0 {
		o.in.Late(o.stage, o.lateCount, o.example)
		o.lateCount = 0
		if err := o.late.Send(o.lateOut); err != nil {
			return err
		}
	}
	return o.Results.Send(o.out)
}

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
