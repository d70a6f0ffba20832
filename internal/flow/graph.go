package flow

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/sluice/sluice/internal/observe"
	"github.com/sluice/sluice/internal/state"
)

// A Graph is the stages of a pipeline. Building it runs nothing.
type Graph struct {
	// ViaTopics says that keyed stages are fed through topics. It is set before any stage is added.
	ViaTopics bool
	// IdleAfter, if not zero, is how long a split must be drained to count as idle, unless its source says. It is set before any source is added.
	IdleAfter time.Duration
	Policy    Policy
	// Tracer is nil unless records carry the traces of their messages.
	Tracer trace.Tracer
	// SourceTimeout is the longest that the user has allowed a source's messages, and CallTime is all that the
	// user has allowed the calls for one record. The default of each gives way to the other.
	SourceTimeout, CallTime time.Duration

	Sources  []*Source
	Shuffles []*Shuffle
	Keyed    []Signature
	Sinks    []*Sink
	Remotes  []Remote
	// Broadcasts and Readables are those of the keyed stages that are such.
	Broadcasts []*Broadcast
	Readables  []*Readable
	// These are only to be shown. Fields names, by stage, the field that holds each measure, and Keeps says what a stage keeps.
	// Plan explains the whole job, and Version is any text that changes with its steps.
	Fields        map[string]map[string]string
	Keeps         map[string]string
	Plan, Version string
	// Get reads a committed row of the running job. Whoever runs the graph sets it.
	Get func(ctx context.Context, from *Readable, key string) (row string, found bool, _ error)

	maxSlice    int
	names       []string
	streams     []*vertex
	errs        []error
	unfitTypes  []string
	lookups     []lookup
	trap        atomic.Pointer[panicTrap] // of the present run
	deadLetters *deadLetters
	gauges      map[string]*observe.Gauge // nil unless the graph is being measured
	keyWatchers map[string]any            // by stage, each a function of its key
	recalls     map[string]Recall         // by keyed stage
}

// A Signature says what a keyed stage's saved state means, in texts that hold the schemas of its types.
type Signature struct {
	Stage string `json:"stage"`
	Key   string `json:"key"`
	State string `json:"state"`
	// Sent describes its input, if that comes through a topic.
	Sent string `json:"sent,omitempty"`
	// History lists the sources of a table, whose rows its state must have had from the start.
	History string `json:"history,omitempty"`
}

// Sources reads the history.
func (s Signature) Sources() (names []string) {
	_ = json.Unmarshal([]byte(s.History), &names) // There may be none.
	return names
}

// Digest is short, and differs between workers whose steps do.
func (g *Graph) Digest() string {
	return fmt.Sprintf("%.3x", sha256.Sum256(fmt.Append(nil, g.names, g.Version)))
}

// InStage says where an error comes from. It leaves nil as it is.
func InStage(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("stage %q: %w", name, err)
}

// KeepInMemory lets one instance run the whole graph, whatever shuffle it was built for.
func (g *Graph) KeepInMemory() { g.ViaTopics, g.Shuffles = false, nil }

// Fail notes a mistake in a stage's settings, for [Graph.Validate] to report.
func (g *Graph) Fail(stage string, err error) {
	if unfit, ok := errors.AsType[state.TypeError](err); ok {
		if joined, ok := err.(interface{ Unwrap() []error }); ok {
			for _, part := range joined.Unwrap() {
				g.Fail(stage, part)
			}
			return
		}
		// One operator may keep a type in several places, and the user mends it in one.
		if slices.Contains(g.unfitTypes, string(unfit)) {
			return
		}
		g.unfitTypes = append(g.unfitTypes, string(unfit))
	}
	if err != nil {
		g.errs = append(g.errs, InStage(stage, err))
	}
}

func (g *Graph) addName(name string) string {
	switch {
	case name == "":
		g.Fail(name, errors.New("a stage needs a name, which identifies it in errors and checkpoints"))
	case slices.Contains(g.names, name):
		g.Fail(name, errors.New("another stage has this name; give each its own"))
	}
	g.names = append(g.names, name)
	return name
}

// Validate reports every mistake in the graph.
func (g *Graph) Validate() error {
	errs := slices.Clone(g.errs)
	if len(g.Sources) == 0 {
		errs = append(errs, errors.New("the pipeline has no source; add one with pipelines.From"))
	}
	if g.Acked() {
		errs = append(errs, g.validateAcked())
	} else if len(g.Shuffles) > 0 && g.Carrier() == nil {
		errs = append(errs, errors.New("a shuffle through a topic needs a RocketMQ source, whose cluster carries it"))
	}
	errs = append(errs, g.validateBroadcasts(), g.validateTimes())
	for _, stream := range g.streams {
		if !stream.used {
			errs = append(errs, fmt.Errorf("stage %q: its output goes nowhere; pass it to an operator or to pipelines.To", stream.stage))
		}
		if stream.kind == statelessKind && len(stream.inputs) == 0 {
			errs = append(errs, fmt.Errorf("stage %q: nothing feeds it; a union needs streams, and late records need a stage on their keyed stream", stream.stage))
		}
		if slices.Contains(stream.ancestors(nil), stream) {
			errs = append(errs, fmt.Errorf("stage %q: its output leads back to its input", stream.stage))
		}
	}
	return errors.Join(errs...)
}

// ShuffleInto returns the shuffle that leads into a stage, or nil.
func (g *Graph) ShuffleInto(stage string) *Shuffle {
	if i := slices.IndexFunc(g.Shuffles, func(s *Shuffle) bool { return s.Stage == stage }); i >= 0 {
		return g.Shuffles[i]
	}
	return nil
}

// Carrier returns the source whose servers carry the shuffles, or nil.
func (g *Graph) Carrier() *Source {
	for _, stage := range g.Sources {
		if stage.CanCarry && len(g.Shuffles) > 0 {
			return stage
		}
	}
	return nil
}
