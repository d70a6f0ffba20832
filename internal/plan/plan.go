// Package plan is a job as typed expressions and steps over rows, whatever it was written in. A plan is built
// once. Each step resolves the names that it uses to slots, and so tells the sources what to decode. Then the
// plan is lowered to the public operators.
package plan

import (
	"time"

	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink"
)

// A Stream is rows in a pipeline.
type Stream = pipelines.Stream[rows.Row]

// A Plan is filled through [Plan.Source] and the relations that follow from it.
type Plan struct {
	// Zone is where times are read and shown. It may be nil.
	Zone *time.Location
	// Typed says that a source has columns of known types.
	Typed bool
	// KeepLate gathers late rows for [Plan.Late]. FailLate says that the job has asked for each to be a bad record.
	KeepLate, FailLate bool

	lowerings []func(*pipelines.Pipeline)
	late      []Relation
}

// A Relation is the rows at one place in a plan.
type Relation struct {
	Schema *rows.Schema
	plan   *Plan
	// stream is set when the plan is lowered.
	stream *Stream
	// origins are the sources whose metadata the rows have, if they are asked for it.
	origins []*origin
}

type origin struct{ metadata bool }

// Source adds one. Open is called when all is known of what the job needs.
func (p *Plan) Source(schema *rows.Schema, open func(into *pipelines.Pipeline, withMetadata bool) Stream) Relation {
	p.Typed = p.Typed || len(schema.Columns) > 0
	from := new(origin)
	out := Relation{schema, p, new(Stream), []*origin{from}}
	p.lowerings = append(p.lowerings, func(into *pipelines.Pipeline) { *out.stream = open(into, from.metadata) })
	return out
}

// Then adds a step whose rows have a schema.
func (in Relation) Then(schema *rows.Schema, lower func(Stream) Stream) Relation {
	out := Relation{schema, in.plan, new(Stream), in.origins}
	in.plan.lowerings = append(in.plan.lowerings, func(*pipelines.Pipeline) { *out.stream = lower(*in.stream) })
	return out
}

// To adds a sink.
func (in Relation) To(stage string, to sink.Sink[rows.Row]) {
	in.plan.lowerings = append(in.plan.lowerings, func(*pipelines.Pipeline) { pipelines.To(*in.stream, stage, to) })
}

// Detached gives rows that come from no stage and no single message, as dead letters do. It serves only to compile expressions.
func (p *Plan) Detached(schema *rows.Schema) Relation { return Relation{Schema: schema, plan: p} }

// Lower adds the plan's stages to a pipeline.
func (p *Plan) Lower(into *pipelines.Pipeline) {
	for _, lower := range p.lowerings {
		lower(into)
	}
}

// Plan returns the one that the relation is in.
func (in Relation) Plan() *Plan { return in.plan }

// KeepMetadata has the rows carry that of their messages.
func (in Relation) KeepMetadata() {
	for _, from := range in.origins {
		from.metadata = true
	}
}

// WithoutMetadata is for rows that come from many messages.
func (in Relation) WithoutMetadata() Relation {
	in.origins = nil
	return in
}

// Closed returns the schema of rows that have just these columns, and the slot of each.
func (p *Plan) Closed(columns []rows.Column) (*rows.Schema, []int) {
	_, schema := rows.NewLayout(rows.Computed, p.Zone)
	return schema.With(columns...)
}

// Open returns the schema of rows that may have any fields.
func (p *Plan) Open() *rows.Schema {
	_, schema := rows.NewLayout(rows.Structured, p.Zone)
	return schema
}

// maybeLate returns what gathers a keyed stream's late rows when it is lowered, if the job wants them.
func maybeLate[T any](in Relation, stage string, canBeLate bool, recordOf func(T) rows.Record) func(operators.Keyed[rows.Key, T]) operators.Keyed[rows.Key, T] {
	if !in.plan.KeepLate || !canBeLate {
		return func(keyed operators.Keyed[rows.Key, T]) operators.Keyed[rows.Key, T] { return keyed }
	}
	late := Relation{in.Schema, in.plan, new(Stream), in.origins}
	in.plan.late = append(in.plan.late, late)
	return func(keyed operators.Keyed[rows.Key, T]) operators.Keyed[rows.Key, T] {
		keyed, values := keyed.WithLate(stage + " (late)")
		*late.stream = operators.Map(values, stage+" (late records)", func(value T) (rows.Row, error) { return in.Schema.FromRecord(recordOf(value)) })
		return keyed
	}
}

// Late returns the late rows of all steps, if any step can have them.
func (p *Plan) Late(stage string) (Relation, bool) {
	switch len(p.late) {
	case 0:
		return Relation{}, false
	case 1:
		return p.late[0], true
	}
	all := Relation{p.Open(), p, new(Stream), nil}
	for _, late := range p.late {
		late.Schema.KeepBody()
		all.origins = append(all.origins, late.origins...)
	}
	p.lowerings = append(p.lowerings, func(*pipelines.Pipeline) {
		streams := make([]Stream, len(p.late))
		for i, late := range p.late {
			streams[i] = *late.stream
		}
		*all.stream = operators.Map(operators.Union(stage+" (all)", streams[0], streams[1:]...), stage+" (fields)", all.Schema.Adopt)
	})
	return all, true
}
