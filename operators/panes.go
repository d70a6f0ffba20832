package operators

import (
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
	// round is when the last round of early results began before the total changed. It is saved unless it is 0.
	round int64
}

func paneForm[T, R any](spec aggregate.Spec[T, R]) state.Form[paneEntry[T, R]] {
	return state.Form[paneEntry[T, R]]{
		Write: func(w *state.Writer, e *paneEntry[T, R]) {
			e.total.Write(w)
			if e.round != 0 {
				w.Int(e.round)
			}
		},
		Read: func(r *state.Reader, e *paneEntry[T, R]) {
			e.total = spec.Read(r)
			if r.More() && !r.IsFormat1() {
				e.round = r.Int()
			}
		},
	}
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

	backend   *state.Backend
	table     *state.Table[K, paneEntry[T, R]]
	byKey     grouping[K, *paneEntry[T, R]]
	blocks    blocks[K, T, R]
	watermark int64
	open      int64 // the first window that has not closed
	place     int   // in the rows of the batch at hand

	// closing is the first final result that is still to come, and showing the first early one of a round.
	closing, showing position
	// closed has that of each key group, if the stage was restored in the middle of a window.
	closed *[state.Groups][]byte
	// owed holds the results that have been worked out, and that a pause kept from leaving.
	owed  *state.Queue[owedResult[K, T, R]]
	early earlyRounds
}

func addPanes[K comparable, I, T, R any](from flow.Keyed[K, I], name string, windows Windows, spec aggregate.Spec[T, R], take intake[I, T, R]) pipelines.Stream[Windowed[K, R]] {
	g := windows.grid()
	return pipelines.Stream[Windowed[K, R]](flow.AddKeyed(from, flow.KeyedSpec[K, I, Windowed[K, R]]{
		Name: name, Signature: windows.signature() + ", " + spec.Schema(), AwaitsTime: true,
		Recall: flow.Recall{IsWindow: true, Since: func(at int64) int64 { return g.start(g.firstAfter(at)) }},
		Open: func(in *flow.Instance, backend *state.Backend, keys state.Codec[K], out *flow.Outlet[I, Windowed[K, R]]) flow.Partition[K, I] {
			p := &panes[K, I, T, R]{intake: take, locator: locator{grid: g}, stage: name, spec: spec, in: in, out: out, backend: backend, blocks: blocks[K, T, R]{}}
			p.table, p.owed = state.NewTable(backend, keys, paneForm(spec)), newOwedResults(backend, keys, spec)
			p.table.Prefetch = func(e *paneEntry[T, R]) int { return e.total.Prefetch() }
			p.table.FromFormat1(p.fromFormat1)
			if p.overlap() >= 2*blockFanOut {
				p.table.KeepDecoded() // since blocks are made of cached panes
			}
			p.Resume(flow.MinWatermark)
			p.early.start(in, windows.early, func() error {
				p.showing = position{window: flow.MinWatermark}
				return p.endBurst(p.fireDue())
			})
			return p
		},
	}))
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

func (p *panes[K, I, T, R]) addTo(pane *state.Pane[K, paneEntry[T, R]], batch *flow.KeyedBatch[K, I], rows []int32) (err error) {
	for _, run := range p.table.FindRuns(pane, batch.Keys, rows) {
		same, row := rows[run.From:run.To], rows[run.From]
		if !run.Found { // An earlier run may have added it, or it may be out of the cache.
			if run.Entry, err = p.table.Find(pane, batch.Keys[row], batch.Groups[row]); err != nil {
				return flow.Downstream(err)
			}
		}
		if run.Entry == state.None {
			total, err := p.first(&batch.Values[row], &batch.Meta[row])
			if err != nil {
				return err
			}
			run.Entry, same = p.table.Add(pane, batch.Keys[row], batch.Groups[row]), same[1:]
			pane.Entries[run.Entry].Value.total = total
			p.place++
		}
		entry := &pane.Entries[run.Entry].Value
		p.table.Touch(pane, run.Entry)
		entry.round = p.early.began
		if err := p.more(entry.total, &batch.Batch, same, &p.place); err != nil {
			return err
		}
	}
	return flow.Downstream(p.backend.Trim())
}

// sharingPane returns the first row, which has just been located, and a few after it that are in its pane too.
func (p *panes[K, I, T, R]) sharingPane(metas []flow.Meta, rows []int32, id state.PaneID) []int32 {
	n := 1
	for id == p.id && n < min(len(rows), state.PrefetchRun) && p.holds(metas[rows[n]].Time, metas[rows[n]].Watermark) {
		n++
	}
	return rows[:n]
}
