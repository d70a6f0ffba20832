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

// To sends the rows to a sink. A table's changes are written under a name.
func (s Scope) To(keys *SinkKeys, stage, name string) {
	kind, place := keys.Kind.Settings, ""
	if placed, ok := kind.(PlacedSink); ok {
		place = placed.Place()
	}
	s.Sinks = append(s.Sinks, SinkStage{stage, place, s})
	mirror, mirrors := kind.(TableSink)
	appender, appends := kind.(ChangeSink)
	switch {
	case appends && *appender.ChangeFormat() == "debezium":
		s = s.NeedTable(appender.ChangeFormat(), stage, "format: debezium")
		if err := s.Rows.Key().CheckPresent(); err != nil {
			s.Add(appender.ChangeFormat(), "format: debezium: %v", err)
		}
		s = s.Next(s.Rows.Changes(stage+" (changes)", name))
	case !s.Rows.IsTable():
	case mirrors:
		s.Owns(kind, stage)
		key := s.Rows.Key()
		to := mirror.BuildTableSink(s, key)
		if s.Trial != nil {
			to = s.Trial.tableSink(s, stage, to)
		}
		s.Rows.Mirror(stage, key, to)
		return
	case appends:
		s.Add(kind, "%s, but this sink only appends; set format: debezium to write the changes, or use mysql, postgres, redis, elasticsearch or clickhouse", s.tableRows())
		fallthrough
	default:
		if kind == nil {
			s = s.Next(s.Rows.Changes(stage+" (changes)", name))
		}
		s = s.NeedStream(kind, stage, "this sink")
	}
	s.Rows.To(stage, s.Sink(keys, stage))
}

// Sink builds the sink of a stream.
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
