package build

import (
	"github.com/sluice/sluice/internal/flow/aggregate"
	"github.com/sluice/sluice/internal/jobfile/record"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
)

// A LatePolicy is what steps must know of the job's policy for late records.
type LatePolicy struct {
	// Keep gathers them for a sink. Fail says that the job has asked for each to be a bad record.
	Keep, Fail bool
	streams    []Stream
}

// WithLate gathers the late records of a keyed stream, if the job has a sink for them.
func WithLate[K comparable, T any](s Scope, keyed operators.Keyed[K, T], stage string, recordOf func(T) record.Record) operators.Keyed[K, T] {
	if !s.Late.Keep {
		return keyed
	}
	keyed, late := keyed.WithLate(stage + " (late)")
	records := operators.Map(late, stage+" (late records)", func(value T) (record.Record, error) { return recordOf(value), nil })
	s.Late.streams = append(s.Late.streams, Stream{records, s})
	return keyed
}

// Aggregator keeps a step's records apart on their way through a shuffle topic, if each late one is to be named.
func Aggregator[T, R any](s Scope, of operators.Aggregator[T, R]) operators.Aggregator[T, R] {
	if !s.Late.Fail {
		return of
	}
	return operators.Aggregator[T, R](aggregate.Spec[T, R](of).Uncombined())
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
