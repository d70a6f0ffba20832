package operators

import (
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/flow/aggregate"
	"github.com/sluice/sluice/internal/state"
	"github.com/sluice/sluice/pipelines"
)

// A keptWindow is a key's total in a window that may be corrected.
type keptWindow[T, R any] struct {
	total aggregate.Total[T, R]
	// isClosed says that its result has left.
	isClosed bool
}

// keeping is tumbling or sliding windows that outlive their results. Each key has its own windows and timers,
// since a late record needs one key's total and not a whole pane.
type keeping[K comparable, T, R any] struct {
	grid
	stage   string
	keep    int64
	spec    aggregate.Spec[T, R]
	windows MapState[int64, keptWindow[T, R]]
}

func addKept[K comparable, T, R any](in Keyed[K, T], name string, windows Windows, spec aggregate.Spec[T, R]) pipelines.Stream[Windowed[K, R]] {
	numbers, _ := state.NewKeyCodec[int64]()
	totals := state.CodecOf(spec.Schema(),
		func(w *state.Writer, kept *keptWindow[T, R]) {
			w.Bool(kept.isClosed)
			kept.total.Write(w)
		},
		func(r *state.Reader, kept *keptWindow[T, R]) { kept.isClosed, kept.total = r.Bool(), spec.Read(r) })
	k := &keeping[K, T, R]{grid: windows.grid(), stage: name, keep: windows.keep.Milliseconds(), spec: spec}
	k.windows.of = state.NewMap("windows", numbers, totals, nil)
	return addProcess(in, name, traits[T]{signature: windows.signature(), judgesLateness: true, recall: flow.Recall{IsTotal: true}},
		Handler[K, T, Windowed[K, R]]{State: []State{k.windows}, onRecord: k.add, OnTimer: k.onTimer})
}

func (k *keeping[K, T, R]) add(c *Context[K, Windowed[K, R]], value *T) error {
	for window, last := k.firstAfter(c.meta.Time), k.lastAt(c.meta.Time); window <= last; window++ {
		end := k.end(window)
		if end+k.keep <= c.turn {
			c.reportLate(min(c.deadline, end+k.keep-1))
			continue
		}
		kept, found := k.windows.Get(c, window)
		if !found {
			kept = keptWindow[T, R]{total: k.spec.New(), isClosed: end <= c.watermark}
			c.scope.SetTimer(end + k.keep - 1)
		}
		if err := kept.total.Add(value, &c.meta, nil); err != nil {
			return err
		}
		k.windows.Set(c, window, kept)
		if !kept.isClosed {
			c.scope.SetTimer(end - 1)
		} else if err := k.emit(c, window, kept, max(end-1, c.watermark)); err != nil {
			return err
		}
	}
	return nil
}

// onTimer is at the end of one window, or of the time for which one is kept, or at both.
func (k *keeping[K, T, R]) onTimer(c *Context[K, Windowed[K, R]]) error {
	at := c.meta.Time
	closing, leaving := k.firstAfter(at), k.firstAfter(at-k.keep)
	for ; k.end(closing) == at+1; closing++ {
		if kept, found := k.windows.Get(c, closing); found && !kept.isClosed {
			kept.isClosed = true
			k.windows.Set(c, closing, kept)
			if err := k.emit(c, closing, kept, at); err != nil {
				return err
			}
		}
	}
	for ; k.end(leaving) == at+1-k.keep; leaving++ {
		k.windows.Delete(c, leaving)
	}
	return nil
}

func (k *keeping[K, T, R]) emit(c *Context[K, Windowed[K, R]], window int64, kept keptWindow[T, R], at int64) error {
	result := Windowed[K, R]{Key: c.Key(), Start: k.show(k.start(window)), End: k.show(k.end(window)), Final: true}
	return emitMade(c, k.stage, &result, flow.ComputedAt(at), func() (err error) {
		result.Value, err = kept.total.Result(earlyResult)
		return err
	})
}
