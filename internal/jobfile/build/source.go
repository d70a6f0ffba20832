package build

import (
	"time"

	"github.com/sluice/sluice/internal/jobfile/record"
	"github.com/sluice/sluice/internal/jobfile/settings"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/source"
)

// SourceKeys is a job's source, or that of a join.
type SourceKeys struct{ Kind settings.OneOf[Source] }

// SectionTitle implements [settings.Section].
func (SourceKeys) SectionTitle() string { return "Source" }

// An Input is a source that is not yet in the pipeline, so that a trial can leave it out.
type Input struct {
	Add       func(stage string, timing Timing) pipelines.Stream[record.Record]
	EventTime *EventTime
	Idleness
	// Ends says that the source is known to come to an end.
	Ends bool
	// Sample is set if the source reads files, and reads another in their format.
	Sample func(path string) source.Source[record.Record]
}

// InputOf is the input of a source of records.
func (s Scope) InputOf(from source.Source[record.Record], eventTime *EventTime) Input {
	return Input{EventTime: eventTime, Ends: Ends(from), Add: func(stage string, timing Timing) pipelines.Stream[record.Record] {
		return pipelines.From(s.Pipeline, stage, from, OptionsOf(timing, func(r record.Record) (record.Record, error) { return r, nil })...)
	}}
}

// Ends is false for a pipe, which may stay open for ever.
func Ends[T any](from source.Source[T]) bool {
	if from == nil {
		return false
	}
	info, _ := from.Describe() // the pipeline reports its faults
	return info.Bounded && !info.Transient
}

// Idleness is the key of a source whose queues may fall silent.
type Idleness struct {
	IdleAfter time.Duration `key:"idle_after" unset:"the job's" doc:"How long a queue must have nothing to read before windows stop waiting for it"`
}

// defaultDelay is the maximum delay of a source that has no end.
const defaultDelay = 5 * time.Second

// EventTime says when each record happened.
type EventTime struct {
	Field      Expression    `key:"field,required" example:"ts" doc:"A number since 1970, RFC 3339 text, or text such as 2026-01-02 15:04:05"`
	Unit       string        `key:"unit" oneof:"s ms us ns" default:"ms" doc:"The unit of a number"`
	Zone       settings.Zone `key:"zone" unset:"such text is bad" doc:"The time zone of text that has none"`
	MaxDelay   time.Duration `key:"max_delay,zero" unset:"5s, or any for files and with stop" doc:"How far out of order a queue or a file may be"`
	KeepMoving bool          `key:"keep_moving" default:"false" doc:"Lets time go on by the clock on an idle queue, so that windows close on a silent topic"`
}

// SectionTitle implements [settings.Section].
func (EventTime) SectionTitle() string { return "Event time" }

// Timing is event time that is ready to use. The zero value is none.
type Timing struct {
	of                  Getter[time.Time]
	maxDelay, idleAfter time.Duration
	keepMoving          bool
}

func (s Scope) timingOf(input Input) Timing {
	timing, e := Timing{idleAfter: input.IdleAfter}, input.EventTime
	if e == nil {
		return timing
	}
	timing.of = s.Time(&e.Field, record.Clock{Unit: e.Unit, Zone: e.Zone.Location, UnitKey: "event_time.unit", ZoneKey: "event_time.zone"}, Required)
	timing.keepMoving = e.KeepMoving
	switch {
	case s.Given(&e.MaxDelay):
		timing.maxDelay = max(e.MaxDelay, 0)
	case input.Ends:
		timing.maxDelay = pipelines.AnyDelay
	default:
		timing.maxDelay = defaultDelay
	}
	return timing
}

// OptionsOf gives a timing to a source whose values become records.
func OptionsOf[T any](timing Timing, convert func(T) (record.Record, error)) (options []pipelines.SourceOption[T]) {
	if timing.idleAfter > 0 {
		options = append(options, pipelines.IdleAfter[T](timing.idleAfter))
	}
	if timing.of == nil {
		return options
	}
	eventTime := pipelines.EventTime(func(value T) (time.Time, error) {
		r, err := convert(value)
		if err != nil {
			return time.Time{}, err
		}
		return timing.of(r)
	}, timing.maxDelay)
	if timing.keepMoving {
		eventTime = eventTime.KeepMoving()
	}
	return append(options, eventTime)
}

// From adds a source. Sample is its name in a trial.
func (b *Builder) From(keys *SourceKeys, stage, sample string) Stream {
	usage := &record.Usage{Metadata: b.Known[stage] != nil && b.Known[stage].Metadata, OnUnseen: func(names []string) {
		b.Logger.Warn("no message so far has had these fields, so they are null; check their spelling, and put quotes around fixed text", "stage", stage, "fields", names)
	}}
	b.Usages[stage], b.Samples = usage, append(b.Samples, sample)
	s := Scope{Builder: b, bodies: []*record.Usage{usage}, metadata: []*record.Usage{usage}}
	var input Input
	if kind := keys.Kind.Settings; kind != nil {
		b.Owns(kind, stage)
		input = kind.BuildSource(s, usage)
	} else {
		b.Owns(keys, stage)
		input = s.InputOf(nil, nil)
	}
	if b.Trial != nil {
		input.Add = s.InputOf(b.Trial.source(s, sample, input, usage), nil).Add
	}
	return Stream{input.Add(stage, s.timingOf(input)), s}
}
