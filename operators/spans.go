package operators

import (
	"slices"
	"sort"
	"time"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/flow/aggregate"
	"github.com/sluice/sluice/internal/state"
	"github.com/sluice/sluice/pipelines"
)

// A span is an open window whose bounds come from its records.
type span[T, R any] struct {
	start, end int64
	records    int
	total      aggregate.Total[T, R]
	// emitted says that an early result has shown the total as it is.
	emitted bool
}

// Each saved span begins with one of these, and the last is followed by noSpan.
const noSpan, changedSpan, emittedSpan = 0, 1, 2

func writeSpans[T, R any](w *state.Writer, open *[]span[T, R]) {
	for _, s := range *open {
		if s.emitted {
			w.Uint(emittedSpan)
		} else {
			w.Uint(changedSpan)
		}
		w.Int(s.start)
		w.Int(s.end - s.start)
		w.Int(int64(s.records))
		s.total.Write(w)
	}
	w.Uint(noSpan)
}

func readSpans[T, R any](r *state.Reader, spec aggregate.Spec[T, R], open []span[T, R]) []span[T, R] {
	for head := r.Uint(); head != noSpan; head = r.Uint() {
		start := r.Int()
		open = append(open, span[T, R]{start: start, end: start + r.Int(), records: int(r.Int()), total: spec.Read(r), emitted: head == emittedSpan})
	}
	return open
}

func blankResult[K comparable, T, R any](key K, w span[T, R], final bool) Windowed[K, R] {
	return Windowed[K, R]{Key: key, Start: time.UnixMilli(w.start).UTC(), End: time.UnixMilli(w.end).UTC(), Final: final}
}

// joinSession adds a record to a key's sessions, which are in order of time. A failure changes no bounds.
func joinSession[T, R any](sessions *[]span[T, R], spec aggregate.Spec[T, R], gap int64, value *T, meta *flow.Meta) (err error) {
	open, start, end := *sessions, meta.Time, meta.Time+gap
	if n := len(open); n > 0 && open[n-1].start <= start && start < open[n-1].end {
		last := &open[n-1]
		if err = last.total.Add(value, meta, nil); err == nil {
			last.end, last.emitted = max(last.end, end), false
		}
		return err
	}
	from := sort.Search(len(open), func(i int) bool { return open[i].end > meta.Time })
	to := from
	for to < len(open) && open[to].start < end {
		start, end, to = min(start, open[to].start), max(end, open[to].end), to+1
	}
	var total aggregate.Total[T, R]
	switch to - from {
	case 0:
		total = spec.New()
	case 1:
		total = open[from].total
	default: // no session is shorter than the gap, so a record bridges two at most
		total, err = spec.Merged([]aggregate.Total[T, R]{open[from].total, open[from+1].total})
	}
	if err == nil {
		err = total.Add(value, meta, nil)
	}
	if err == nil {
		*sessions = slices.Replace(open, from, to, span[T, R]{start: start, end: end, total: total})
	}
	return err
}

// spans keeps counted windows, and sessions in time order, on the state and timers that users have.
type spans[K comparable, T, R any] struct {
	Windows
	stage string
	spec  aggregate.Spec[T, R]
	open  ValueState[[]span[T, R]] // in order of time
}

func newSpans[K comparable, T, R any](stage string, windows Windows, spec aggregate.Spec[T, R]) *spans[K, T, R] {
	codec := state.CodecOf(spec.Schema(), writeSpans[T, R], func(r *state.Reader, open *[]span[T, R]) { *open = readSpans(r, spec, nil) })
	return &spans[K, T, R]{windows, stage, spec, valueOf("open", codec)}
}

func (s *spans[K, T, R]) sessions(in Keyed[K, T]) pipelines.Stream[Windowed[K, R]] {
	return addProcess(in, s.stage, traits[T]{signature: s.signature()}, Handler[K, T, Windowed[K, R]]{
		State: []State{s.open}, onRecord: s.addToSession, OnClock: s.fireEarly,
		OnTimer: s.closeIfDue,
	})
}

// addToSession sets a timer only for a key's first session, which no later record can come before. One
// that the session has outgrown is moved when it fires, which is far rarer than a record.
func (s *spans[K, T, R]) addToSession(c *Context[K, Windowed[K, R]], value *T) error {
	open, found := s.open.Get(c)
	if err := joinSession(&open, s.spec, s.size.Milliseconds(), value, &c.meta); err != nil {
		return err
	}
	if !found {
		c.SetTimer(time.UnixMilli(open[0].end - 1))
	}
	s.keep(c, open)
	return nil
}

func (s *spans[K, T, R]) closeIfDue(c *Context[K, Windowed[K, R]]) (err error) {
	if open, found := s.open.Get(c); found && open[0].end-1 <= c.meta.Time {
		err = s.closeFirst(c)
	}
	if open, found := s.open.Get(c); found {
		c.SetTimer(time.UnixMilli(open[0].end - 1))
	}
	return err
}

func (s *spans[K, T, R]) counted(in Keyed[K, T]) pipelines.Stream[Windowed[K, R]] {
	return addProcess(in, s.stage, traits[T]{signature: s.signature(), timeless: true}, Handler[K, T, Windowed[K, R]]{
		State: []State{s.open}, onRecord: s.addToCount, OnClock: s.fireEarly,
		OnTimer: s.closeFirst,
	})
}

func (s *spans[K, T, R]) addToCount(c *Context[K, Windowed[K, R]], value *T) error {
	open, found := s.open.Get(c)
	at := c.meta.Time
	if !found {
		open = []span[T, R]{{start: at, end: at, total: s.spec.New()}}
	}
	w := &open[0]
	if err := w.total.Add(value, &c.meta, nil); err != nil {
		return err
	}
	*w = span[T, R]{start: min(w.start, at), end: max(w.end, at+1), records: w.records + 1, total: w.total}
	s.keep(c, open)
	if w.records < s.count {
		c.scope.SetTimer(state.AtEnd)
		return nil
	}
	c.scope.DeleteTimer(state.AtEnd)
	return s.closeFirst(c)
}

func (s *spans[K, T, R]) keep(c *Context[K, Windowed[K, R]], open []span[T, R]) {
	s.open.Set(c, open)
	if s.early > 0 && c.scope.NextClockTimer().At == state.Never {
		c.SetClockTimer(c.Now().Add(s.early))
	}
}

func (s *spans[K, T, R]) closeFirst(c *Context[K, Windowed[K, R]]) error {
	open, _ := s.open.Get(c)
	first := open[0]
	s.open.Set(c, slices.Delete(open, 0, 1))
	if len(open) == 1 {
		s.open.Clear(c)
	}
	return s.emit(c, first, finalResult)
}

func (s *spans[K, T, R]) fireEarly(c *Context[K, Windowed[K, R]]) error {
	open, found := s.open.Get(c)
	if found {
		s.open.Set(c, open)
	}
	for i, w := range open {
		open[i].emitted = true
		if !w.emitted {
			if err := s.emit(c, w, earlyResult); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *spans[K, T, R]) emit(c *Context[K, Windowed[K, R]], w span[T, R], final bool) error {
	result := blankResult(c.Key(), w, final)
	// Only a counted window can end before the watermark, and it must not be late for the next stage.
	return emitMade(c, s.stage, &result, flow.ComputedAt(max(w.end-1, c.watermark)), func() (err error) {
		result.Value, err = w.total.Result(final)
		return err
	})
}
