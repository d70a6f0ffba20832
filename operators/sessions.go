package operators

import (
	"slices"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/flow/aggregate"
	"github.com/sluice/sluice/internal/state"
	"github.com/sluice/sluice/pipelines"
)

// keySessions is the open sessions of one key, in order of time.
type keySessions[T, R any] struct {
	open []span[T, R]
	// room holds the usual single session, which spares a cache miss for each record.
	room [1]span[T, R]
	// closed is the end of the last session that has left, or MinWatermark. It is kept for one more gap, to tell
	// a record that belonged to that session from one that begins the next.
	closed int64
}

// write saves the end of the closed session as a span of negative length, before the others.
func (k *keySessions[T, R]) write(w *state.Writer) {
	if k.closed != flow.MinWatermark {
		w.Bool(true)
		w.Int(k.closed)
		w.Int(-1)
	}
	writeSpans(w, &k.open)
}

func (k *keySessions[T, R]) read(r *state.Reader, spec aggregate.Spec[T, R]) {
	k.closed = flow.MinWatermark
	if ahead := *r; ahead.Bool() {
		if end := ahead.Int(); ahead.Int() < 0 {
			k.closed, *r = end, ahead
		}
	}
	k.open = readSpans(r, spec, k.room[:0])
	k.leaveRoom()
}

// leaveRoom lets go of the copy that stays behind when the sessions outgrow their room.
func (k *keySessions[T, R]) leaveRoom() {
	if len(k.open) > len(k.room) {
		clear(k.room[:])
	}
}

// closeFirst moves none of the others, of which a key has many when a bounded input ends.
func (k *keySessions[T, R]) closeFirst() {
	k.closed = k.open[0].end
	clear(k.open[:1])
	k.open = k.open[1:]
	if len(k.open) == 0 {
		k.open = k.room[:0]
	}
}

func (k *keySessions[T, R]) due(gap int64) int64 {
	if len(k.open) == 0 {
		return k.closed + gap - 1
	}
	return k.open[0].end - 1
}

// deadline returns the highest watermark at which a record can still join its session.
func (k *keySessions[T, R]) deadline(at, gap int64) int64 {
	own := at + gap - 1
	if at < k.closed {
		return min(own, k.closed-1)
	}
	switch i := slices.IndexFunc(k.open, func(s span[T, R]) bool { return at < s.end }); {
	case i < 0:
		return own
	case k.open[i].start <= at:
		return k.open[i].end - 1
	default:
		return min(own, k.open[i].end-1)
	}
}

// sessions keeps the sessions of records that are taken as they arrive.
type sessions[K comparable, T, R any] struct {
	stage string
	gap   int64
	spec  aggregate.Spec[T, R]
	in    *flow.Instance
	out   *flow.Outlet[T, Windowed[K, R]]

	keys      *state.DueMap[K, keySessions[T, R]]
	watermark int64
}

func addSessions[K comparable, T, R any](from flow.Keyed[K, T], name string, windows Windows, spec aggregate.Spec[T, R]) pipelines.Stream[Windowed[K, R]] {
	values := state.CodecOf(spec.Schema(),
		func(w *state.Writer, k *keySessions[T, R]) { k.write(w) },
		func(r *state.Reader, k *keySessions[T, R]) { k.read(r, spec) })
	return pipelines.Stream[Windowed[K, R]](flow.AddKeyed(from, flow.KeyedSpec[K, T, Windowed[K, R]]{
		Name: name, Signature: windows.signature() + ", " + spec.Schema(), AwaitsTime: true,
		Open: func(in *flow.Instance, keys state.Codec[K], out *flow.Outlet[T, Windowed[K, R]]) flow.Partition[K, T] {
			s := &sessions[K, T, R]{stage: name, gap: windows.size.Milliseconds(), spec: spec, in: in, out: out, watermark: flow.MinWatermark}
			s.keys = state.NewDueMap(keys, values, func(k *keySessions[T, R]) int64 { return k.due(s.gap) })
			if windows.early > 0 {
				every(in, windows.early, s.fireEarly)
			}
			return s
		},
	}))
}

func (s *sessions[K, T, R]) State() state.Saver     { return s.keys }
func (s *sessions[K, T, R]) Resume(watermark int64) { s.watermark = watermark }

func (s *sessions[K, T, R]) Process(batch *flow.KeyedBatch[K, T]) error {
	place := 0
	err := batch.EachRange(s.in, s.stage, &place, func(end int) error {
		var entry *state.DueEntry[K, keySessions[T, R]] // the last record's, which spares a hot key its look-ups
		for ; place < end; place++ {
			row := batch.Rows[place]
			key, value, meta := batch.Keys[row], &batch.Values[row], &batch.Meta[row]
			if entry == nil || entry.Key != key {
				entry = s.keys.Find(key, batch.Groups[row])
			}
			if watermark := max(meta.Watermark, s.watermark); meta.Time < watermark {
				if deadline := s.deadline(entry, meta.Time); deadline < watermark {
					s.out.Late(*value, *meta, flow.Lateness{Deadline: deadline, Watermark: watermark, Records: 1})
					continue
				}
			}
			if entry == nil {
				total := s.spec.New()
				if err := total.Add(value, meta, nil); err != nil {
					return err
				}
				entry = s.keys.Add(key, batch.Groups[row])
				entry.Value.closed = flow.MinWatermark
				entry.Value.open = append(entry.Value.room[:0], span[T, R]{start: meta.Time, end: meta.Time + s.gap, total: total})
			} else if err := joinSession(&entry.Value.open, s.spec, s.gap, value, meta); err != nil {
				return err
			}
			entry.Value.leaveRoom()
			s.keys.Changed(entry, entry.Value.due(s.gap))
		}
		return nil
	})
	if err != nil {
		return err
	}
	return s.out.Send()
}

func (s *sessions[K, T, R]) deadline(entry *state.DueEntry[K, keySessions[T, R]], at int64) int64 {
	if entry == nil {
		return at + s.gap - 1
	}
	return entry.Value.deadline(at, s.gap)
}

func (s *sessions[K, T, R]) Advance(progress flow.Progress) error {
	for entry := s.keys.NextDue(progress.Watermark); entry != nil; entry = s.keys.NextDue(progress.Watermark) {
		k := &entry.Value
		if len(k.open) == 0 {
			s.keys.Remove(entry)
			continue
		}
		first := k.open[0]
		k.closeFirst()
		s.keys.Changed(entry, k.due(s.gap))
		if err := s.emit(entry.Key, first, finalResult); err != nil {
			return err
		}
	}
	s.watermark = progress.Watermark
	return s.out.Advance(progress, s.keys.Len() > 0)
}

func (s *sessions[K, T, R]) fireEarly() error {
	for entry := range s.keys.All() {
		for i, w := range entry.Value.open {
			entry.Value.open[i].emitted = true
			if w.emitted {
				continue
			}
			if err := s.emit(entry.Key, w, earlyResult); err != nil {
				return err
			}
		}
	}
	return s.out.Send()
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
