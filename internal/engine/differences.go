package engine

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/state"
)

// A cost is what it takes for a saved job to follow a change in its pipeline.
type cost int

const (
	// costsStop needs only that no worker runs.
	costsStop cost = iota
	// costsCleanStop moves work between tasks, which must have no output left to write.
	costsCleanStop
	// costsDrain needs the stage's shuffle to be empty as well.
	costsDrain
	// costsState loses what the stage has saved.
	costsState
	costsRestore
	costsReset
)

// A difference is one way in which a pipeline disagrees with the saved job.
type difference struct {
	cost  cost
	stage string
	text  string
}

type differences []difference

func (d *differences) add(c cost, stage, format string, args ...any) {
	*d = append(*d, difference{c, stage, fmt.Sprintf(format, args...)})
}

func (d differences) costing(c cost) differences {
	return slices.DeleteFunc(slices.Clone(d), func(one difference) bool { return one.cost != c })
}

func (d differences) stages() (names []string) {
	for _, one := range d {
		names = append(names, one.stage)
	}
	return names
}

func (d differences) String() string {
	texts := make([]string, len(d))
	for i, one := range d {
		texts[i] = one.text
	}
	return strings.Join(texts, ", and ")
}

var errOtherJob = errors.New("a job that this pipeline does not match")

// objection is nil if the job can follow, given the stages whose state may be dropped.
func (d differences) objection(droppable []string, restoring bool) error {
	losses := slices.DeleteFunc(d.costing(costsState), func(one difference) bool { return slices.Contains(droppable, one.stage) })
	found, wayOut := d.costing(costsReset), "reset the job and drop its state"
	if len(found) == 0 && !restoring {
		found, wayOut = d.costing(costsRestore), "take a savepoint and restore it into the changed job, or give that its own group and store"
	}
	if len(found) == 0 && len(losses) > 0 {
		found, wayOut = losses, "go on without what is saved by naming each stage, as in"
		for _, stage := range losses.stages() {
			wayOut += fmt.Sprintf(" --drop-state %q", stage)
		}
		wayOut += " (in Go, Config.DropState)"
	}
	if len(found) == 0 {
		return nil
	}
	return fmt.Errorf("%w: %v; undo the change, or %s", errOtherJob, found, wayOut)
}

func (r *jobRecord) differences(mine *jobRecord) (found differences) {
	if r.Name != mine.Name {
		found.add(costsRestore, "", "the job's name was %q and is now %q", r.Name, mine.Name)
	}
	if r.KeyGroups != mine.KeyGroups {
		found.add(costsReset, "", "the number of key groups was %d and is now %d", r.KeyGroups, mine.KeyGroups)
	}
	bothKeyed := len(r.Keyed) > 0 && len(mine.Keyed) > 0
	if bothKeyed && r.Shuffle != mine.Shuffle {
		found.add(costsRestore, "", "the shuffle was %s and is now %s", r.Shuffle, mine.Shuffle)
	}
	for _, was := range r.Sources {
		found.compareSource(was, mine.source(was.Stage), bothKeyed)
	}
	for _, is := range mine.Sources {
		if r.source(is.Stage) == nil {
			found.add(costsCleanStop, is.Stage, "source %q is new", is.Stage)
		}
	}
	for _, was := range r.Keyed {
		found.compareKeyed(was, findKeyed(mine.Keyed, was.Stage))
	}
	for _, is := range mine.Keyed {
		if findKeyed(r.Keyed, is.Stage) == nil {
			found.add(costsCleanStop, is.Stage, "stateful stage %q is new", is.Stage)
		}
	}
	return found
}

func (d *differences) compareSource(was sourceRecord, is *sourceRecord, timeMatters bool) {
	switch name := was.Stage; {
	case is == nil:
		d.add(costsState, name, "source %q is gone", name)
	case was.OwnTime != is.OwnTime && timeMatters:
		d.add(costsReset, name, "the event time of %q was %s and is now %s", name, was.timing(), is.timing())
	case was.Input != is.Input:
		d.add(costsState, name, "source %q was %s and is now %s", name, was.extent(), is.extent())
	case was.Bounded != is.Bounded:
		d.add(costsRestore, name, "source %q was %s and is now %s", name, was.extent(), is.extent())
	}
}

func (s sourceRecord) extent() string {
	if s.Bounded {
		return s.Input + " up to a fixed end"
	}
	return s.Input + " with no end"
}

func (s sourceRecord) timing() string {
	if s.OwnTime {
		return "taken from the records"
	}
	return "the broker's store time"
}

func (d *differences) compareKeyed(was keyedRecord, is *keyedRecord) {
	switch name := was.Stage; {
	case is == nil:
		d.add(costsState, name, "stateful stage %q is gone", name)
	case was.Key != is.Key:
		d.add(costsState, name, "the key of stateful stage %q was (%s) and is now (%s)", name, was.Key, is.Key)
	case was.stateIn(is).Dropped:
		d.add(costsState, name, "stateful stage %q was (%s) and is now (%s)", name, was.State, is.State)
	case was.chunksIn(is).Dropped:
		d.add(costsDrain, name, "the input of stateful stage %q was %s and is now %s", name, was.Sent, is.Sent)
	case was.From != is.From:
		d.add(costsCleanStop, name, "stateful stage %q has other inputs", name)
	case was != *is:
		d.add(costsStop, name, "the types of stateful stage %q have changed", name)
	}
}

func (was keyedRecord) stateIn(is *keyedRecord) state.Migration {
	return was.readingIn(is, state.Change{Was: was.State, Is: is.State})
}

func (was keyedRecord) chunksIn(is *keyedRecord) state.Migration {
	return was.readingIn(is, state.Change{Was: was.Sent, Is: is.Sent})
}

// readingIn allows no change to the key, whose saved form decides its group.
func (was keyedRecord) readingIn(is *keyedRecord, values state.Change) state.Migration {
	layouts, ok := state.Align(state.Change{Was: was.Key, Is: was.Key}, values)
	return state.Migration{Dropped: !ok || was.Key != is.Key, Layouts: layouts}
}
