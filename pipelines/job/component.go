package job

import (
	"reflect"
	"time"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/internal/jobfile/formats"
	"github.com/sluice/sluice/internal/jobfile/settings"
	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/source"
)

// A Component is a kind of source, step or sink that a job file may name, or a place for its blobs.
//
// Its settings are a struct S, whose tags declare its keys for parsing, lint, the schema and init:
//
//	type Settings struct {
//		URL     string        `key:"url,required" doc:"Where to send" example:"http://localhost"`
//		Mode    string        `key:"mode" oneof:"fast safe" default:"safe"`
//		Timeout time.Duration `key:"timeout" default:"5s"`
//	}
//
// A field is a string, a bool, a signed integer, a float, a [time.Duration], an
// [encoding.TextUnmarshaler], or a struct, slice, pointer or map with string keys of those. A number
// or duration must be above zero, unless its key is followed by ",zero" or ",signed".
//
// Records become its Go values, and those become records, by the rules and tags of [encoding/json]. A value that is a
// [github.com/sluice/sluice/codec.Message] also carries the metadata; any other drops it.
//
// The function that builds it may be called several times for one file, also by lint, so it should
// connect to nothing. Its error is reported at the component's line.
type Component build.Component

// Step declares a step. Stage is a name for its stage that changes with its place in the file, so a
// step that keeps state should take a name from its settings.
func Step[S, In, Out any](name, doc string, add func(settings S, in pipelines.Stream[In], stage string) (pipelines.Stream[Out], error)) Component {
	return declare(name, doc, func(s *S) build.Step { return &customStep[S, In, Out]{s, add} })
}

// Sink declares a sink.
func Sink[S, T any](name, doc string, create func(settings S) (sink.Sink[T], error)) Component {
	return declare(name, doc, func(s *S) build.Sink { return &customSink[S, T]{s, create} })
}

// Source declares a source, which also gets the keys event_time, idle_after and, unless it has its own, columns.
func Source[S, T any](name, doc string, create func(settings S) (source.Source[T], error)) Component {
	return declare(name, doc, func(s *timed[S]) build.Source { return &customSource[S, T]{s, create} })
}

func declare[Role, S any](name, doc string, adapt func(*S) Role) Component {
	return Component(build.Adapted(name, doc, adapt).Failed(settings.Check(reflect.TypeFor[S]())))
}

// create calls a user's function, unless the settings have a fault.
func create[T any](s *build.Builder, component any, call func() (T, error)) (made T, ok bool) {
	if s.Broken(component) {
		return made, false
	}
	made, err := call()
	if err != nil {
		s.Add(component, "%s: %v", s.Key(component), err)
	}
	return made, err == nil
}

type customStep[S, In, Out any] struct {
	settings *S
	add      func(S, pipelines.Stream[In], string) (pipelines.Stream[Out], error)
}

func (c *customStep[S, In, Out]) BuildStep(in build.Scope, stage string) build.Scope {
	convert, schema := toValue[In](in, c), in.Plan.Open()
	out := in.Rows.Then(schema, func(s plan.Stream) plan.Stream {
		values := operators.Map(s, stage+" (input)", convert)
		results, ok := create(in.Builder, c, func() (pipelines.Stream[Out], error) { return c.add(*c.settings, values, stage) })
		if !ok {
			return s
		}
		return operators.Map(results, stage+" (output)", toRow[Out](schema))
	})
	if !isMessage[Out]() {
		out = out.WithoutMetadata()
	}
	return in.Next(out)
}

type customSink[S, T any] struct {
	settings *S
	create   func(S) (sink.Sink[T], error)
}

func (c *customSink[S, T]) BuildSink(s build.Scope) sink.Sink[rows.Row] {
	to, _ := create(s.Builder, c, func() (sink.Sink[T], error) { return c.create(*c.settings) })
	if to == nil {
		return nil
	}
	return convertingSink[T]{to, toValue[T](s, c)}
}

type convertingSink[T any] struct {
	sink.Sink[T]
	convert build.Getter[T]
}

func (s convertingSink[T]) Encode(dst []byte, r rows.Row) ([]byte, error) {
	value, err := s.convert(r)
	if err != nil {
		return dst, err
	}
	return s.Sink.Encode(dst, value)
}

type timed[S any] struct {
	Own       S                `key:",inline"`
	EventTime *build.EventTime `key:"event_time" unset:"the source's own" doc:"The time by which windows count a record"`
	Columns   formats.Columns  `key:"columns" unset:"each field has the type of its value" doc:"The types of fields, to which their values are converted"`
	build.Idleness
}

type customSource[S, T any] struct {
	settings *timed[S]
	create   func(S) (source.Source[T], error)
}

func (c *customSource[S, T]) BuildSource(b *build.Builder) build.Input {
	from, _ := create(b, c, func() (source.Source[T], error) { return c.create(c.settings.Own) })
	schema := formats.Schema(b, c.settings.Columns)
	convert := toRow[T](schema)
	part := build.Part{Ends: build.Ends(from), Add: func(into *pipelines.Pipeline, stage string, timing build.Timing) plan.Stream {
		options := build.OptionsOf(timing, func(value T) (time.Time, error) {
			r, err := convert(value)
			if err != nil {
				return time.Time{}, err
			}
			return timing.Of(r)
		})
		return operators.Map(pipelines.From(into, stage, from, options...), stage+" (output)", convert)
	}}
	return build.Input{
		Decoder: formats.JSON(schema), EventTime: c.settings.EventTime, Idleness: c.settings.Idleness,
		Open: func(codec.Codec[rows.Row]) []build.Part { return []build.Part{part} },
	}
}
