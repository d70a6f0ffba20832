package build

import (
	"github.com/sluice/sluice/internal/jobfile/settings"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/stdout"
)

// SinkKeys is where records go.
type SinkKeys struct{ Kind settings.OneOf[Sink] }

// SectionTitle implements [settings.Section].
func (SinkKeys) SectionTitle() string { return "Sink" }

// Sink builds the sink of a stage.
func (s Scope) Sink(keys *SinkKeys, stage string) sink.Sink[rows.Row] {
	kind := keys.Kind.Settings
	if kind == nil {
		s.Owns(keys, stage)
		return stdout.NewWriter(s.Stdout, s.Bodies())
	}
	s.Owns(kind, stage)
	if s.Trial != nil {
		return s.Trial.sink(s, stage, kind.BuildSink(s))
	}
	return kind.BuildSink(s)
}
