package format

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/source"
)

// A Split is a queue of a source, or of the shuffle into a keyed stage. All else names it by its index in the job record.
type Split struct {
	Stage  string `json:"stage"`
	ID     string `json:"id"`
	Label  string `json:"label"`
	Broker string `json:"broker,omitempty"`
	Start  int64  `json:"start"`
	Stop   int64  `json:"stop"`
	Detail string `json:"detail,omitempty"`
	// Advanced is how far resets have moved Start on from where the job's totals began.
	Advanced int64 `json:"advanced,omitempty"`
	// Reached is the furthest that the job had read when a reset dropped its state. Until it is there again, the sinks are ahead of that.
	Reached int64 `json:"reached,omitempty"`
	// When its broker is gone for good, a source's queue is retired and a shuffle's moves to another.
	Retired bool `json:"retired,omitempty"`
	Moves   int  `json:"moves,omitempty"`
	// Dropped says that the job has no more use for it. It stays, so that the others keep their indexes.
	Dropped bool `json:"dropped,omitempty"`
}

// NewSplit is the reverse of [Split.Source].
func NewSplit(stage string, s source.Split) Split {
	return Split{Stage: stage, ID: s.ID, Label: s.Label, Broker: s.Broker, Start: s.Start, Stop: s.Stop, Detail: s.Detail}
}

// Source returns the split as its source knows it.
func (s Split) Source() source.Split {
	return source.Split{ID: s.ID, Label: s.Label, Broker: s.Broker, Start: s.Start, Stop: s.Stop, Detail: s.Detail}
}

// ErrMissing is the error for a split that its source does not list.
func (s Split) ErrMissing() error {
	return fmt.Errorf("%s cannot be found; check that this is the job's cluster and shuffle, and wait for its broker or retire it", s.Label)
}

// is counts a retired split even when it is dropped, so that the job never finds it anew.
func (s Split) is(stage, id string) bool {
	return s.Stage == stage && s.ID == id && (!s.Dropped || s.Retired)
}

// FindSplit returns a split's index, or -1.
func (j *Job) FindSplit(stage, id string) int {
	return slices.IndexFunc(j.Splits, func(s Split) bool { return s.is(stage, id) })
}

// Known returns the test of whether a stage has a split.
func (j *Job) Known(stage string) func(id string) bool {
	return func(id string) bool { return j.FindSplit(stage, id) >= 0 }
}

// AddSplits adds those that are new.
func (j *Job) AddSplits(stage string, splits []source.Split) {
	for _, s := range splits {
		if j.FindSplit(stage, s.ID) < 0 {
			j.Splits = append(j.Splits, NewSplit(stage, s))
		}
	}
}

// SplitsOf returns the indexes of a stage's splits. For a shuffle they are in order of partition.
func (j *Job) SplitsOf(stage string) (indexes []int) {
	for i, split := range j.Splits {
		if split.Stage == stage && !split.Dropped {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// ProducersFor returns the indexes of the splits whose tasks feed a shuffle.
func (j *Job) ProducersFor(s *flow.Shuffle) (indexes []int) {
	for _, stage := range s.Origins() {
		indexes = append(indexes, j.SplitsOf(stage)...)
	}
	return indexes
}

// Brokers names those whose queues the job's sources read.
func (j *Job) Brokers() (names []string) {
	for _, split := range j.Splits {
		if split.Broker != "" && !split.Dropped && !split.Retired && j.Source(split.Stage) != nil {
			names = append(names, split.Broker)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// IsOneTask says whether keys or a sink's records meet in memory, which needs every split in one task. Otherwise each
// split, of a source or of a shuffle, is a task.
func (j *Job) IsOneTask() bool { return j.Gathered || len(j.Keyed) > 0 && j.Shuffle == inMemory }

// TaskOf names the task that reads a split.
func (j *Job) TaskOf(split int) string {
	if j.IsOneTask() {
		return "all"
	}
	return "split-" + strconv.Itoa(split)
}

// A Task has a name, and a kind, which is the stage that it reads for.
type Task struct{ Name, Kind string }

// Tasks lists them in the order of their splits.
func (j *Job) Tasks() (tasks []Task) {
	if j.IsOneTask() {
		return []Task{{Name: j.TaskOf(0)}}
	}
	for i, split := range j.Splits {
		if !split.Dropped {
			tasks = append(tasks, Task{j.TaskOf(i), split.Stage})
		}
	}
	return tasks
}
