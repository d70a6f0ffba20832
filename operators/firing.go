package operators

import (
	"cmp"
	"iter"
	"slices"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/flow/aggregate"
	"github.com/sluice/sluice/internal/state"
)

// A firing gives results of one window.
type firing[K comparable, I, T, R any] struct {
	*panes[K, I, T, R]
	window int64
	result Windowed[K, R]
	meta   flow.Meta
	// pause says that it is time for one. Results that must be worked out all the same are owed.
	pause bool
	// isPartial says that the window began before the stage did, so that its results are withheld.
	isPartial bool
	parts     []aggregate.Total[T, R]
	group     state.Group
	emit      func() error
}

func (p *panes[K, I, T, R]) newFiring(window int64, final bool) *firing[K, I, T, R] {
	f := &firing[K, I, T, R]{panes: p, window: window, meta: flow.ComputedAt(p.end(window) - 1)}
	f.result = Windowed[K, R]{Start: p.show(p.start(window)), End: p.show(p.end(window)), Final: final}
	wholeFrom, found := p.in.WholeFrom[p.stage]
	f.emit, f.isPartial = f.emitParts, found && p.start(window) < wholeFrom
	return f
}

// fireSome moves a position on within the window.
func (f *firing[K, I, T, R]) fireSome(at *position, ids []state.PaneID, kept blocks[K, T, R]) (done bool, _ error) {
	if !f.startsWithinGroup(*at) {
		if isCached, err := f.table.Load(ids); err != nil {
			return false, err
		} else if isCached {
			return f.fromCache(at, f.runs(kept, f.window, ids))
		}
	}
	clear(kept)
	return f.fromRows(at, ids)
}

// fromCache gives a small window at once, and a large one a key group at a time, so that little can be owed.
func (f *firing[K, I, T, R]) fromCache(at *position, runs []run[K, T, R]) (done bool, _ error) {
	isLarge := slices.ContainsFunc(runs, func(r run[K, T, R]) bool { return f.table.AreMany(len(r)) })
	var wanted [state.Groups]bool
	next := 0
	if len(at.place) > 0 {
		next = int(at.place[0])
	}
	for isEnough := false; next < state.Groups && !isEnough; next++ {
		wanted[next] = f.backend.HasGroup(state.Group(next)) && (f.closed == nil || !f.hasLeft(position{f.window, []byte{byte(next)}}))
		isEnough = isLarge && wanted[next]
	}
	for key, entries := range f.byKeys(runs, &wanted) {
		if err := f.fire(key, entries); err != nil {
			return false, err
		}
	}
	at.place = []byte{byte(next)}
	return next == state.Groups, nil
}

// byKeys yields each key of some groups with its totals, and sets the firing's group.
func (f *firing[K, I, T, R]) byKeys(runs []run[K, T, R], wanted *[state.Groups]bool) iter.Seq2[K, []*paneEntry[T, R]] {
	return func(yield func(K, []*paneEntry[T, R]) bool) {
		if len(runs) == 1 {
			only := make([]*paneEntry[T, R], 1)
			for i := range runs[0] {
				e := &runs[0][i]
				only[0], f.group = &e.Value, e.Group
				if wanted[e.Group] && !yield(e.Key, only) {
					return
				}
			}
			return
		}
		defer f.byKey.reset()
		f.gather(runs, wanted)
		for of, entries := range f.byKey.all() {
			f.group = of.group
			if !yield(of.key, entries) {
				return
			}
		}
	}
}

// fromRows gives a few results in the order of their places.
func (f *firing[K, I, T, R]) fromRows(at *position, ids []state.PaneID) (done bool, _ error) {
	ids = slices.DeleteFunc(slices.Clone(ids), func(id state.PaneID) bool { return id.First > f.window })
	rows, err := f.table.Rows(ids, at.place)
	var entries []*paneEntry[T, R]
	for i := 0; i < len(rows) && err == nil && !f.pause; i++ {
		row := &rows[i]
		entries = entries[:0]
		if !f.hasLeft(position{f.window, row.Place}) {
			for j := range row.Values {
				entries = append(entries, &row.Values[j])
			}
			err = f.fire(row.Key, entries)
		}
		if f.pause || i == len(rows)-1 {
			at.place = state.After(row.Place)
		}
	}
	return len(rows) == 0, cmp.Or(err, f.backend.Trim())
}

// fire gives a key's result, unless that is an early one which has not changed.
func (f *firing[K, I, T, R]) fire(key K, entries []*paneEntry[T, R]) (err error) {
	wanted := f.result.Final
	f.parts = f.parts[:0]
	for _, entry := range entries {
		f.parts, wanted = append(f.parts, entry.total), wanted || entry.round >= f.early.previous
	}
	f.result.Key, f.result.Value = key, *new(R)
	if wanted && !f.isPartial {
		err = flow.Try(f.in, f.stage, &f.result, f.meta, f.emit)
	}
	if err == nil && !f.pause {
		f.pause, err = f.out.Pace()
	}
	return err
}

func (f *firing[K, I, T, R]) emitParts() (err error) {
	total, last := f.parts[0], f.result.Final && f.overlap() == 1
	if len(f.parts) > 1 {
		if total, err = f.spec.Merged(f.parts); err != nil {
			return err
		}
		last = true
	}
	if f.pause {
		f.owed.Push(f.group, owedResult[K, T, R]{f.result.Key, f.window, f.result.Final, total, f.owed.Len()})
	} else if f.result.Value, err = total.Result(last); err == nil {
		f.out.Results.Add(f.result, f.meta)
	}
	return err
}

type owedResult[K comparable, T, R any] struct {
	key    K
	window int64
	final  bool
	total  aggregate.Total[T, R]
	// number keeps them in the order in which they were worked out.
	number int
}

func newOwedResults[K comparable, T, R any](backend *state.Backend, keys state.Codec[K], spec aggregate.Spec[T, R]) *state.Queue[owedResult[K, T, R]] {
	codec := state.CodecOf(spec.Schema(),
		func(w *state.Writer, o *owedResult[K, T, R]) {
			keys.Write(w, &o.key)
			w.Int(o.window)
			w.Bool(o.final)
			o.total.Write(w)
			w.Int(int64(o.number))
		},
		func(r *state.Reader, o *owedResult[K, T, R]) {
			keys.Read(r, &o.key)
			o.window, o.final, o.total, o.number = r.Int(), r.Bool(), spec.Read(r), int(r.Int())
		})
	return state.NewQueue(backend, codec, func(o *owedResult[K, T, R]) state.Order { return state.Order{o.window, int64(o.number)} })
}

func (p *panes[K, I, T, R]) payOwed() (pause bool, err error) {
	if p.owed.Len() == 0 {
		return false, nil
	}
	var (
		owed  owedResult[K, T, R]
		f     *firing[K, I, T, R]
		entry paneEntry[T, R]
	)
	for entries := []*paneEntry[T, R]{&entry}; !pause && err == nil && p.owed.Len() > 0; pause = f.pause {
		if _, err = p.owed.Pop(&owed); err != nil {
			return false, err
		}
		if f == nil || f.window != owed.window || f.result.Final != owed.final {
			f = p.newFiring(owed.window, owed.final)
		}
		entry = paneEntry[T, R]{owed.total, state.Never}
		err = f.fire(owed.key, entries)
	}
	return pause, err
}
