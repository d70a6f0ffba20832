package build

import (
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/sluice/sluice/internal/jobfile/settings"
	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/pipelines"
)

// Surroundings are what a job takes from outside its file. Only the providers may be nil.
type Surroundings struct {
	Logger        *slog.Logger
	Stdin         io.Reader
	Stdout        io.Writer
	LookupEnv     func(name string) (string, bool)
	DropState     []string
	PartialTotals bool
	// StateMemory is for a job that sets none.
	StateMemory int64

	MeterProvider  metric.MeterProvider
	TracerProvider trace.TracerProvider
}

// A Builder makes one pipeline.
type Builder struct {
	*settings.Faults
	Surroundings
	// Plan is lowered into Pipeline once it is whole.
	Plan     *plan.Plan
	Pipeline *pipelines.Pipeline
	// Blobs is nil in a binary that leaves it out.
	Blobs Blobs
	// GoesOn says that a bad record does not stop the job.
	GoesOn bool
	// Trial is nil unless the job is only being tried.
	Trial *Trial
	// IsBatch has event time stand still until the input ends, so that no row is late for any time of its own.
	IsBatch bool
	Sources []SourceStage
	Sinks   []SinkStage
	// Samples names each source as a trial does.
	Samples []string

	// owners holds the settings that each stage was made from.
	owners []owner
	feeds  map[string]sharedFeed
}

// A SourceStage is a source and the layout of its rows.
type SourceStage struct {
	Stage string
	*rows.Layout
}

// A SinkStage is a sink and what it is given.
type SinkStage struct {
	Stage, Place string
	Scope
}

// Zone gives a setting's own zone, or else the job's, or else nil.
func (b *Builder) Zone(own *time.Location) *time.Location { return cmp.Or(own, b.Plan.Zone) }

type owner struct {
	stage    string
	settings any
}

// Owns says where to report what the library finds wrong with a stage, and with those named "STAGE (...)".
func (b *Builder) Owns(settings any, stage string) {
	b.owners = append(b.owners, owner{stage, settings})
}

// Claim returns the name that the file gives a stage, or else a fallback, so that the rest can be checked.
func (b *Builder) Claim(name *string, fallback string) string {
	if slices.ContainsFunc(b.owners, func(o owner) bool { return o.stage == *name }) {
		b.Add(name, "another step or sink is called %q; give each a name of its own", *name)
	} else if *name != "" {
		return *name
	}
	return fallback
}

// Validate adds the library's faults, at the settings that they come from. One that names no stage is put
// at the first of the mentioned settings whose key it holds. A setting that is already at fault gets no more.
func (b *Builder) Validate(mentioned ...any) {
	err := b.Pipeline.Validate()
	if err == nil {
		return
	}
	type finding struct {
		at      any
		message string
	}
	var findings []finding
	var at any
	for line := range strings.SplitSeq(err.Error(), "\n") {
		at, line = b.locate(line, at, mentioned)
		if !b.Broken(at) {
			findings = append(findings, finding{at, line})
		}
	}
	for _, f := range findings {
		b.AddAlso(f.at, "%s", f.message)
	}
}

func (b *Builder) locate(line string, previous any, mentioned []any) (at any, message string) {
	for _, o := range b.owners {
		quoted := fmt.Sprintf("stage %q", o.stage)
		if strings.HasPrefix(line, quoted+": ") || strings.HasPrefix(line, quoted[:len(quoted)-1]+" (") {
			_, message, _ = strings.Cut(line, `": `)
			return o.settings, message
		}
	}
	for _, setting := range mentioned {
		if strings.Contains(line, b.Key(setting)+" ") && (previous == nil || b.Given(setting) && b.Key(setting) != "name") {
			return setting, line
		}
	}
	return previous, line
}
