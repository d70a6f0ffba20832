package format

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/state"
)

// A Need is what it takes for a saved job to follow a change in its pipeline.
type Need int

// Each asks for more than the one before.
const (
	// NeedsStop asks only that no worker runs.
	NeedsStop Need = iota
	// NeedsCleanStop moves work between tasks, which must have no output left to write.
	NeedsCleanStop
	// NeedsDrain asks for the stage's shuffle to be empty as well.
	NeedsDrain
	// NeedsDrop loses what the stage has saved.
	NeedsDrop
	needsRestore
	needsReset
)

// A Change is one way in which a pipeline differs from the saved job.
type Change struct {
	Need        Need
	Stage, Text string
}

// Changes are all the ways.
type Changes []Change

func (c *Changes) add(need Need, stage, format string, args ...any) {
	*c = append(*c, Change{need, stage, fmt.Sprintf(format, args...)})
}

// With returns those that have one need.
func (c Changes) With(need Need) Changes {
	return slices.DeleteFunc(slices.Clone(c), func(one Change) bool { return one.Need != need })
}

// Dropped names the stages that lose what they have saved.
func (c Changes) Dropped() (stages []string) {
	for _, one := range c.With(NeedsDrop) {
		stages = append(stages, one.Stage)
	}
	return stages
}

// RemakesTable says that a saved job has a table, which may now come to other rows.
func (c Changes) RemakesTable(saved *Job) bool {
	return slices.ContainsFunc(saved.Keyed, func(s Stage) bool { return s.History != "" }) &&
		slices.ContainsFunc(slices.Concat(c.With(NeedsDrop), c.With(needsReset)), func(one Change) bool {
			return saved.Stage(one.Stage) != nil || saved.Source(one.Stage) != nil
		})
}

func (c Changes) String() string {
	texts := make([]string, len(c))
	for i, one := range c {
		texts[i] = one.Text
	}
	return strings.Join(texts, ", and ")
}

// ErrOtherJob says that there are changes.
var ErrOtherJob = errors.New("a job that this pipeline does not match")

// CheckUpgrade fails unless the job can follow where it is stored, given the stages whose state may be dropped.
func (c Changes) CheckUpgrade(droppable []string) error {
	if found := c.With(needsRestore); len(found) > 0 && len(c.With(needsReset)) == 0 {
		return found.refuse("take a savepoint and restore it into the changed job, or give that its own group and store")
	}
	return c.CheckRestore(droppable)
}

// CheckRestore is [Changes.CheckUpgrade] for a job that goes on from a savepoint.
func (c Changes) CheckRestore(droppable []string) error {
	if found := c.With(needsReset); len(found) > 0 {
		// A change to one table shows in all that follow, and the last has the names that the job gives its columns.
		return found[len(found)-1:].refuse("reset the job and drop its state, with sluice reset FILE --to earliest --state drop")
	}
	losses := slices.DeleteFunc(c.With(NeedsDrop), func(one Change) bool { return slices.Contains(droppable, one.Stage) })
	if len(losses) == 0 {
		return nil
	}
	wayOut := "read all again with sluice reset FILE --to earliest --state drop, or go on without what is saved by naming each stage, as in"
	for _, stage := range losses.Dropped() {
		wayOut += fmt.Sprintf(" --drop-state %q", stage)
	}
	return losses.refuse(wayOut + " (in Go, Config.DropState)")
}

func (c Changes) refuse(wayOut string) error {
	return fmt.Errorf("%w: %v; undo the change, or %s", ErrOtherJob, c, wayOut)
}

// ChangesTo compares a saved job with the record of a pipeline.
func (j *Job) ChangesTo(next *Job) (found Changes) {
	if j.Name != next.Name {
		found.add(needsRestore, "", "the job's name was %q and is now %q", j.Name, next.Name)
	}
	if j.KeyGroups != next.KeyGroups {
		found.add(needsReset, "", "the number of key groups was %d and is now %d", j.KeyGroups, next.KeyGroups)
	}
	bothKeyed := len(j.Keyed) > 0 && len(next.Keyed) > 0
	if bothKeyed && j.Shuffle != next.Shuffle {
		found.add(needsRestore, "", "the shuffle was %s and is now %s", j.Shuffle, next.Shuffle)
	}
	if j.Gathered != next.Gathered && len(j.Keyed)+len(next.Keyed) == 0 {
		found.add(NeedsCleanStop, "", "its queues are now written %s", map[bool]string{true: "together", false: "one by one"}[next.Gathered])
	}
	for _, was := range j.Sources {
		switch name, is := was.Stage, next.Source(was.Stage); {
		case is == nil:
			found.add(NeedsDrop, name, "source %q is gone", name)
		case was.OwnTime != is.OwnTime && bothKeyed:
			found.add(needsReset, name, "the event time of %q was %s and is now %s", name, was.timing(), is.timing())
		case was.Input != is.Input:
			found.add(NeedsDrop, name, "source %q was %s and is now %s", name, was.extent(), is.extent())
		case was.Bounded != is.Bounded:
			found.add(needsRestore, name, "source %q was %s and is now %s", name, was.extent(), is.extent())
		}
	}
	for _, is := range next.Sources {
		if j.Source(is.Stage) == nil {
			found.add(NeedsCleanStop, is.Stage, "source %q is new", is.Stage)
		}
	}
	for _, was := range j.Keyed {
		found.compareStage(was, next)
	}
	for _, is := range next.Keyed {
		switch {
		case j.Stage(is.Stage) != nil:
		case len(j.Keyed) > 0 && slices.ContainsFunc(j.Sources, func(s Source) bool { return slices.Contains(is.Sources(), s.Stage) }):
			found.add(needsReset, is.Stage, "the table of stage %q is new, and would lack the rows that have been read", is.Stage)
		default:
			found.add(NeedsCleanStop, is.Stage, "stateful stage %q is new", is.Stage)
		}
	}
	return found
}

func (s Source) extent() string {
	if s.Bounded {
		return s.Input + " up to a fixed end"
	}
	return s.Input + " with no end"
}

func (s Source) timing() string {
	if s.OwnTime {
		return "taken from the records"
	}
	return "the broker's store time"
}

func (c *Changes) compareStage(was Stage, next *Job) {
	name, is := was.Stage, next.Stage(was.Stage)
	if is == nil {
		c.add(NeedsDrop, name, "stateful stage %q is gone", name)
		return
	}
	kept := migrateState(was, is)
	switch how := func() string { return differences(was, *is, next.Fields[name]) }; {
	case (was.History != "" || is.History != "") && kept.Dropped:
		// The stages of a table take back what they have sent each other, so one cannot start again without the rest.
		c.add(needsReset, name, "the table of stage %q is now made in another way: %s", name, how())
	case kept.Dropped:
		c.add(NeedsDrop, name, "stateful stage %q has changed: %s", name, how())
	case kept.Layouts.HasMeasures() && is.Sent != "":
		c.add(NeedsDrain, name, "stateful stage %q has changed: %s", name, how())
	case migrateChunks(was, is).Dropped:
		c.add(NeedsDrain, name, "the input of stateful stage %q has changed: %s", name, cmp.Or(describeFields(state.Change{Was: was.Sent, Is: is.Sent}, nil), "it has another type"))
	case was.From != is.From:
		c.add(NeedsCleanStop, name, "stateful stage %q has other inputs", name)
	case was.State != is.State:
		c.add(NeedsStop, name, "stateful stage %q has changed: %s", name, how())
	case was != *is:
		c.add(NeedsStop, name, "the input of stateful stage %q has changed", name)
	}
}
