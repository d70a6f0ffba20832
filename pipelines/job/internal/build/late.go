package build

import (
	"fmt"

	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/pipelines/job/internal/record"
)

// A LatePolicy says what becomes of records that come too late for a step. The zero value only counts them.
type LatePolicy struct {
	// Fail makes them bad records, and Keep gathers them for a sink.
	Fail, Keep bool
	streams    []Stream
}

// WantsRecords says that a keyed stage must be given whole records, in case they are late.
func (p *LatePolicy) WantsRecords() bool { return p.Fail || p.Keep }

// WithLate applies the policy to a keyed stream. Pass the stage's results through finish.
func WithLate[K comparable, T any](
	s Scope, keyed operators.Keyed[K, T], stage string, canBeLate bool, recordOf func(T) record.Record,
) (_ operators.Keyed[K, T], finish func(pipelines.Stream[record.Record]) pipelines.Stream[record.Record]) {
	finish = func(results pipelines.Stream[record.Record]) pipelines.Stream[record.Record] { return results }
	if !canBeLate || !s.Late.WantsRecords() {
		return keyed, finish
	}
	keyed, late := keyed.WithLate(stage + " (late)")
	records := operators.Map(late, stage+" (late records)", func(value T) (record.Record, error) {
		if s.Late.Fail {
			return record.Record{}, fmt.Errorf("it came too late for %s; raise event_time.max_delay, or change late_records", stage)
		}
		return recordOf(value), nil
	})
	if s.Late.Keep {
		s.Late.streams = append(s.Late.streams, Stream{records, s})
		return keyed, finish
	}
	// Nothing passes, but every stream must lead to a sink.
	return keyed, func(results pipelines.Stream[record.Record]) pipelines.Stream[record.Record] {
		return operators.Union(stage+" (on time)", results, records)
	}
}

// Gathered returns the late records of all steps, if any step can have them.
func (p *LatePolicy) Gathered(stage string) (Stream, bool) {
	if len(p.streams) == 0 {
		return Stream{}, false
	}
	all := p.streams[0]
	if len(p.streams) > 1 {
		var others []pipelines.Stream[record.Record]
		all.Scope = Scope{Builder: all.Builder, mixed: true}
		for _, stream := range p.streams {
			others = append(others, stream.Records)
			all.bodies, all.metadata = append(all.bodies, stream.bodies...), append(all.metadata, stream.metadata...)
		}
		all.Records = operators.Union(stage+" (all)", others[0], others[1:]...)
	}
	return all, true
}
