package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/internal/connector/extent"
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/source"
)

// follow loads the job record, after an upgrade if it needs one. A job that has finished gets none.
func (j *job) follow(ctx context.Context) (finished bool, err error) {
	if err = j.storeBriefly(ctx, j.catalog.load); !errors.Is(err, errOtherJob) {
		return false, err
	}
	if finished, err = j.upgrade(ctx); finished || err != nil {
		return finished, err
	}
	return false, j.storeBriefly(ctx, j.catalog.load)
}

// upgrade makes the saved job follow this pipeline. Each task converts its own state when it next starts.
func (j *job) upgrade(ctx context.Context) (finished bool, err error) {
	mine := j.catalog.mine
	stored, err := j.look(ctx)
	if stored == nil {
		return false, err
	}
	if err := j.refusalOf(stored.differences(mine)); err != nil {
		return false, err
	}
	if stored.finished() {
		return true, nil
	}
	// Another worker of this version may be quicker.
	c, err := j.takeCustody(ctx, func(r *jobRecord) bool { return r != nil && len(r.differences(mine)) > 0 })
	if errors.Is(err, errRunning) {
		return false, fmt.Errorf("%w, and %v; a change to stateful stages or sources needs every worker stopped first", err, stored.differences(mine))
	}
	if c == nil {
		return false, err
	}
	defer c.release()
	found := c.stored.differences(mine)
	if len(found) == 0 {
		return false, nil
	}
	if err := c.checkUpgrade(ctx, found); err != nil {
		return false, err
	}
	// A version that cannot start must leave the way back open.
	for _, stage := range j.graph.Sinks {
		if err := j.checkSink(ctx, c.stored.jobRecord, stage); err != nil {
			return false, err
		}
	}
	if err := c.applyUpgrade(ctx, found); err != nil {
		return false, err
	}
	j.Log.Info("upgraded the job", "changes", found.String())
	for _, stage := range found.costing(costsState).stages() {
		j.Log.Warn("dropped what a stage had saved", "stage", stage)
	}
	return false, nil
}

func (j *job) refusalOf(found differences) error {
	if objection := found.objection(j.DropState, false); objection != nil {
		return fmt.Errorf("%s: %w: it holds %w", j.storeLabel(), checkpoint.ErrUnusable, objection)
	}
	return nil
}

func (c *custody) checkUpgrade(ctx context.Context, found differences) error {
	stored, mine := c.stored, c.catalog.mine
	if err := c.refusalOf(found); err != nil || stored.isOneTask() && mine.isOneTask() {
		return err
	}
	for i, split := range stored.Splits {
		if !split.Dropped && !split.Retired && stored.saved[stored.taskOf(i)].done {
			return fmt.Errorf("%v, but the job has already finished %s; let it finish as it was, or take a savepoint and restore it into the changed job", found, split.Label)
		}
	}
	if unfinished := stored.unfinished(); len(unfinished) > 0 && len(found.costing(costsStop)) < len(found) {
		return fmt.Errorf("%v, but the job has unfinished output for %q; run it as it was, stop it cleanly, and then change it", found, unfinished)
	}
	for _, d := range slices.Concat(found.costing(costsDrain), found.costing(costsState)) {
		if findKeyed(stored.Keyed, d.stage) == nil {
			continue
		}
		if drained, err := c.isDrained(ctx, stored, d.stage); err != nil {
			return err
		} else if !drained {
			return fmt.Errorf("%s, and its shuffle topic has not been read to the end; take a savepoint of the job as it was, which reads it, and then change it", d.text)
		}
	}
	return nil
}

func (c *custody) applyUpgrade(ctx context.Context, found differences) error {
	stored := c.stored
	if stored.isOneTask() != c.catalog.mine.isOneTask() {
		// One side has no state, and the offsets move to other tasks.
		return c.replace(ctx, stored.offsets(), c.Fresh)
	}
	next, err := c.fit(ctx, stored.jobRecord, found, c.Fresh)
	if err != nil {
		return err
	}
	for i, split := range stored.Splits {
		// A task that is done would never speak as a producer of the new version.
		if split.Retired && !split.Dropped && stored.saved[stored.taskOf(i)].done {
			next.Splits[i].Dropped = true
		}
	}
	if err := c.saveJob(ctx, next); err != nil {
		return err
	}
	c.sweep(ctx, next)
	return nil
}

// fit returns a record's next version, which is that of this pipeline. Splits keep their indexes, since state names them.
func (j *job) fit(ctx context.Context, old *jobRecord, found differences, fresh bool) (*jobRecord, error) {
	next, dropped := *j.catalog.mine, found.costing(costsState).stages()
	next.ID, next.Scope, next.Started, next.Sinks, next.Retired = old.ID, old.Scope, old.Started, old.Sinks, old.Retired
	next.Splits, next.Earlier = slices.Clone(old.Splits), append(slices.Clone(old.Earlier), versionRecord{old.Keyed, dropped})
	isKept := func(source string) bool { return old.source(source) != nil && !slices.Contains(dropped, source) }
	for i, split := range old.Splits {
		if !isKept(split.Stage) && (old.source(split.Stage) != nil || j.shuffleInto(split.Stage) == nil) {
			next.Splits[i].Dropped, next.Splits[i].Retired = true, false
		}
	}
	defer j.closeSources()
	if err := j.openSourcesAs(ctx, ""); err != nil {
		return nil, err
	}
	for _, stage := range j.graph.Sources {
		var err error
		if !isKept(stage.Name) {
			err = j.planSource(ctx, &next, stage, fresh)
		} else {
			was := old.source(stage.Name)
			next.setRule(stage.Name, was.Rule)
			if stage.Info.Bounded && !was.Bounded {
				err = j.planStops(ctx, &next, stage)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return &next, j.planShuffles(ctx, &next)
}

// planStops makes a source end where its queues do now.
func (j *job) planStops(ctx context.Context, record *jobRecord, from *flow.Source) error {
	stage, rule := from.Name, record.source(from.Name).Rule
	rule.Until = time.Now().UnixMilli()
	record.setRule(stage, rule)
	added, err := j.conns[stage].Discover(ctx, func(id string) bool { return record.hasSplit(stage, id) })
	if err == nil {
		added, err = j.place(ctx, record, from, added)
	}
	if err != nil {
		return inStage(stage, err)
	}
	record.addSplits(stage, added)
	splits, err := j.presentEnds(ctx, stage)
	if err != nil {
		return err
	}
	for _, i := range record.splitsOf(stage) {
		if at := indexOfSplit(splits, record.Splits[i].ID); at >= 0 {
			record.Splits[i].Stop = splits[at].Stop
		} else if !record.Splits[i].Retired {
			return record.Splits[i].errMissing()
		}
	}
	return nil
}

// presentEnds prefers a survey, since a plan would judge the source's start once more, and might refuse it.
func (j *job) presentEnds(ctx context.Context, stage string) (splits []source.Split, err error) {
	extents, able, err := j.survey(ctx, stage, extent.Query{Complete: true})
	if !able {
		splits, err = j.conns[stage].Plan(ctx, true)
		return splits, inStage(stage, err)
	}
	for _, e := range extents {
		splits = append(splits, e.Split)
	}
	return splits, err
}
