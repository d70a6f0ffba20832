package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/connector/extent"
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
}

// A ResetPlan is what a reset does.
type ResetPlan struct {
	Moves         []Move
	Kept, Dropped []string
}

// A Move is that of one queue.
type Move struct {
	Source, Queue, QueueID string
	From, To               int64
	StartsOver             bool
}

// ResetJob works out a reset and, if confirmed, makes it.
func ResetJob(ctx context.Context, graph *flow.Graph, config Config, reset Reset, confirmed bool) (ResetPlan, error) {
	j := newJob(graph, config, nil)
	defer j.close()
	if err := j.openExisting(ctx); err != nil {
		return ResetPlan{}, err
	}
	stored, err := j.look(ctx)
	if err != nil {
		return ResetPlan{}, err
	}
	if stored == nil {
		return ResetPlan{}, j.errNoJob()
	}
	plan, err := j.move(ctx, stored.offsets(), reset)
	if err != nil || !confirmed {
		return plan, err
	}
	keeps := len(plan.Kept) > 0
	c, err := j.takeSettled(ctx, true)
	if _, bad := errors.AsType[*source.RecordError](err); bad && !keeps {
		j.Log.Warn("the records that wait in shuffles are dropped with the state, since one of them is bad", "error", err)
		c, err = j.takeSettled(ctx, false)
	}
	if err != nil {
		return ResetPlan{}, err
	}
	defer c.release()
	if c.stored == nil {
		return ResetPlan{}, j.errNoJob()
	}
	point := c.stored.offsets()
	if keeps {
		if point, err = c.capture(ctx); err != nil {
			return ResetPlan{}, err
		}
	}
	// The job may have gone on since the first look.
	if plan, err = j.move(ctx, point, reset); err != nil {
		return ResetPlan{}, err
	}
	return plan, c.replace(ctx, point, true)
}

// move changes a savepoint as a reset says.
func (j *job) move(ctx context.Context, point *savepoint, reset Reset) (plan ResetPlan, err error) {
	unused := maps.Clone(reset.Offsets)
	for _, stage := range j.graph.Sources {
		if was := point.Job.source(stage.Name); was == nil || was.Input != stage.Info.Input {
			continue // it starts as a new source does
		}
		moves, err := j.moveSource(ctx, point, stage, reset, unused)
		if err != nil {
			return plan, err
		}
		plan.Moves = append(plan.Moves, moves...)
	}
	if len(unused) > 0 {
		return plan, fmt.Errorf("the job has no queue %q; its queues are %s", slices.Min(slices.Collect(maps.Keys(unused))), queueNames(plan.Moves))
	}
	// State would count again whatever is read again.
	drops := reset.DropState || !reset.KeepState && slices.ContainsFunc(plan.Moves, func(m Move) bool { return m.To < m.From })
	for _, stage := range point.Job.Keyed {
		if drops || slices.Contains(j.DropState, stage.Stage) && slices.Contains(point.Job.differences(j.catalog.mine).costing(costsState).stages(), stage.Stage) {
			plan.Dropped = append(plan.Dropped, stage.Stage)
		} else {
			plan.Kept = append(plan.Kept, stage.Stage)
		}
	}
	if drops {
		point.Job.Keyed, point.Job.KeyGroups, point.Watermarks, point.state = nil, j.catalog.mine.KeyGroups, nil, nil
		for i, position := range point.Positions {
			position.MaxEventTime = flow.MinWatermark
			point.Positions[i] = position
		}
	}
	if objection := point.Job.differences(j.catalog.mine).objection(j.DropState, true); objection != nil {
		return plan, fmt.Errorf("%s holds %w", j.storeLabel(), objection)
	}
	return plan, nil
}

func queueNames(moves []Move) string {
	names := make([]string, len(moves))
	for i, m := range moves {
		if names[i] = m.QueueID; m.Source != moves[0].Source || m.Source != moves[len(moves)-1].Source {
			names[i] = m.Source + ":" + m.QueueID
		}
	}
	return strings.Join(names, ", ")
}

func (j *job) moveSource(ctx context.Context, point *savepoint, from *flow.Source, reset Reset, unused map[string]int64) (moves []Move, _ error) {
	record, stage, now := point.Job, from.Name, time.Now()
	extents, able, err := j.survey(ctx, stage, extent.Query{At: reset.Time, Complete: true})
	switch {
	case err != nil:
		return nil, err
	case !able:
		return point.rewind(stage, reset)
	}
	if err := j.addFound(ctx, point, from, extents); err != nil {
		return nil, err
	}
	record.setRule(stage, reset.rule(record.source(stage).Rule, now))
	places := map[string]extent.Place{}
	for _, i := range record.splitsOf(stage) {
		split := &record.Splits[i]
		if split.Retired {
			continue
		}
		at := slices.IndexFunc(extents, func(e extent.Extent) bool { return e.ID == split.ID })
		if at < 0 {
			return nil, split.errMissing()
		}
		move := Move{Source: stage, Queue: split.Label, QueueID: split.ID, From: point.Positions[i].Offset}
		var chosen bool
		if move.To, chosen, err = reset.target(move, extents[at], len(j.graph.Sources) == 1, unused); err != nil {
			return nil, err
		}
		if chosen {
			places[split.ID] = extent.Place{Offset: move.To}
		}
		split.Start, split.Stop = move.To, extents[at].Stop
		point.moveTo(i, move.To)
		moves = append(moves, move)
	}
	return moves, j.renewDigests(ctx, point, stage, places)
}

// addFound gives a savepoint the queues that the job had not come upon, where it would have started them.
func (j *job) addFound(ctx context.Context, point *savepoint, stage *flow.Source, extents []extent.Extent) error {
	var found []source.Split
	for _, e := range extents {
		if !point.Job.hasSplit(stage.Name, e.ID) {
			found = append(found, e.Split)
		}
	}
	found, err := j.place(ctx, point.Job, stage, found)
	for _, split := range found {
		point.Positions[len(point.Job.Splits)] = flow.Position{Offset: split.Start, MaxEventTime: flow.MinWatermark}
		point.Job.Splits = append(point.Job.Splits, recordOf(stage.Name, split))
	}
	return inStage(stage.Name, err)
}

// renewDigests ties the offsets that a reset has chosen to what their queues hold now.
func (j *job) renewDigests(ctx context.Context, point *savepoint, stage string, places map[string]extent.Place) error {
	extents, _, err := j.survey(ctx, stage, extent.Query{Places: places})
	digests := map[string]uint64{}
	for _, e := range extents {
		digests[e.ID] = e.Digest
	}
	for _, i := range point.Job.splitsOf(stage) {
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

// rewind serves a source whose offsets only it can make sense of.
func (p *savepoint) rewind(stage string, reset Reset) (moves []Move, _ error) {
	if len(reset.Offsets) > 0 {
		return nil, nil
	}
	if !reset.Earliest {
		return nil, inStage(stage, errors.New("this source can only be reset to its earliest"))
	}
	for _, i := range p.Job.splitsOf(stage) {
		split := &p.Job.Splits[i]
		moves = append(moves, Move{stage, split.Label, split.ID, p.Positions[i].Offset, split.Start, true})
		split.Dropped = true // it is planned anew, as its input may have changed
	}
	p.Job.Sources = slices.DeleteFunc(slices.Clone(p.Job.Sources), func(s sourceRecord) bool { return s.Stage == stage })
	return moves, nil
}

// moveTo forgets the stamps when it goes back, or all that is read again would be dropped as repeats.
func (p *savepoint) moveTo(split int, offset int64) {
	position := p.Positions[split]
	if offset < position.Offset {
		position.Senders = nil
	}
	position.Offset = offset
	p.Positions[split] = position
}
