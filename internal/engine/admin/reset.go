package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/connector/extent"
	"github.com/sluice/sluice/internal/engine/format"
	"github.com/sluice/sluice/internal/engine/input"
	"github.com/sluice/sluice/internal/engine/job"
	"github.com/sluice/sluice/internal/engine/store"
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/source"
)

// A Reset says where a job should go on from. One of its first four fields is set.
type Reset struct {
	Earliest, Latest bool
	Time             time.Time
	Offsets          map[string]int64
	KeepState        bool
	DropState        bool
	PartialTotals    bool
	Emptied          bool
}

// A ResetPlan is what a reset does.
type ResetPlan struct {
	Moves         []Move
	Kept, Dropped []string
	// Time is set if reading begins earlier than was asked. Windows that begin before WholeFrom are not written again.
	Time, WholeFrom time.Time
}

// A Move is that of one queue.
type Move struct {
	Source, Queue, QueueID string
	From, To               int64
	StartsOver             bool
}

// ResetJob works out a reset, and makes it unless this is a dry run.
func ResetJob(ctx context.Context, spec job.Spec, reset Reset, mode Mode) (ResetPlan, error) {
	spec.PartialTotals = spec.PartialTotals || reset.PartialTotals
	reset.PartialTotals = spec.PartialTotals
	in, err := openExisting(ctx, spec)
	if err != nil {
		return ResetPlan{}, err
	}
	defer in.Close(spec.Log)
	saved, err := in.Snapshot(ctx)
	if saved == nil {
		return ResetPlan{}, cmp.Or(err, errNoJob(spec))
	}
	plan, err := moveSafely(ctx, spec, in.Declared, saved, saved.Offsets(), reset)
	if err != nil || mode == DryRun {
		return plan, err
	}
	keeps := len(plan.Kept) > 0
	depth := shufflesToo
	if !keeps && saved.IsBehind() {
		depth = outputOnly // The rest of a closing window goes with the state.
	}
	l, err := lockExisting(ctx, spec, in, depth)
	if _, bad := errors.AsType[*source.RecordError](err); bad && !keeps {
		spec.Log.Warn("the records that wait in shuffles are dropped with the state, since one of them is bad", "error", err)
		l, err = lockExisting(ctx, spec, in, outputOnly)
	}
	if err != nil {
		return ResetPlan{}, err
	}
	defer l.unlock()
	point := l.saved.Offsets()
	if keeps {
		point = l.savepoint()
	}
	// The job may have gone on since the first look.
	if plan, err = moveSafely(ctx, spec, in.Declared, l.saved, point, reset); err != nil {
		return ResetPlan{}, err
	}
	sections := noSections
	if keeps && len(plan.Kept) > 0 {
		sections = l.sections(ctx)
	}
	return plan, l.replaceJob(ctx, asFresh(spec), point, sections)
}

// moveSafely is move, which goes further back or refuses where dropping the state would make totals partial.
func moveSafely(ctx context.Context, spec job.Spec, declared *format.Job, saved *store.Snapshot, point *format.Savepoint, reset Reset) (ResetPlan, error) {
	asked, err := move(ctx, spec, declared, saved.Offsets(), reset)
	var wholeFrom map[string]int64
	drops, made := len(asked.Dropped)+len(saved.GivenUp) > 0 && reset.drops(saved.Job, asked.Moves), reset
	if err == nil && drops && !reset.PartialTotals {
		made, wholeFrom, err = rewind{reset, spec, saved, asked.Moves}.keepWhole(ctx)
	}
	if err == nil && drops && !reset.Emptied && saved.ChangesTo(declared).RemakesTable(saved.Job) {
		err = errStaleRows
	}
	if err != nil {
		return asked, err
	}
	plan, err := move(ctx, spec, declared, point, made)
	if drops {
		point.Job.WholeFrom, point.Job.OpenAt = wholeFrom, openAt(saved)
	}
	if !made.Time.Equal(reset.Time) {
		plan.Time = made.Time
	}
	if len(wholeFrom) > 0 {
		plan.WholeFrom = flow.TimeOf(slices.Min(slices.Collect(maps.Values(wholeFrom))))
	}
	return plan, err
}

var errStaleRows = errors.New("the job has changed, and a row of its tables that it does not write again would stay in the sinks for good; " +
	"empty what it keeps in step with them, or what is built from their changes, and then add --emptied (in Go, Reset.Emptied); without --yes, that only shows the plan")

// drops is true by default if a queue moves back, since state would count again whatever is read again. A move
// forward counts as one back if it skips what an earlier rewind had yet to read again.
func (r Reset) drops(record *format.Job, moves []Move) bool {
	return r.DropState || !r.KeepState && slices.ContainsFunc(moves, func(m Move) bool {
		i := record.FindSplit(m.Source, m.QueueID)
		return m.To < m.From || m.To > m.From && i >= 0 && m.From < record.Splits[i].Reached
	})
}

// move changes a savepoint as a reset says.
func move(ctx context.Context, spec job.Spec, declared *format.Job, point *format.Savepoint, reset Reset) (plan ResetPlan, err error) {
	unused := maps.Clone(reset.Offsets)
	var constants []string
	for _, stage := range spec.Graph.Sources {
		if was := point.Job.Source(stage.Name); was == nil || was.Input != stage.Info.Input {
			continue // it starts as a new source does
		} else if stage.IsConstant() {
			constants = append(constants, stage.Name)
			continue
		}
		moves, err := moveSource(ctx, spec, point, stage, reset, unused)
		if err != nil {
			return plan, err
		}
		plan.Moves = append(plan.Moves, moves...)
	}
	if len(unused) > 0 {
		return plan, fmt.Errorf("the job has no queue %q; its queues are %s", slices.Min(slices.Collect(maps.Keys(unused))), queueNames(plan.Moves))
	}
	drops := reset.drops(point.Job, plan.Moves)
	noteReached(point.Job, plan.Moves, drops && len(declared.Keyed) > 0, reset.PartialTotals)
	for _, stage := range point.Job.Keyed {
		if drops || slices.Contains(spec.DropState, stage.Stage) && slices.Contains(point.Job.ChangesTo(declared).Dropped(), stage.Stage) {
			plan.Dropped = append(plan.Dropped, stage.Stage)
		} else {
			plan.Kept = append(plan.Kept, stage.Stage)
		}
	}
	if drops || reset.Earliest && len(plan.Kept) == 0 {
		for _, stage := range constants {
			startOver(point, stage)
		}
	}
	if drops {
		point.Job.GivenUp = stillGivenUp(point.Job, declared, reset.PartialTotals)
		point.Job.Keyed, point.Job.KeyGroups, point.Watermarks, point.Stages = nil, declared.KeyGroups, nil, nil
		for i, position := range point.Positions {
			position.MaxEventTime = flow.MinWatermark
			point.Positions[i] = position
			if reset.PartialTotals {
				point.Job.Splits[i].Advanced = 0
			}
		}
	}
	if err := point.Job.ChangesTo(declared).CheckRestore(spec.DropState); err != nil {
		return plan, fmt.Errorf("%s holds %w", store.Label(spec), err)
	}
	return plan, nil
}

// stillGivenUp names the totals that a reset does not work out again, since the job lacks their stages.
func stillGivenUp(record, declared *format.Job, mayBePartial bool) []string {
	names := slices.Clone(record.GivenUp)
	for _, stage := range record.Keyed {
		if stage.HasTotals() {
			names = append(names, stage.Stage)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return mayBePartial || declared.Stage(name) != nil })
}

// noteReached forgets how far the job had come if its totals may be partial, or if it goes back with its state, as to a topic that was made anew.
func noteReached(record *format.Job, moves []Move, rebuilds, mayBePartial bool) {
	for _, m := range moves {
		switch i := record.FindSplit(m.Source, m.QueueID); {
		case i < 0:
		case mayBePartial, !rebuilds && m.To < m.From:
			record.Splits[i].Reached = 0
		case rebuilds:
			record.Splits[i].Reached = max(record.Splits[i].Reached, m.From)
		}
	}
}

func queueNames(moves []Move) string {
	names := make([]string, len(moves))
	for i, m := range moves {
		names[i] = m.QueueID
		if m.Source != moves[0].Source || m.Source != moves[len(moves)-1].Source {
			names[i] = m.Source + ":" + m.QueueID
		}
	}
	return strings.Join(names, ", ")
}

func moveSource(ctx context.Context, spec job.Spec, point *format.Savepoint, from *flow.Source, reset Reset, unused map[string]int64) (moves []Move, _ error) {
	record, stage, now := point.Job, from.Name, time.Now()
	extents, able, err := input.Survey(ctx, spec, stage, extent.Query{At: reset.Time, Complete: true})
	switch {
	case err != nil:
		return nil, err
	case !able:
		return moveOpaque(point, stage, reset)
	}
	if err := addFound(ctx, spec, point, from, extents); err != nil {
		return nil, err
	}
	record.Source(stage).Rule = reset.rule(record.Source(stage).Rule, now)
	places := map[string]extent.Place{}
	isOnly := !slices.ContainsFunc(spec.Graph.Sources, func(other *flow.Source) bool { return other != from && !other.IsConstant() })
	for _, i := range record.SplitsOf(stage) {
		split := &record.Splits[i]
		if split.Retired {
			continue
		}
		held := input.Find(extents, split.ID)
		if held == nil {
			return nil, split.ErrMissing()
		}
		move := Move{Source: stage, Queue: split.Label, QueueID: split.ID, From: point.Positions[i].Offset}
		var chosen bool
		if move.To, chosen, err = reset.target(move, *held, isOnly, unused); err != nil {
			return nil, err
		}
		if chosen {
			places[split.ID] = extent.Place{Offset: move.To}
		}
		split.Advanced, split.Start, split.Stop = max(split.Advanced+move.To-split.Start, 0), move.To, held.Stop
		moveTo(point, i, move.To)
		moves = append(moves, move)
	}
	return moves, renewDigests(ctx, spec, point, stage, places)
}

// addFound gives a savepoint the queues that the job had not come upon, where it would have started them.
func addFound(ctx context.Context, spec job.Spec, point *format.Savepoint, stage *flow.Source, extents []extent.Extent) error {
	var found []source.Split
	for _, e := range extents {
		if point.Job.FindSplit(stage.Name, e.ID) < 0 {
			found = append(found, e.Split)
		}
	}
	found, err := input.Place(ctx, spec, point.Job, stage, found)
	for _, split := range found {
		point.Positions[len(point.Job.Splits)] = flow.Position{Offset: split.Start, MaxEventTime: flow.MinWatermark}
		point.Job.Splits = append(point.Job.Splits, format.NewSplit(stage.Name, split))
	}
	return flow.InStage(stage.Name, err)
}

// renewDigests ties the offsets that a reset has chosen to what their queues hold now.
func renewDigests(ctx context.Context, spec job.Spec, point *format.Savepoint, stage string, places map[string]extent.Place) error {
	extents, _, err := input.Survey(ctx, spec, stage, extent.Query{Places: places})
	digests := map[string]uint64{}
	for _, e := range extents {
		digests[e.ID] = e.Digest
	}
	for _, i := range point.Job.SplitsOf(stage) {
		id := point.Job.Splits[i].ID
		if _, chosen := places[id]; chosen {
			position := point.Positions[i]
			position.Digest = digests[id]
			point.Positions[i] = position
		}
	}
	return err
}

// rule returns a source's rule after the reset. A reset of single queues keeps the start of all others.
func (r Reset) rule(old extent.Rule, now time.Time) extent.Rule {
	rule := extent.Rule{Planned: now.UnixMilli()}
	switch {
	case r.Earliest:
	case r.Latest:
		rule.Since = now.UnixMilli()
	case !r.Time.IsZero():
		rule.Since = max(r.Time.UnixMilli(), 0)
	default:
		rule = old
	}
	rule.Until = now.UnixMilli()
	return rule
}

// target also says whether the reset chose the offset, or left it as it was.
func (r Reset) target(move Move, e extent.Extent, onlySource bool, unused map[string]int64) (offset int64, chosen bool, err error) {
	switch {
	case r.Earliest:
		return e.Start, true, nil
	case r.Latest:
		return e.Stop, true, nil
	case !r.Time.IsZero():
		return min(max(e.At, e.Start), e.Stop), true, nil
	}
	name := move.Source + ":" + move.QueueID
	if _, found := r.Offsets[name]; !found && onlySource {
		name = move.QueueID
	}
	offset, found := r.Offsets[name]
	if !found {
		return move.From, false, nil
	}
	delete(unused, name)
	if offset < e.Start || offset > e.Stop {
		return 0, false, fmt.Errorf("%s has no offset %d; give one from %d to %d", move.Queue, offset, e.Start, e.Stop)
	}
	return offset, true, nil
}

// moveOpaque serves a source whose offsets only it can make sense of.
func moveOpaque(p *format.Savepoint, stage string, reset Reset) ([]Move, error) {
	if len(reset.Offsets) > 0 {
		return nil, nil
	}
	if !reset.Earliest {
		return nil, flow.InStage(stage, errors.New("this source can only be reset to its earliest"))
	}
	return startOver(p, stage), nil
}

func startOver(p *format.Savepoint, stage string) (moves []Move) {
	for _, i := range p.Job.SplitsOf(stage) {
		split := &p.Job.Splits[i]
		moves = append(moves, Move{stage, split.Label, split.ID, p.Positions[i].Offset, split.Start, true})
		split.Dropped = true // it is planned anew, as its input may have changed
	}
	p.Job.Sources = slices.DeleteFunc(p.Job.Sources, func(s format.Source) bool { return s.Stage == stage })
	return moves
}

// moveTo forgets the stamps when it goes back, or all that is read again would be dropped as repeats.
func moveTo(p *format.Savepoint, split int, offset int64) {
	position := p.Positions[split]
	if offset < position.Offset {
		position.Senders = nil
	}
	position.Offset = offset
	p.Positions[split] = position
}
