package engine

import (
	"slices"
	"strconv"

	"github.com/sluice/sluice/internal/flow"
)

const (
	inMemory = "memory"
	viaTopic = "topic"
)

// isOneTask says whether keyed state is in memory, which needs every split in one task. Otherwise
// each split, of a source or of a shuffle, is a task.
func (r *jobRecord) isOneTask() bool { return len(r.Keyed) > 0 && r.Shuffle == inMemory }

func (r *jobRecord) taskOf(split int) string {
	if r.isOneTask() {
		return "all"
	}
	return "split-" + strconv.Itoa(split)
}

// A taskSpec is a task's name and its kind, which is the stage that it reads for.
type taskSpec struct{ name, kind string }

func (r *jobRecord) tasks() []taskSpec {
	if r.isOneTask() {
		return []taskSpec{{name: r.taskOf(0)}}
	}
	var tasks []taskSpec
	for i, split := range r.Splits {
		if !split.Dropped {
			tasks = append(tasks, taskSpec{r.taskOf(i), split.Stage})
		}
	}
	return tasks
}

// splitsOf returns the indexes of a stage's splits. For a shuffle they are in order of partition.
func (r *jobRecord) splitsOf(stage string) []int {
	var indexes []int
	for i, split := range r.Splits {
		if split.Stage == stage && !split.Dropped {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// producersFor returns the indexes of the splits whose tasks feed a shuffle.
func (r *jobRecord) producersFor(s *flow.Shuffle) []int {
	var indexes []int
	for _, stage := range s.Origins() {
		indexes = append(indexes, r.splitsOf(stage)...)
	}
	return indexes
}

// retirements counts the splits that an operator has dropped or moved.
func (r *jobRecord) retirements() int {
	n := 0
	for _, split := range r.Splits {
		if n += split.Moves; split.Retired {
			n++
		}
	}
	return n
}

// shuffleInto returns the shuffle that leads into a stage, or nil.
func (j *job) shuffleInto(stage string) *flow.Shuffle {
	if i := slices.IndexFunc(j.graph.Shuffles, func(s *flow.Shuffle) bool { return s.Stage == stage }); i >= 0 {
		return j.graph.Shuffles[i]
	}
	return nil
}
