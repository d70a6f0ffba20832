package engine

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/connector/extent"
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/state"
	"github.com/sluice/sluice/source"
)

// describe returns the record of a new job, as yet without splits.
func describe(name string, graph *flow.Graph) *jobRecord {
	record := &jobRecord{ID: newJobID(), Name: name, Started: time.Now().UnixMilli(), Shuffle: inMemory, KeyGroups: state.Groups}
	for _, signature := range graph.Keyed {
		record.Keyed = append(record.Keyed, keyedRecord{Signature: signature})
	}
	for _, s := range graph.Shuffles {
		record.Shuffle = viaTopic
		findKeyed(record.Keyed, s.Stage).From = fmt.Sprintf("%q", slices.Sorted(slices.Values(s.Origins())))
	}
	for _, stage := range graph.Sources {
		record.Sources = append(record.Sources, sourceRecord{Stage: stage.Name, Input: stage.Info.Input, Bounded: stage.Info.Bounded, OwnTime: stage.OwnTime})
	}
	return record
}

func newJobID() string { return strings.ToLower(rand.Text()[:12]) }

func (r *jobRecord) source(stage string) *sourceRecord {
	if i := slices.IndexFunc(r.Sources, func(s sourceRecord) bool { return s.Stage == stage }); i >= 0 {
		return &r.Sources[i]
	}
	return nil
}

// setRule leaves alone the list of sources, which copies of a record share.
func (r *jobRecord) setRule(stage string, rule extent.Rule) {
	r.Sources = slices.Clone(r.Sources)
	r.source(stage).Rule = rule
}

func findKeyed(stages []keyedRecord, name string) *keyedRecord {
	if i := slices.IndexFunc(stages, func(s keyedRecord) bool { return s.Stage == name }); i >= 0 {
		return &stages[i]
	}
	return nil
}

func indexOfSplit(splits []source.Split, id string) int {
	return slices.IndexFunc(splits, func(s source.Split) bool { return s.ID == id })
}

// is says that the split is that one of a stage. A retired split is remembered even when it is dropped.
func (s splitRecord) is(stage, id string) bool {
	return s.Stage == stage && s.ID == id && (!s.Dropped || s.Retired)
}

// position is where a checkpoint says to go on from.
func (r *taskRecord) position(index int, split splitRecord) flow.Position {
	from, resumed := r.Positions[index]
	if !resumed || from.Moves != split.Moves {
		from.Offset, from.MaxEventTime = split.Start, flow.MinWatermark
	}
	return from
}

func (r *jobRecord) hasSplit(stage, id string) bool {
	return slices.ContainsFunc(r.Splits, func(s splitRecord) bool { return s.is(stage, id) })
}

func (r *jobRecord) addSplits(stage string, splits []source.Split) {
	for _, s := range splits {
		if !r.hasSplit(stage, s.ID) {
			r.Splits = append(r.Splits, recordOf(stage, s))
		}
	}
}

func recordOf(stage string, s source.Split) splitRecord {
	return splitRecord{Stage: stage, ID: s.ID, Label: s.Label, Broker: s.Broker, Start: s.Start, Stop: s.Stop, Detail: s.Detail}
}

func (s splitRecord) split() source.Split {
	return source.Split{ID: s.ID, Label: s.Label, Broker: s.Broker, Start: s.Start, Stop: s.Stop, Detail: s.Detail}
}
