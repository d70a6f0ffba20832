package operators

import (
	"cmp"
	"iter"
	"slices"
	"sort"
	"time"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/flow/aggregate"
	"github.com/sluice/sluice/internal/state"
	"github.com/sluice/sluice/pipelines"
)

// An intake is how inputs of type I, which are records or totals of them, get into a total.
type intake[I, T, R any] struct {
	// first makes the total of a key's first input in a pane.
	first func(*I, *flow.Meta) (aggregate.Total[T, R], error)
	// more adds the inputs in some rows, and counts each that it has added.
	more    func(total aggregate.Total[T, R], batch *flow.Batch[I], rows []int32, added *int) error
	records func(I) int
}

type paneEntry[T, R any] struct {
	total aggregate.Total[T, R]
	// emitted says that an early result has shown the total as it is. It is not saved.
	emitted bool
}

// panes keeps tumbling and sliding windows. Records that are in the same windows share a pane. It has
// a table of its own, and no timers, so that a window of many keys closes in one scan.
type panes[K comparable, I, T, R any] struct {
	intake[I, T, R]
	locator
	stage string
	spec  aggregate.Spec[T, R]
	in    *flow.Instance
	out   *flow.Outlet[I, Windowed[K, R]]

	table     *state.Table[K, paneEntry[T, R]]
	byKey     grouping[K, *paneEntry[T, R]]
	blocks    blocks[K, T, R]
	watermark int64
	open      int64 // the first window that has not closed
	place     int   // in the rows of the batch at hand
}

func addPanes[K comparable, I, T, R any](from flow.Keyed[K, I], name string, windows Windows, spec aggregate.Spec[T, R], take intake[I, T, R]) pipelines.Stream[Windowed[K, R]] {
	entries := state.CodecOf(spec.Schema(),
		func(w *state.Writer, e *paneEntry[T, R]) { e.total.Write(w) },
		func(r *state.Reader, e *paneEntry[T, R]) { e.total = spec.Read(r) })
	return pipelines.Stream[Windowed[K, R]](flow.AddKeyed(from, flow.KeyedSpec[K, I, Windowed[K, R]]{
		Name: name, Signature: windows.signature() + ", " + spec.Schema(), AwaitsTime: true,
		Open: func(in *flow.Instance, keys state.Codec[K], out *flow.Outlet[I, Windowed[K, R]]) flow.Partition[K, I] {
			p := &panes[K, I, T, R]{intake: take, locator: locator{grid: windows.grid()}, stage: name, spec: spec, in: in, out: out, table: state.NewTable(keys, entries), blocks: blocks[K, T, R]{}}
			p.table.Prefetch, p.table.FromFormat1 = func(e *paneEntry[T, R]) int { return e.total.Prefetch() }, p.fromFormat1
			p.Resume(flow.MinWatermark)
			if windows.early > 0 {
				every(in, windows.early, p.fireEarly)
			}
			return p
		},
	}))
}

func (p *panes[K, I, T, R]) State() state.Saver { return p.table }

func (p *panes[K, I, T, R]) Resume(watermark int64) {
	p.watermark, p.open = watermark, p.firstAfter(watermark)
}

func (p *panes[K, I, T, R]) Process(batch *flow.KeyedBatch[K, I]) error {
	p.place = 0
	err := batch.EachRange(p.in, p.stage, &p.place, func(end int) error {
		for p.place < end {
			rows := batch.Rows[p.place:end]
			value, meta := &batch.Values[rows[0]], &batch.Meta[rows[0]]
			// The stage's own watermark is the higher one only for a queue that was idle or is new.
			watermark := max(meta.Watermark, p.watermark)
			id, late := p.locate(meta.Time, watermark)
			if id.First > id.Last {
				p.place++
			} else if err := p.addTo(p.table.Pane(id), batch, p.sharingPane(batch.Meta, rows, id)); err != nil {
				return err
			}
			if late {
				p.out.Late(*value, *meta, flow.Lateness{Deadline: p.end(p.id.First) - 1, Watermark: watermark, Records: p.records(*value)})
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return p.out.Send()
}

func (p *panes[K, I, T, R]) addTo(pane *state.Pane[K, paneEntry[T, R]], batch *flow.KeyedBatch[K, I], rows []int32) error {
	for _, run := range p.table.FindRuns(pane, batch.Keys, rows) {
		same, row := rows[run.From:run.To], rows[run.From]
		if !run.Found {
			run.Entry, run.Found = pane.Find(batch.Keys[row]) // an earlier run may have added it
		}
		if !run.Found {
			total, err := p.first(&batch.Values[row], &batch.Meta[row])
			if err != nil {
				return err
			}
			run.Entry, same = int32(len(pane.Keys)), same[1:]
			pane.Put(batch.Keys[row], batch.Groups[row], paneEntry[T, R]{total: total})
			p.place++
		}
		entry := &pane.Values[run.Entry]
		pane.Touch(run.Entry)
		entry.emitted = false
		if err := p.more(entry.total, &batch.Batch, same, &p.place); err != nil {
			return err
		}
	}
	return nil
}

// sharingPane returns the first row, which has just been located, and a few after it that are in its pane too.
func (p *panes[K, I, T, R]) sharingPane(metas []flow.Meta, rows []int32, id state.PaneID) []int32 {
	n := 1
	for id == p.id && n < min(len(rows), state.PrefetchRun) && p.holds(metas[rows[n]].Time, metas[rows[n]].Watermark) {
		n++
	}
	return rows[:n]
}

func (p *panes[K, I, T, R]) Advance(progress flow.Progress) error {
	closed := p.open
	p.Resume(progress.Watermark)
	for window, ids := range p.windows(closed, p.open) {
		if err := p.fire(window, p.runs(p.blocks, window, ids), finalResult); err != nil {
			return err
		}
		for _, id := range slices.Clone(ids[:sort.Search(len(ids), func(i int) bool { return ids[i].Last > window })]) {
			p.table.Drop(id)
		}
	}
	if floorDivide(closed, blockFanOut) != floorDivide(p.open, blockFanOut) {
		p.blocks.dropBefore(p.open)
	}
	return p.out.Advance(progress, len(p.table.IDs()) > 0)
}

// windows yields those from one up to another that have panes, in order, each with the panes that may be in it.
func (p *panes[K, I, T, R]) windows(from, to int64) iter.Seq2[int64, []state.PaneID] {
	return func(yield func(int64, []state.PaneID) bool) {
		for window := from; window < to; window++ {
			ids := p.table.IDs()
			ids = ids[sort.Search(len(ids), func(i int) bool { return ids[i].Last >= window }):]
			if len(ids) == 0 {
				return
			}
			ids = ids[:sort.Search(len(ids), func(i int) bool { return ids[i].Last >= ids[0].Last+p.overlap() })]
			if ids[0].First > window {
				window = max(window, slices.MinFunc(ids, func(a, b state.PaneID) int { return cmp.Compare(a.First, b.First) }).First)
			}
			if window >= to || !yield(window, ids[:sort.Search(len(ids), func(i int) bool { return ids[i].Last >= window+p.overlap() })]) {
				return
			}
		}
	}
}

// totals yields each key that the runs hold with its totals, or only the keys that have changed.
func (p *panes[K, I, T, R]) totals(runs []run[K, T, R], all bool) iter.Seq2[K, []aggregate.Total[T, R]] {
	return func(yield func(K, []aggregate.Total[T, R]) bool) {
		parts := make([]aggregate.Total[T, R], 1, len(runs))
		if len(runs) == 1 {
			entries := runs[0].entries
			for i, key := range runs[0].keys {
				parts[0] = entries[i].total
				if (all || !entries[i].emitted) && !yield(key, parts) {
					return
				}
			}
			return
		}
		defer p.byKey.reset()
		p.gather(runs)
		for key, entries := range p.byKey.all() {
			wanted := all
			parts = parts[:0]
			for _, entry := range entries {
				parts, wanted = append(parts, entry.total), wanted || !entry.emitted
			}
			if wanted && !yield(key, parts) {
				return
			}
		}
	}
}

func (p *panes[K, I, T, R]) fire(window int64, runs []run[K, T, R], final bool) error {
	blank := Windowed[K, R]{Start: p.show(p.start(window)), End: p.show(p.end(window)), Final: final}
	meta := flow.ComputedAt(p.end(window) - 1)
	var (
		result Windowed[K, R]
		parts  []aggregate.Total[T, R]
	)
	emit := func() (err error) {
		total, last := parts[0], final && p.overlap() == 1
		if len(parts) > 1 {
			if total, err = p.spec.Merged(parts); err != nil {
				return err
			}
			last = true
		}
		if result.Value, err = total.Result(last); err == nil {
			p.out.Results.Add(result, meta)
		}
		return err
	}
	for key, totals := range p.totals(runs, final) {
		result, parts = blank, totals
		result.Key = key
		if err := flow.Try(p.in, p.stage, &result, meta, emit); err != nil {
			return err
		}
		if err := p.out.Spill(); err != nil {
			return err
		}
	}
	return nil
}

func (p *panes[K, I, T, R]) fireEarly() error {
	once := blocks[K, T, R]{} // The panes of open windows still change.
	for window, ids := range p.windows(p.open, flow.MaxWatermark) {
		if err := p.fire(window, p.runs(once, window, ids), earlyResult); err != nil {
			return err
		}
	}
	for _, id := range p.table.IDs() {
		for i, entries := 0, p.table.Pane(id).Values; i < len(entries); i++ {
			entries[i].emitted = true
		}
	}
	return p.out.Send()
}

// every makes a call at an interval of the wall clock, while no record is being processed.
func every(in *flow.Instance, interval time.Duration, do func() error) {
	due := in.Now().Add(interval).UnixMilli()
	in.OnTick(func(now int64) error {
		defer func() { in.WakeAt(due) }()
		if now < due {
			return nil
		}
		due = now + interval.Milliseconds()
		return do()
	})
}
