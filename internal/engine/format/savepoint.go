package format

import (
	"time"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/flow/shuffle"
	"github.com/sluice/sluice/internal/state"
)

// A Savepoint is a job's offsets, apart from its tasks and its shuffle. In a file its state follows.
type Savepoint struct {
	Taken time.Time `json:"taken"`
	// Job has no earlier versions, and the queues of its shuffles are dropped.
	Job        *Job                  `json:"job"`
	Positions  map[int]flow.Position `json:"positions"`
	Watermarks map[string]int64      `json:"watermarks"`
	// Stages is only to be shown, and format 1 has none.
	Stages map[string]state.Size `json:"stages,omitempty"`
}

// Sections visits some state, each key group's in order. They may be kept.
type Sections func(visit func(state.Section) error) error

// Divide gives each task of a job its first checkpoint, in the savepoint's version and with no state yet. Owners names
// the task for each key group of the stages whose state is kept.
func (p *Savepoint) Divide(j *Job) (tasks map[string]*Checkpoint, owners map[string]*[state.Groups]string) {
	tasks, owners = map[string]*Checkpoint{}, map[string]*[state.Groups]string{}
	migrations := j.StateMigrations(0)
	for _, task := range j.Tasks() {
		tasks[task.Name] = &Checkpoint{Job: j.ID, Saved: time.Now().UnixMilli(), Positions: map[int]flow.Position{}, Watermarks: map[string]int64{}, Stages: map[string]state.Size{}}
	}
	for _, source := range j.Sources {
		for _, split := range j.SplitsOf(source.Stage) {
			if position, found := p.Positions[split]; found {
				tasks[j.TaskOf(split)].Positions[split] = position
			}
		}
	}
	for _, stage := range j.Keyed {
		splits := j.SplitsOf(stage.Stage)
		if j.IsOneTask() {
			splits = []int{0}
		}
		for _, split := range splits {
			if watermark, found := p.Watermarks[stage.Stage]; found {
				tasks[j.TaskOf(split)].Watermarks[stage.Stage] = watermark
			}
		}
		if migrations[stage.Stage].Dropped || p.Job.Stage(stage.Stage) == nil {
			continue
		}
		owners[stage.Stage] = new([state.Groups]string)
		for group := range state.Groups {
			owners[stage.Stage][group] = j.TaskOf(splits[shuffle.PartitionOf(state.Group(group), len(splits))])
		}
		// Only the sum over the tasks is ever shown.
		if size, found := p.Stages[stage.Stage]; found {
			tasks[j.TaskOf(splits[0])].Stages[stage.Stage] = size
		}
	}
	return tasks, owners
}
