package operators

import (
	"slices"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/flow/aggregate"
	"github.com/sluice/sluice/internal/state"
	"github.com/sluice/sluice/pipelines"
)

// keySessions is the open sessions of one key.
type keySessions[T, R any] struct {
	// only holds the usual single session, which spares a cache miss for each record. With more, several has them all.
	only    [1]span[T, R]
	several []span[T, R]
	// closed is the end of the last session that has left, or MinWatermark. It is kept for one more gap, to tell
	// a record that belonged to that session from one that begins the next.
	closed int64
	// changed says that some session may not have been emitted as it is. Once the key is saved, it says that one has not.
	changed bool
}

func (k *keySessions[T, R]) findChanged() {
	k.changed = slices.ContainsFunc(k.open(), func(w span[T, R]) bool { return !w.emitted })
}

// open returns them in order of time. The slice holds only until the entry moves.
func (k *keySessions[T, R]) open() []span[T, R] {
	switch {
	case k.several != nil:
		return k.several
	case k.only[0].total == nil:
		return k.only[:0]
	}
	return k.only[:]
}

func (k *keySessions[T, R]) setOpen(open []span[T, R]) {
	if len(open) == 1 {
		k.only[0], k.several = open[0], nil
		return
	}
	k.only[0], k.several = (span[T, R]{}), open
	if len(open) == 0 {
		k.several = nil
	}
}

// write saves the end of the closed session as a span of negative length, before the others.
func (k *keySessions[T, R]) write(w *state.Writer) {
	if k.closed != flow.MinWatermark {
		w.Uint(changedSpan)
		w.Int(k.closed)
		w.Int(-1)
	}
	writeSpans(w, new(k.open()))
	k.findChanged()
}

func (k *keySessions[T, R]) read(r *state.Reader, spec aggregate.Spec[T, R]) {
	k.closed = flow.MinWatermark
	if ahead := *r; ahead.Uint() != noSpan {
		if end := ahead.Int(); ahead.Int() < 0 {
			k.closed, *r = end, ahead
		}
	}
	k.setOpen(readSpans(r, spec, k.only[:0]))
	k.findChanged()
}

// closeFirst moves none of the others, of which a key has many when a bounded input ends.
func (k *keySessions[T, R]) closeFirst() span[T, R] {
	open := k.open()
	first := open[0]
	k.closed, open[0] = first.end, span[T, R]{}
	k.setOpen(open[1:])
	return first
}

func (k *keySessions[T, R]) due(gap int64) int64 {
	if open := k.open(); len(open) > 0 {
		return open[0].end - 1
	}
	return k.closed + gap - 1
}

// deadline returns the highest watermark at which a record can still join its session.
func (k *keySessions[T, R]) deadline(at, gap int64) int64 {
	own, open := at+gap-1, k.open()
	if at < k.closed {
		return min(own, k.closed-1)
	}
	switch i := slices.IndexFunc(open, func(s span[T, R]) bool { return at < s.end }); {
	case i < 0:
		return own
	case open[i].start <= at:
		return open[i].end - 1
	default:
		return min(own, open[i].end-1)
	}
}

// sessions keeps the sessions of records that are taken as they arrive.
type sessions[K comparable, T, R any] struct {
	stage string
	gap   int64
	spec  aggregate.Spec[T, R]
	in    *flow.Instance
	out   *flow.Outlet[T, Windowed[K, R]]

	backend   *state.Backend
	keys      *state.DueMap[K, keySessions[T, R]]
	watermark int64
	early     earlyRounds
}

func addSessions[K comparable, T, R any](from flow.Keyed[K, T], name string, windows Windows, spec aggregate.Spec[T, R]) pipelines.Stream[Windowed[K, R]] {
	form := state.Form[keySessions[T, R]]{
		Write: func(w *state.Writer, k *keySessions[T, R]) { k.write(w) },
		Read:  func(r *state.Reader, k *keySessions[T, R]) { k.read(r, spec) },
	}
	return pipelines.Stream[Windowed[K, R]](flow.AddKeyed(from, flow.KeyedSpec[K, T, Windowed[K, R]]{
		Name: name, Signature: windows.signature() + ", " + spec.Schema(), AwaitsTime: true,
		Open: func(in *flow.Instance, backend *state.Backend, keys state.Codec[K], out *flow.Outlet[T, Windowed[K, R]]) flow.Partition[K, T] {
			s := &sessions[K, T, R]{stage: name, gap: windows.size.Milliseconds(), spec: spec, in: in, out: out, backend: backend, watermark: flow.MinWatermark}
			s.keys = state.NewDueMap(backend, keys, form, s.dueOf)
			s.early.start(in, windows.early, func() error { return endBurst(s.out)(s.fireEarly()) })
			return s
		},
	}))
}

// changedAt is when a key that has changed is due by the wall clock, which is in every round of early results.
const changedAt = 0

func (s *sessions[K, T, R]) dueOf(k *keySessions[T, R]) state.Times {
	if s.early.interval > 0 && k.changed {
		return state.Times{k.due(s.gap), changedAt}
	}
	return state.Times{k.due(s.gap), state.Never}
}

func (s *sessions[K, T, R]) Resume(watermark int64) { s.watermark = watermark }

func (s *sessions[K, T, R]) Process(batch *flow.KeyedBatch[K, T]) error {
	place := 0
	err := batch.EachRange(s.in, s.stage, &place, func(end int) (err error) {
		entry := int32(state.None) // the last record's, which spares a hot key its look-ups
		for ; place < end; place++ {
			row := batch.Rows[place]
			key, value, meta := batch.Keys[row], &batch.Values[row], &batch.Meta[row]
			if entry == state.None || s.keys.At(entry).Key != key {
				if err = s.backend.Trim(); err == nil {
					entry, err = s.keys.Find(key, batch.Groups[row])
				}
				if err != nil {
					return flow.Downstream(err)
				}
			}
			if watermark := max(meta.Watermark, s.watermark); meta.Time < watermark {
				if deadline := s.deadline(entry, meta.Time); deadline < watermark {
					s.out.Late(*value, *meta, flow.Lateness{Deadline: deadline, Watermark: watermark, Records: 1})
					continue
				}
			}
			if entry == state.None {
				total := s.spec.New()
				if err := total.Add(value, meta, nil); err != nil {
					return err
				}
				entry = s.keys.Add(key, batch.Groups[row])
				s.keys.At(entry).Value = keySessions[T, R]{only: [1]span[T, R]{{start: meta.Time, end: meta.Time + s.gap, total: total}}, closed: flow.MinWatermark, changed: true}
			} else if err := s.join(&s.keys.At(entry).Value, value, meta); err != nil {
				return err
			}
			s.keys.Changed(entry, s.dueOf(&s.keys.At(entry).Value))
		}
		return nil
	})
	if err != nil {
		return err
	}
	return s.out.Send()
}

func (s *sessions[K, T, R]) join(k *keySessions[T, R], value *T, meta *flow.Meta) error {
	open := k.open()
	had := len(open)
	err := joinSession(&open, s.spec, s.gap, value, meta)
	k.changed = k.changed || err == nil
	if len(open) != had {
		k.setOpen(open)
	}
	return err
}

func (s *sessions[K, T, R]) deadline(entry int32, at int64) int64 {
	if entry == state.None {
		return at + s.gap - 1
	}
	return s.keys.At(entry).Value.deadline(at, s.gap)
}

func (s *sessions[K, T, R]) Advance(progress flow.Progress) error {
	s.watermark = progress.Watermark
	pause, err := s.eachDue(state.EventTime, s.watermark, s.closeFirst)
	if !pause && err == nil && s.early.isUnderWay {
		pause, err = s.fireEarly()
	}
	if pause || err != nil {
		return endBurst(s.out)(pause, err)
	}
	s.out.ShowDue(s.keys.Earliest(state.EventTime))
	return s.out.Advance(progress, s.keys.Len() > 0)
}

func (s *sessions[K, T, R]) eachDue(by state.Clock, before int64, do func(entry int32) error) (pause bool, _ error) {
	for !pause {
		entry, err := s.keys.NextDue(by, before)
		if entry == state.None {
			return false, err
		}
		if err = do(entry); err == nil {
			err = s.backend.Trim()
		}
		if err == nil {
			pause, err = s.out.Pace()
		}
		if err != nil {
			return false, err
		}
	}
	return true, nil
}

func (s *sessions[K, T, R]) closeFirst(i int32) error {
	entry := s.keys.At(i)
	if len(entry.Value.open()) == 0 {
		s.keys.Remove(i)
		return nil
	}
	first := entry.Value.closeFirst()
	s.keys.Changed(i, s.dueOf(&entry.Value))
	return s.emit(entry.Key, first, finalResult)
}

func (s *sessions[K, T, R]) fireEarly() (pause bool, err error) {
	pause, err = s.eachDue(state.WallClock, changedAt+1, func(i int32) (err error) {
		entry := s.keys.At(i)
		open := entry.Value.open()
		entry.Value.changed = false
		for j := 0; j < len(open) && err == nil; j++ {
			if !open[j].emitted {
				open[j].emitted, err = true, s.emit(entry.Key, open[j], earlyResult)
			}
		}
		s.keys.Changed(i, s.dueOf(&entry.Value))
		return err
	})
	if !pause {
		s.early.end()
	}
	return pause, err
}

func (s *sessions[K, T, R]) emit(key K, w span[T, R], final bool) error {
	result, meta := blankResult(key, w, final), flow.ComputedAt(w.end-1)
	err := flow.Try(s.in, s.stage, &result, meta, func() (err error) {
		if result.Value, err = w.total.Result(final); err == nil {
			s.out.Results.Add(result, meta)
		}
		return err
	})
	if err != nil {
		return err
	}
	return s.out.Spill()
}
