package engine

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/state"
	"github.com/sluice/sluice/source"
)

// describe returns the record of a new job, as yet without splits.
func describe(name string, graph *flow.Graph) *jobRecord {
	record := &jobRecord{
		ID: strings.ToLower(rand.Text()[:12]), Name: name,
		Shuffle: inMemory, KeyGroups: state.Groups, Keyed: graph.Keyed,
	}
	if len(graph.Shuffles) > 0 {
		record.Shuffle = viaTopic
	}
	for _, stage := range graph.Sources {
		record.Sources = append(record.Sources, sourceRecord{stage.Name, stage.Info.Input, stage.Info.Bounded, stage.OwnTime})
	}
	return record
}

// A fact is one thing about a job that its checkpoints depend on.
type fact struct{ subject, value string }

func (r *jobRecord) facts() []fact {
	facts := []fact{{"the job's name", strconv.Quote(r.Name)}, {"the shuffle", r.Shuffle}, {"the number of key groups", strconv.Itoa(r.KeyGroups)}}
	for _, s := range r.Sources {
		extent := " with no end"
		if s.Bounded {
			extent = " up to a fixed end"
		}
		facts = append(facts, fact{fmt.Sprintf("source %q", s.Stage), s.Input + extent})
		if timing := "the broker's store time"; len(r.Keyed) > 0 {
			if s.OwnTime {
				timing = "taken from the records"
			}
			facts = append(facts, fact{fmt.Sprintf("the event time of %q", s.Stage), timing})
		}
	}
	for _, s := range r.Keyed {
		facts = append(facts, fact{fmt.Sprintf("stateful stage %q", s.Stage), "(" + s.Text + ")"})
	}
	return facts
}

// differences names each way in which this worker's pipeline disagrees with the saved job.
func (r *jobRecord) differences(mine *jobRecord) []string {
	var found []string
	wanted := mine.facts()
	for _, saved := range r.facts() {
		i := slices.IndexFunc(wanted, func(f fact) bool { return f.subject == saved.subject })
		if i < 0 {
			found = append(found, saved.subject+" is gone")
			continue
		}
		if wanted[i] != saved {
			found = append(found, fmt.Sprintf("%s was %s and is now %s", saved.subject, saved.value, wanted[i].value))
		}
		wanted = slices.Delete(wanted, i, i+1)
	}
	for _, added := range wanted {
		found = append(found, added.subject+" is new")
	}
	return found
}

func (r *jobRecord) hasSplit(stage, id string) bool {
	return slices.ContainsFunc(r.Splits, func(s splitRecord) bool { return s.Stage == stage && s.ID == id })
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
