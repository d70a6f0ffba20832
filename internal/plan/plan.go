// Package plan is a job as typed expressions and steps over rows, whatever it was written in. A plan is built
// once. Each step resolves the names that it uses to slots, and so tells the sources what to decode. Then the
// plan is lowered to the public operators.
package plan

import (
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/source"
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
	// Functions are by name.
	Functions map[string]Function
	// Once, if set, stands in for the source of [Plan.OneRow], since a test kit runs only its own.
	Once func() source.Source[bool]
	// Stages are those with state, in the order in which they were added.
	Stages []Stage

	// into is set by Lower. Sources are lowered first, then each sink with all that it needs, and then what is offered for reads.
	into                       *pipelines.Pipeline
	graph                      *flow.Graph
	sources, lowerings, offers []func()
	late                       []Relation
}

// A Relation is the rows at one place in a plan. It is a stream or a table, or both if it is a running total. Each is lowered once, if it is needed.
type Relation struct {
	Schema *rows.Schema
	// UpdatesOf names the running aggregate whose updates the rows are, if they are.
	UpdatesOf string

	plan   *Plan
	stream func() Stream
	table  *tabular
	// origins are the sources whose metadata the rows have, if they are asked for it.
	origins []*origin
	// onField, if set, may refuse a field.
	onField func(path []string) error
}

type origin struct{ metadata bool }

// Source adds one. Open is called when all is known of what the job needs.
func (p *Plan) Source(schema *rows.Schema, open func(into *pipelines.Pipeline, withMetadata bool) Stream) Relation {
	p.NoteTypes(schema)
	from := new(origin)
	out := Relation{Schema: schema, plan: p, origins: []*origin{from}, stream: sync.OnceValue(func() Stream { return open(p.into, from.metadata) })}
	p.sources = append(p.sources, func() { p.graph = flow.Stream[rows.Row](out.stream()).Graph() })
	return out
}

// NoteTypes takes the schema of a source's rows.
func (p *Plan) NoteTypes(schema *rows.Schema) { p.Typed = p.Typed || len(schema.Columns) > 0 }

// Then adds a step for streams, whose rows have a schema.
func (in Relation) Then(schema *rows.Schema, lower func(Stream) Stream) Relation {
	out := Relation{Schema: schema, UpdatesOf: in.UpdatesOf, plan: in.plan, origins: in.origins}
	if in.stream != nil {
		out.stream = sync.OnceValue(func() Stream { return lower(in.stream()) })
	}
	return out
}

// Reopened stands in for a step that has a fault. Whatever was meant may have made any fields.
func (in Relation) Reopened() Relation {
	in.Schema = in.plan.Open()
	return in
}

// To adds a sink for a stream.
func (in Relation) To(stage string, to sink.Sink[rows.Row]) {
	in.plan.lowerings = append(in.plan.lowerings, func() { pipelines.To(in.stream(), stage, to) })
}

// Detached gives rows that come from no stage and no single message, as dead letters do. It serves only to compile expressions.
func (p *Plan) Detached(schema *rows.Schema) Relation { return Relation{Schema: schema, plan: p} }

// Lower adds the plan's stages to a pipeline.
func (p *Plan) Lower(into *pipelines.Pipeline) {
	p.into = into
	for _, lower := range slices.Concat(p.sources, p.lowerings, p.offers) {
		lower()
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
	// The step is lowered before the sink for late rows is.
	var late Stream
	in.plan.late = append(in.plan.late, Relation{Schema: in.Schema, plan: in.plan, origins: in.origins, stream: func() Stream { return late }})
	return func(keyed operators.Keyed[rows.Key, T]) operators.Keyed[rows.Key, T] {
		keyed, values := keyed.WithLate(stage + " (late)")
		late = operators.Map(values, stage+" (late records)", func(value T) (rows.Row, error) { return in.Schema.FromRecord(recordOf(value)) })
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
	all := Relation{Schema: p.Open(), plan: p}
	for _, late := range p.late {
		late.Schema.KeepBody()
		all.origins = append(all.origins, late.origins...)
	}
	all.stream = sync.OnceValue(func() Stream {
		streams := make([]Stream, len(p.late))
		for i, late := range p.late {
			streams[i] = late.stream()
		}
		return operators.Map(operators.Union(stage+" (all)", streams[0], streams[1:]...), stage+" (fields)", all.Schema.Adopt)
	})
	return all, true
}
