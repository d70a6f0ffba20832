package operators

import (
	"slices"

	"github.com/sluice/sluice/internal/aggregate"
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/state"
	"github.com/sluice/sluice/pipelines"
)

// keySessions is the open sessions of one key, in order of time.
type keySessions[T, R any] struct {
	open []span[T, R]
	// room holds the usual single session, which spares a cache miss for each record.
	room [1]span[T, R]
}

// leaveRoom lets go of the copy that stays behind when the sessions outgrow their room.
func (k *keySessions[T, R]) leaveRoom() {
	if len(k.open) > len(k.room) {
		clear(k.room[:])
	}
}

func (k *keySessions[T, R]) due() int64 {
	if len(k.open) == 0 {
		return state.Never
	}
	return k.open[0].end - 1
}

// sessions keeps the sessions of records that are taken as they arrive.
type sessions[K comparable, T, R any] struct {
	stage string
	gap   int64
	spec  aggregate.Spec[T, R]
	in    *flow.Instance
	out   *flow.Outlet[T, Windowed[K, R]]

	roster    *state.Roster[K, keySessions[T, R]]
	watermark int64
}

func addSessions[K comparable, T, R any](from flow.Keyed[K, T], name string, windows Windows, spec aggregate.Spec[T, R]) pipelines.Stream[Windowed[K, R]] {
	values := state.CodecOf(spec.Schema(),
		func(w *state.Writer, k *keySessions[T, R]) { writeSpans(w, &k.open) },
		func(r *state.Reader, k *keySessions[T, R]) {
			k.open = readSpans(r, spec, k.room[:0])
			k.leaveRoom()
		})
	return pipelines.Stream[Windowed[K, R]](flow.AddKeyed(from, flow.KeyedSpec[K, T, Windowed[K, R]]{
		Name: name, Signature: windows.signature() + ", " + spec.Schema(), AwaitsTime: true,
		Open: func(in *flow.Instance, keys state.Codec[K], out *flow.Outlet[T, Windowed[K, R]]) flow.Partition[K, T] {
			s := &sessions[K, T, R]{stage: name, gap: windows.size.Milliseconds(), spec: spec, in: in, out: out, watermark: flow.Dawn}
			if s.roster = state.NewRoster(keys, values, (*keySessions[T, R]).due); windows.early > 0 {
				every(in, windows.early, s.fireEarly)
			}
			return s
		},
	}))
}

func (s *sessions[K, T, R]) State() state.Saver     { return s.roster }
func (s *sessions[K, T, R]) Resume(watermark int64) { s.watermark = watermark }

func (s *sessions[K, T, R]) Process(batch *flow.KeyedBatch[K, T]) error {
	place := 0
	err := batch.Sweep(s.in, s.stage, &place, func(end int) error {
		var member *state.Member[K, keySessions[T, R]] // the last record's, which spares a hot key its look-ups
		for ; place < end; place++ {
			row := batch.Rows[place]
			key, value, meta := batch.Keys[row], &batch.Values[row], &batch.Meta[row]
			if meta.Time < max(meta.Watermark, s.watermark) {
				s.out.Late(*value, *meta, 1)
				continue
			}
			if member == nil || member.Key != key {
				member = s.roster.Find(key, batch.Groups[row])
			}
			if member == nil {
				total := s.spec.New()
				if err := total.Add(value, meta, nil); err != nil {
					return err
				}
				member = s.roster.Add(key, batch.Groups[row])
				member.Value.open = append(member.Value.room[:0], span[T, R]{start: meta.Time, end: meta.Time + s.gap, total: total})
			} else if err := joinSession(&member.Value.open, s.spec, s.gap, value, meta); err != nil {
				return err
			}
			member.Value.leaveRoom()
			s.roster.Changed(member, member.Value.due())
		}
		return nil
	})
	if err != nil {
		return err
	}
	return s.out.Send()
}

func (s *sessions[K, T, R]) Advance(progress flow.Progress) error {
	for member := s.roster.NextDue(progress.Watermark); member != nil; member = s.roster.NextDue(progress.Watermark) {
		key, open := member.Key, &member.Value.open
		first := (*open)[0]
		if *open = slices.Delete(*open, 0, 1); len(*open) == 0 {
			s.roster.Remove(member)
		} else {
			s.roster.Changed(member, member.Value.due())
		}
		if err := s.emit(key, first, true); err != nil {
			return err
		}
	}
	s.watermark = progress.Watermark
	return s.out.Advance(progress, s.roster.Len() > 0)
}

func (s *sessions[K, T, R]) fireEarly() error {
	for member := range s.roster.All() {
		for i, w := range member.Value.open {
			if member.Value.open[i].told = true; w.told {
				continue
			}
			if err := s.emit(member.Key, w, false); err != nil {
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
