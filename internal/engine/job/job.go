// Package job says what the engine is asked to run.
package job

import (
	"log/slog"
	"time"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/internal/engine/reads"
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/sink"
)

// ShortWait bounds the tidying up that a stop can do without.
const ShortWait = 2 * time.Second

// A Spec is a graph and the settings to run it with, all of them filled in. It never changes.
type Spec struct {
	Name     string
	Graph    *flow.Graph
	Store    checkpoint.Store
	Interval time.Duration
	// GroupCommit has a task checkpoint as soon as output waits, and not only at each interval.
	GroupCommit bool
	Lease       time.Duration
	// Partitions is the number that each shuffle must have, or 0 for the default or as many as its topic allows.
	Partitions int
	// AtLeastOnce writes output at once and not at checkpoints.
	AtLeastOnce   bool
	Fresh         bool
	DropState     []string
	PartialTotals bool
	// StateMemory is a worker's budget for keyed state, or 0 for none. What does not fit goes to StatePath.
	StateMemory int64
	StatePath   string
	Reads       *reads.Router
	Log         *slog.Logger
}

// Delivery is the job's guarantee in words.
func (s Spec) Delivery() string {
	for _, stage := range s.Graph.Sinks {
		if s.AtLeastOnce || s.Graph.Acked() || !stage.Info.ExactlyOnce {
			return "at least once"
		}
	}
	if s.Graph.Sources[0].Info.Transient { // which is then the only source
		return "once within this run"
	}
	return "exactly once"
}

// SinkJob tells a sink whom it writes for.
func (s Spec) SinkJob(id string, stage *flow.Sink) sink.Job {
	return sink.Job{ID: id, Sink: stage.Name, AtLeastOnce: s.AtLeastOnce || s.Graph.Acked(), Logger: s.Log.With("stage", stage.Name)}
}
