package build

import (
	"errors"
	"slices"
	"time"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/jobfile/settings"
	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/source"
)

// SourceKeys is a job's source, or that of a join.
type SourceKeys struct{ Kind settings.OneOf[Source] }

// SectionTitle implements [settings.Section].
func (SourceKeys) SectionTitle() string { return "Source" }

// Advice implements [settings.Adviser].
func (SourceKeys) Advice(key string) string {
	if key == settings.Several {
		return SeveralSources
	}
	return ""
}

// SeveralSources is the advice for a job that names more than one.
const SeveralSources = "a job has one source; to read several topics as one, list them as topic: [a, b], and to pair the records of two, use a join step, or sources and a query"

// A Decoder makes rows of messages.
type Decoder struct {
	Schema *rows.Schema
	// FromBody keeps no reference to the body.
	FromBody func(body []byte) (rows.Row, error)
}

var errOneWay = errors.New("the codec works only the other way")

// Decode implements [codec.Codec].
func (d Decoder) Decode(body []byte, r *rows.Row) (err error) {
	*r, err = d.FromBody(body)
	return err
}

// Encode implements [codec.Codec].
func (Decoder) Encode(dst []byte, _ rows.Row) ([]byte, error) { return dst, errOneWay }

// metadataDecoder is for a job that uses metadata, which takes a source time to make.
type metadataDecoder struct{ Decoder }

func (d metadataDecoder) DecodeWith(body []byte, metadata codec.Metadata, r *rows.Row) error {
	err := d.Decode(body, r)
	r.Metadata = &metadata
	group, _ := rows.Ungroup(*r)
	for i := range group {
		group[i].Metadata = r.Metadata
	}
	return err
}

// An Input is a source that is not yet in the pipeline, since the job's steps decide what it decodes, and a trial leaves it out.
type Input struct {
	Decoder
	// Open gives the sources whose rows are read as one.
	Open      func(bodies codec.Codec[rows.Row]) []Part
	EventTime *EventTime
	Idleness
	// Selects, if set, is the filter that the source leaves to its server.
	Selects func(*codec.Metadata) bool
	// Sample is set if the source reads files, and reads another in their format.
	Sample func(path string) source.Source[rows.Row]
	// Table is nil for a source that cannot be one, and Feed unless it is a change feed.
	Table *TableKeys
	Feed  *FeedInput
}

// A Part is one source of an [Input], such as a topic.
type Part struct {
	// Name tells it from the first.
	Name string
	Add  func(into *pipelines.Pipeline, stage string, timing Timing) plan.Stream
	// Ends says that it is known to come to an end.
	Ends bool
}

// PartOf is for a source of rows.
func PartOf(name string, from source.Source[rows.Row]) Part {
	return Part{Name: name, Ends: Ends(from), Add: func(into *pipelines.Pipeline, stage string, timing Timing) plan.Stream {
		return pipelines.From(into, stage, from, append(OptionsOf(timing, timing.Of), pipelines.Unbatch(rows.Ungroup))...)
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
	Field      Expression    `key:"field,required" example:"ts" doc:"A time, a number since 1970, or text such as 2026-01-02T15:04:05+08:00"`
	Unit       string        `key:"unit" oneof:"s ms us ns days" unset:"ms, but a number that looks like another is bad" doc:"The unit of a number"`
	Zone       settings.Zone `key:"zone" unset:"the job's" doc:"The time zone of text that has none"`
	MaxDelay   time.Duration `key:"max_delay,zero" unset:"5s, or any for files and with stop" doc:"How far out of order a queue or a file may be"`
	KeepMoving bool          `key:"keep_moving" default:"false" doc:"Lets time go on by the clock on an idle queue, so that windows close on a silent topic"`
}

// SectionTitle implements [settings.Section].
func (EventTime) SectionTitle() string { return "Event time" }

// Timing is event time that is ready to use.
type Timing struct {
	// Of is nil if the rows have the source's own time.
	Of                  Getter[time.Time]
	maxDelay, idleAfter time.Duration
	keepMoving          bool
}

// timingOf gives the timing of a source that ends, or of one that does not.
func (s Scope) timingOf(input Input) func(ends bool) Timing {
	if s.IsBatch {
		return func(bool) Timing { return Timing{Of: storeTime, maxDelay: pipelines.AnyDelay} }
	}
	timing, e := Timing{idleAfter: input.IdleAfter}, input.EventTime
	if e != nil {
		timing.Of = s.timeOf(e)
		timing.keepMoving, timing.maxDelay = e.KeepMoving, max(e.MaxDelay, 0)
		if plan.Times.Has(s.Compile(&e.Field, &e.Field).Type.Kind) && s.Plan.Typed {
			s.OnlyWith("a field that is not yet a time; declare the column as in timestamp(s), and give the job a zone", &e.Unit, &e.Zone)
		}
	}
	return func(ends bool) Timing {
		switch {
		case e == nil || s.Given(&e.MaxDelay):
		case ends:
			timing.maxDelay = pipelines.AnyDelay
		default:
			timing.maxDelay = defaultDelay
		}
		return timing
	}
}

func (s Scope) timeOf(e *EventTime) Getter[time.Time] {
	return s.Time(&e.Field, rows.Clock{Unit: e.Unit, Zone: e.Zone.Location, SetUnit: "event_time: {unit: %s}"}, Required)
}

func storeTime(r rows.Row) (time.Time, error) {
	if r.Metadata == nil {
		return time.UnixMilli(0), nil
	}
	return r.Metadata.Stored, nil
}

// OptionsOf gives a timing to a source of any values.
func OptionsOf[T any](timing Timing, timeOf func(T) (time.Time, error)) (options []pipelines.SourceOption[T]) {
	if timing.idleAfter > 0 {
		options = append(options, pipelines.IdleAfter[T](timing.idleAfter))
	}
	if timing.Of == nil {
		return options
	}
	eventTime := pipelines.EventTime(timeOf, timing.maxDelay)
	if timing.keepMoving {
		eventTime = eventTime.KeepMoving()
	}
	return append(options, eventTime)
}

// From adds a source. Sample is its name in a trial.
func (b *Builder) From(keys *SourceKeys, stage, sample string, isBroadcast bool) Scope {
	return b.open(keys, stage, sample, isBroadcast).Scope
}

// Opened is a source with what a query must know of it.
type Opened struct {
	Scope
	// Versions is the stream that a table is the latest rows of, if event time alone decides which those are.
	Versions *plan.Relation
	// EventTime is nil if the rows have none to show. TimeField is the path of the field that it is, if it is one.
	EventTime func() Getter[time.Time]
	TimeField []string
}

// Open is [Builder.From] for a query.
func (b *Builder) Open(keys *SourceKeys, stage, sample string) Opened {
	const isBroadcast = false
	return b.open(keys, stage, sample, isBroadcast)
}

func (b *Builder) open(keys *SourceKeys, stage, sample string, isBroadcast bool) Opened {
	input := Input{Decoder: Decoder{Schema: b.Plan.Open()}, Open: func(codec.Codec[rows.Row]) []Part { return []Part{PartOf("", nil)} }}
	if kind := keys.Kind.Settings; kind != nil {
		b.Owns(kind, stage)
		if input = kind.BuildSource(b); input.Feed != nil && input.Table == nil {
			b.Add(kind, "format: %s gives a table, which needs checkpoints; use the pull source", input.Feed.Format)
			input.Table = new(TableKeys)
		}
	} else {
		b.Owns(keys, stage)
	}
	if input.Feed != nil {
		return Opened{Scope: b.fromFeed(input, stage, !isBroadcast, func() Scope { return b.read(input, stage, sample) })}
	}
	stream := b.read(input, stage, sample)
	opened := Opened{Scope: stream.asTable(input.Table, stage), Versions: &stream.Rows}
	if e := input.EventTime; e != nil {
		opened.TimeField, opened.EventTime = stream.Compile(&e.Field, &e.Field).Path, func() Getter[time.Time] { return stream.timeOf(e) }
	} else if input.Selects != nil && !opened.Rows.IsTable() { // It is a topic.
		opened.TimeField, opened.EventTime = []string{"$meta", "stored"}, func() Getter[time.Time] {
			stream.Rows.KeepMetadata()
			return storeTime
		}
	}
	isTime := func(e *Expression) bool {
		return opened.TimeField != nil && slices.Equal(stream.Compile(e, e).Path, opened.TimeField)
	}
	if t := input.Table; t != nil && (t.Lifetime != 0 || t.Version.IsSet() && !isTime(&t.Version)) {
		opened.Versions = nil
	}
	return opened
}

func (b *Builder) watchFields(schema *rows.Schema, stage string) {
	schema.OnUnseen = func(names []string) {
		b.Logger.Warn("no message so far has had these fields, so they are null; check their spelling, and put quotes around fixed text", "stage", stage, "fields", names)
	}
	b.Sources = append(b.Sources, SourceStage{stage, schema.Layout})
}

func (b *Builder) read(input Input, stage, sample string) Scope {
	b.watchFields(input.Schema, stage)
	b.Samples = append(b.Samples, sample)
	var timing func(ends bool) Timing
	s := Scope{Builder: b, Rows: b.Plan.Source(input.Schema, func(into *pipelines.Pipeline, withMetadata bool) plan.Stream {
		var bodies codec.Codec[rows.Row] = input.Decoder
		if withMetadata {
			bodies = metadataDecoder{input.Decoder}
		}
		parts := input.Open(bodies)
		if b.Trial != nil {
			return PartOf("", b.Trial.source(b, sample, input)).Add(into, stage, timing(parts[0].Ends))
		}
		return union(into, stage, parts, timing(parts[0].Ends))
	})}
	timing = s.timingOf(input)
	return s
}

// union gives the first part the stage's own name, so that a job which gains a topic keeps its offsets.
func union(into *pipelines.Pipeline, stage string, parts []Part, timing Timing) plan.Stream {
	first := parts[0].Add(into, stage, timing)
	if len(parts) == 1 {
		return first
	}
	var others []plan.Stream
	for _, part := range parts[1:] {
		others = append(others, part.Add(into, stage+" ("+part.Name+")", timing))
	}
	return operators.Union(stage+" (all topics)", first, others...)
}
