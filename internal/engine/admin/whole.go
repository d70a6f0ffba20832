package admin

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/sluice/sluice/internal/connector/extent"
	"github.com/sluice/sluice/internal/engine/format"
	"github.com/sluice/sluice/internal/engine/input"
	"github.com/sluice/sluice/internal/engine/job"
	"github.com/sluice/sluice/internal/engine/store"
	"github.com/sluice/sluice/internal/flow"
)

// This file keeps a stage that starts empty from writing a partial total where a sink has the whole one.

// storeSkew is how long before its own time a record may have been stored, and still be read again for its window.
const storeSkew = time.Minute

const askForPartial = "--partial-totals (in Go, PartialTotals)"

// A rewind is a reset that drops state, with the moves that it asks for.
type rewind struct {
	Reset
	spec  job.Spec
	saved *store.Snapshot
	moves []Move
}

// keepWhole returns the reset to make in its place, and where each stage's first whole window then begins.
func (r rewind) keepWhole(ctx context.Context) (_ Reset, wholeFrom map[string]int64, _ error) {
	if stage := r.spec.Graph.NeedsAll(r.leavesOut); stage != "" {
		return r.Reset, nil, r.refuse(stage, "all that the job has read")
	}
	since, windows := r.windowsOpenAt(flow.MinWatermark)
	switch {
	case !slices.ContainsFunc(r.spec.Graph.Sources, func(s *flow.Source) bool { return r.leavesOut(s.Name) }):
		return r.Reset, nil, r.checkSameTopics(ctx)
	case since == flow.MaxWatermark:
		return r.Reset, nil, nil
	case r.Earliest:
		first, err := r.firstWholeTime(ctx)
		_, wholeFrom = r.windowsOpenAt(first)
		return r.Reset, wholeFrom, err
	case r.Time.IsZero():
		return r.Reset, nil, r.refuse(slices.Min(slices.Collect(maps.Keys(windows))), "the earlier records of its open windows")
	}
	since, wholeFrom = r.windowsOpenAt(r.Time.UnixMilli())
	if held, err := r.holdsAll(ctx, since); err != nil {
		return r.Reset, nil, err
	} else if held {
		return Reset{Time: readFrom(since), DropState: true}, wholeFrom, nil
	}
	return r.Reset, nil, fmt.Errorf("the topic no longer holds all the messages of the windows at that time, so their totals would be partial and replace whole ones; "+
		"reset to earliest, which writes only the windows that are whole, or accept that with %s", askForPartial)
}

func (r rewind) refuse(stage, needs string) error {
	cause, wayOut := "this reset drops it and reads only a part of that again", "reset to earliest, "
	if r.Earliest {
		cause, wayOut = "the topic no longer holds all of that", ""
	}
	if changesTo(r.spec, r.saved.Job).CheckRestore(r.spec.DropState) == nil {
		wayOut += "keep the state with --state keep, "
	}
	if wayOut != "" {
		wayOut += "or "
	}
	return fmt.Errorf("the state of %q comes from %s, and %s, so partial totals would replace whole ones; %saccept that with %s", stage, needs, cause, wayOut, askForPartial)
}

// leavesOut says whether some of what a source has given would not be read again.
func (r rewind) leavesOut(stage string) bool {
	if was := r.saved.Source(stage); was == nil || slices.ContainsFunc(r.spec.Graph.Sources, func(s *flow.Source) bool {
		return s.Name == stage && (s.IsConstant() || s.Info.Input != was.Input)
	}) {
		return false
	}
	moves := slices.DeleteFunc(slices.Clone(r.moves), func(m Move) bool { return m.Source != stage })
	return len(moves) == 0 || slices.ContainsFunc(moves, func(m Move) bool { return !m.StartsOver && m.To > r.firstOffset(stage, m.QueueID) })
}

func (r rewind) firstOffset(stage, id string) int64 {
	if i := r.saved.FindSplit(stage, id); i >= 0 {
		return r.saved.Splits[i].Start - r.saved.Splits[i].Advanced
	}
	return 0
}

// checkSameTopics refuses one that was made anew, whose first offsets are not those that the job began with.
func (r rewind) checkSameTopics(ctx context.Context) error {
	for _, source := range r.spec.Graph.Sources {
		if was := r.saved.Source(source.Name); was == nil || was.Input != source.Info.Input {
			continue
		}
		if _, _, err := input.Survey(ctx, r.spec, source.Name, extent.Query{Places: places(r.saved, source.Name)}); err != nil {
			return fmt.Errorf("%w; dropping the state would replace whole totals with partial ones, so keep it with --state keep, or accept that with %s", err, askForPartial)
		}
	}
	return nil
}

// windowsOpenAt counts those that are open now as well, since their state is dropped too.
func (r rewind) windowsOpenAt(at int64) (since int64, wholeFrom map[string]int64) {
	return r.spec.Graph.Rebuild(min(at, openAt(r.saved)))
}

// openAt is the earliest event time whose windows may not have been written yet.
func openAt(saved *store.Snapshot) int64 {
	at := flow.MaxWatermark
	for _, task := range saved.Saved {
		for _, watermark := range task.Watermarks {
			at = min(at, watermark)
		}
	}
	for i, split := range saved.Splits {
		if saved.OpenAt != 0 && saved.Position(i).Offset < split.Reached {
			at = min(at, saved.OpenAt)
		}
	}
	return at
}

func readFrom(since int64) time.Time {
	return time.UnixMilli(max(since, storeSkew.Milliseconds())).Add(-storeSkew)
}

// holdsAll says whether the sources still have every record of the job from an event time on.
func (r rewind) holdsAll(ctx context.Context, since int64) (bool, error) {
	for _, source := range r.spec.Graph.Sources {
		if !r.leavesOut(source.Name) {
			continue
		}
		extents, able, err := input.Survey(ctx, r.spec, source.Name, extent.Query{At: readFrom(since)})
		if !able || err != nil {
			return false, err
		}
		for _, e := range extents {
			// A broker deletes the messages of all its queues in the order in which it stored them.
			hasOlder := func(other extent.Extent) bool {
				return other.At > other.Start && (other.ID == e.ID || e.Broker != "" && other.Broker == e.Broker)
			}
			if e.Start > r.firstOffset(source.Name, e.ID) && !slices.ContainsFunc(extents, hasOlder) {
				return false, nil
			}
		}
	}
	return true, nil
}

// firstWholeTime finds, to the minute, the first time whose windows the sources still hold.
func (r rewind) firstWholeTime(ctx context.Context) (_ int64, err error) {
	now := int(time.Now().Unix()/60) + 1
	minute := sort.Search(now+1, func(minute int) (held bool) {
		if since, _ := r.windowsOpenAt(int64(minute) * 60_000); err == nil {
			held, err = r.holdsAll(ctx, since)
		}
		return held
	})
	if minute > now && err == nil {
		_, windows := r.windowsOpenAt(flow.MinWatermark)
		err = r.refuse(slices.Min(slices.Collect(maps.Keys(windows))), "the earlier records of its open windows")
	}
	return int64(minute) * 60_000, err
}

// withholdPartial is for a change that gives totals up. Each stage that it leaves empty may take the place of the one that had them,
// as may one that comes back under a name whose totals were given up before.
func withholdPartial(spec job.Spec, old *format.Savepoint, next *format.Job) error {
	dropped := old.Job.ChangesTo(next).Dropped()
	givesUp := slices.ContainsFunc(old.Job.Keyed, func(s format.Stage) bool { return s.HasTotals() && slices.Contains(dropped, s.Stage) })
	var empty []string
	for _, stage := range next.Keyed {
		if name := stage.Stage; slices.Contains(dropped, name) && givesUp || old.Job.Stage(name) == nil && (givesUp || slices.Contains(old.Job.GivenUp, name)) {
			empty = append(empty, name)
		}
	}
	next.GivenUp = slices.DeleteFunc(slices.Concat(old.Job.GivenUp, dropped), func(name string) bool {
		was := old.Job.Stage(name)
		return next.Stage(name) != nil || slices.Contains(dropped, name) && (was == nil || !was.HasTotals())
	})
	if spec.PartialTotals || len(empty) == 0 {
		return nil
	}
	unread := firstUnread(old, dropped)
	withheld, total := spec.Graph.Withhold(empty, unread)
	if total != "" {
		how := map[bool]string{true: "start empty", false: "lack the windows that have begun"}[slices.Contains(empty, total)]
		return fmt.Errorf("stage %q would %s, so partial totals would replace whole ones; work them out again with sluice reset FILE --to earliest --state drop, or accept that with %s", total, how, askForPartial)
	}
	wholeFrom := map[string]int64{}
	maps.Copy(wholeFrom, next.WholeFrom)
	for name, from := range withheld {
		if before, found := wholeFrom[name]; !found || before < from {
			wholeFrom[name] = from
		}
		spec.Log.Warn("windows that have begun would lack their earlier records, and are not written; to have them, reset the job to a time before they began",
			"stage", name, "begun_before", flow.TimeOf(from))
	}
	next.WholeFrom = wholeFrom
	return nil
}

// firstUnread is the event time from which an empty stage will get every record. After a rewind, that is where the stages it replaces were whole from.
func firstUnread(old *format.Savepoint, dropped []string) int64 {
	first := flow.MinWatermark
	for split, position := range old.Positions {
		if position.MaxEventTime != flow.MinWatermark && !slices.Contains(dropped, old.Job.Splits[split].Stage) { // A source that is dropped starts over.
			first = max(first, position.MaxEventTime+1)
		}
	}
	for stage, from := range old.Job.WholeFrom {
		if slices.Contains(dropped, stage) {
			first = max(first, from)
		}
	}
	return first
}
