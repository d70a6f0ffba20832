package format

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/internal/connector/blobmark"
	"github.com/sluice/sluice/internal/connector/extent"
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/state"
)

// A Job is the job record, on which every worker must agree. While any runs, its lists only grow.
type Job struct {
	ID        string   `json:"id"`
	Name      string   `json:"name"`
	Shuffle   string   `json:"shuffle"`
	KeyGroups int      `json:"key_groups"`
	Sources   []Source `json:"sources"`
	Keyed     []Stage  `json:"keyed"`
	Splits    []Split  `json:"splits"`
	// Gathered says that a sink has asked for the job to be one task.
	Gathered bool `json:"gathered,omitempty"`
	// Partitions is the number that the job asked each shuffle to have, or 0 if it named none.
	Partitions int `json:"partitions,omitempty"`
	// Started is when the job first ran, in Unix milliseconds. It is 0 if it did so under format 1.
	Started int64 `json:"started,omitempty"`
	// Sinks are those that have been set up for the job.
	Sinks []string `json:"sinks"`
	// Retired are the brokers that an operator has given up.
	Retired []string `json:"retired,omitempty"`
	// Scope begins the store's names for the tasks of a job that was reset or restored.
	Scope string `json:"scope,omitempty"`
	// Earlier holds each version that the job was upgraded from.
	Earlier []Version `json:"earlier,omitempty"`
	// WholeFrom says, by stage, that the windows which begin before a time lack records, since state was dropped.
	WholeFrom map[string]int64 `json:"whole_from,omitempty"`
	// OpenAt is the event time whose windows were open when a reset last dropped the state. It counts until that has been read again.
	OpenAt int64 `json:"open_at,omitempty"`
	// GivenUp names the stages with totals that were removed from the job.
	GivenUp []string `json:"given_up,omitempty"`
	// Failure is why a worker last stopped, until the next one starts.
	Failure Failure `json:"failure,omitzero"`

	// Fields is that of a pipeline's graph.
	Fields map[string]map[string]string `json:"-"`
	// Revision is the record's number in the store, and Format the version that it was read in.
	Revision int64 `json:"-"`
	Format   int   `json:"-"`
}

// A Failure is only to be shown.
type Failure struct {
	// Time is in Unix milliseconds.
	Time   int64  `json:"time"`
	Worker string `json:"worker"`
	Reason string `json:"reason"`
}

// The kinds of shuffle.
const (
	inMemory = "memory"
	viaTopic = "topic"
)

// A Source is a source stage.
type Source struct {
	Stage   string `json:"stage"`
	Input   string `json:"input"`
	Bounded bool   `json:"bounded"`
	OwnTime bool   `json:"own_time"`
	// Rule is zero for a source that was planned under format 1, or that has none.
	Rule extent.Rule `json:"rule,omitzero"`
}

// A Stage is a keyed stage.
type Stage struct {
	flow.Signature
	// From lists the stages whose tasks feed it through a topic.
	From string `json:"from,omitempty"`
}

// NewJob returns the record of a new job, as yet without splits.
func NewJob(name string, graph *flow.Graph) *Job {
	j := &Job{ID: NewJobID(), Name: name, Started: time.Now().UnixMilli(), Shuffle: inMemory, KeyGroups: state.Groups, Fields: graph.Fields}
	j.Gathered = !graph.ViaTopics && len(graph.Keyed) == 0 && slices.ContainsFunc(graph.Sinks, func(s *flow.Sink) bool { return s.Info.Gathers })
	for _, signature := range graph.Keyed {
		j.Keyed = append(j.Keyed, Stage{Signature: signature})
	}
	for _, s := range graph.Shuffles {
		j.Shuffle = viaTopic
		j.Stage(s.Stage).From = fmt.Sprintf("%q", slices.Sorted(slices.Values(s.Origins())))
	}
	for _, stage := range graph.Sources {
		j.Sources = append(j.Sources, Source{Stage: stage.Name, Input: stage.Info.Input, Bounded: stage.Info.Bounded, OwnTime: stage.OwnTime})
	}
	return j
}

// NewJobID returns a random id.
func NewJobID() string { return strings.ToLower(rand.Text()[:12]) }

// DecodeJob returns nil if the store has no record.
func DecodeJob(stored checkpoint.Record) (*Job, error) {
	if stored.Number == 0 {
		return nil, nil
	}
	if err := blobmark.Refuse(stored.Data); err != nil {
		return nil, err
	}
	j, err := decode[Job](stored.Data)
	if err != nil {
		return nil, fmt.Errorf("the job record: %w", err)
	}
	j.Revision, j.Format = stored.Number, versionOf(stored.Data)
	return j, nil
}

func (j Job) check() error {
	for _, source := range j.Sources {
		if !slices.ContainsFunc(j.Splits, func(s Split) bool { return s.is(source.Stage, s.ID) }) {
			return fmt.Errorf("it has no queue for the source %q", source.Stage)
		}
	}
	for _, split := range j.Splits {
		if !split.Dropped && j.Source(split.Stage) == nil && (j.Shuffle != viaTopic || j.Stage(split.Stage) == nil) {
			return fmt.Errorf("it has a queue for %q, which is no stage that reads one", split.Stage)
		}
	}
	return nil
}

// Clone returns a copy whose lists can be changed.
func (j *Job) Clone() *Job {
	c := *j
	c.Sources, c.Splits, c.Sinks = slices.Clone(j.Sources), slices.Clone(j.Splits), slices.Clone(j.Sinks)
	c.Retired, c.Earlier = slices.Clone(j.Retired), slices.Clone(j.Earlier)
	return &c
}

// Source returns the source of that name, or nil.
func (j *Job) Source(name string) *Source {
	if i := slices.IndexFunc(j.Sources, func(s Source) bool { return s.Stage == name }); i >= 0 {
		return &j.Sources[i]
	}
	return nil
}

// Stage returns the keyed stage of that name, or nil.
func (j *Job) Stage(name string) *Stage { return findStage(j.Keyed, name) }

func findStage(stages []Stage, name string) *Stage {
	if i := slices.IndexFunc(stages, func(s Stage) bool { return s.Stage == name }); i >= 0 {
		return &stages[i]
	}
	return nil
}

// SinkKey files a sink in the records. A stage that becomes another kind of sink is another sink.
func SinkKey(stage *flow.Sink) string { return fmt.Sprintf("%s (%s)", stage.Name, stage.Info.Kind) }
