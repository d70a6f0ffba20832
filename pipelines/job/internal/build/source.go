package build

import (
	"time"

	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/pipelines/job/internal/record"
	"github.com/sluice/sluice/pipelines/job/internal/settings"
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
	// Sample reads a file in the source's own format, if that is not lines.
	Sample func(path string) source.Source[record.Record]
}

// InputOf is the input of a source of records.
func (s Scope) InputOf(from source.Source[record.Record], eventTime *EventTime) Input {
	return Input{EventTime: eventTime, Add: func(stage string, timing Timing) pipelines.Stream[record.Record] {
		return pipelines.From(s.Pipeline, stage, from, OptionOf(timing, func(r record.Record) (record.Record, error) { return r, nil }))
	}}
}

// EventTime says when each record happened.
type EventTime struct {
	Field      Expression    `key:"field,required" example:"ts" doc:"A number since 1970, RFC 3339 text, or text such as 2026-01-02 15:04:05"`
	Unit       string        `key:"unit" oneof:"s ms us ns" default:"ms" doc:"The unit of a number"`
	Zone       settings.Zone `key:"zone" unset:"such text is bad" doc:"The time zone of text that has none"`
	MaxDelay   time.Duration `key:"max_delay,zero" default:"0s" doc:"How far out of order a queue may be"`
	KeepMoving bool          `key:"keep_moving" default:"false" doc:"Lets time go on by the clock on an idle queue, so that windows close on a silent topic"`
}

// SectionTitle implements [settings.Section].
func (EventTime) SectionTitle() string { return "Event time" }

// Timing is event time that is ready to use. The zero value is none.
type Timing struct {
	of   Getter[time.Time]
	keys *EventTime
}

// OptionOf gives event time to a source whose values become records.
func OptionOf[T any](timing Timing, convert func(T) (record.Record, error)) (option pipelines.SourceOption[T]) {
	if timing.of == nil {
		return option
	}
	option = pipelines.EventTime(func(value T) (time.Time, error) {
		r, err := convert(value)
		if err != nil {
			return time.Time{}, err
		}
		return timing.of(r)
	}, max(timing.keys.MaxDelay, 0))
	if timing.keys.KeepMoving {
		return option.KeepMoving()
	}
	return option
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
		input = s.InputOf(b.Trial.source(s, sample, input, usage), input.EventTime)
	}
	var timing Timing
	if e := input.EventTime; e != nil {
		timing = Timing{s.Time(&e.Field, record.Clock{Unit: e.Unit, Zone: e.Zone.Location, UnitKey: "event_time.unit", ZoneKey: "event_time.zone"}, false), e}
	}
	return Stream{input.Add(stage, timing), s}
}
