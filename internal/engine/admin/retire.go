package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sluice/sluice/internal/engine/format"
	"github.com/sluice/sluice/internal/engine/input"
	"github.com/sluice/sluice/internal/engine/job"
	"github.com/sluice/sluice/internal/engine/store"
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/flow/shuffle"
	"github.com/sluice/sluice/source"
)

// A Loss is what retiring one queue costs.
type Loss struct{ Queue, Effect string }

// Retire works out the cost of giving up a broker's queues that are missing from their routes, and gives
// them up unless this is a dry run. Running workers follow by themselves.
func Retire(ctx context.Context, spec job.Spec, broker string, mode Mode) ([]Loss, error) {
	in, err := store.Open(ctx, spec)
	if err != nil {
		return nil, err
	}
	defer in.Close(spec.Log)
	if err := in.Try(ctx, in.Refresh); err != nil {
		return nil, err
	}
	if in.Job() == nil {
		return nil, fmt.Errorf("%v holds no such job, so there is nothing to retire; check the store and the group", in)
	}
	sources, err := input.Open(ctx, spec, in.Job().ID)
	if err != nil {
		return nil, err
	}
	defer sources.Close()
	r := &retirement{graph: spec.Graph, store: in, sources: sources, record: in.Job(), broker: broker, changes: map[int]format.Split{}}
	if err := r.survey(ctx); err != nil || mode == DryRun {
		return r.losses, err
	}
	if err := in.Try(ctx, func(ctx context.Context) error { return in.Amend(ctx, r.apply) }); err != nil {
		return nil, err
	}
	return r.losses, r.repeatEnds(ctx)
}

type retirement struct {
	graph   *flow.Graph
	store   *store.Store
	sources *input.Sources
	record  *format.Job
	broker  string

	changes map[int]format.Split
	losses  []Loss
}

func (r *retirement) apply(record *format.Job) {
	for i, split := range r.changes {
		record.Splits[i] = split
	}
	if !slices.Contains(record.Retired, r.broker) {
		record.Retired = append(record.Retired, r.broker)
	}
}

func (r *retirement) survey(ctx context.Context) error {
	for _, stage := range r.graph.Sources {
		if err := r.surveySource(ctx, stage); err != nil {
			return flow.InStage(stage.Name, err)
		}
	}
	for _, s := range r.graph.Shuffles {
		if err := r.surveyShuffle(ctx, s); err != nil {
			return flow.InStage(s.Stage, err)
		}
	}
	// Retiring again is allowed, so that a command which was cut short can be finished.
	if len(r.changes) == 0 && !slices.Contains(r.record.Retired, r.broker) {
		return fmt.Errorf("none of the job's queues on broker %q is missing from its route; check the name, and stop the broker first if it still runs", r.broker)
	}
	return nil
}

func (r *retirement) isGone(split format.Split, live []source.Split) bool {
	return split.Broker == r.broker && !split.Retired && !slices.ContainsFunc(live, func(s source.Split) bool { return s.ID == split.ID })
}

// saved returns the last checkpoint of the task that reads a split.
func (r *retirement) saved(ctx context.Context, split int) (saved store.SavedTask, err error) {
	err = r.store.Try(ctx, func(ctx context.Context) (err error) {
		saved, err = r.store.ReadTask(ctx, r.record, r.record.TaskOf(split))
		return err
	})
	return saved, err
}

func (r *retirement) surveySource(ctx context.Context, stage *flow.Source) error {
	live, err := r.sources.Conns[stage.Name].Discover(ctx, func(string) bool { return false })
	if err != nil {
		return err
	}
	remaining := 0
	for _, i := range r.record.SplitsOf(stage.Name) {
		split := r.record.Splits[i]
		if !r.isGone(split, live) {
			if !split.Retired {
				remaining++
			}
			continue
		}
		saved, err := r.saved(ctx, i)
		if err != nil {
			return err
		}
		offset := saved.Position(i, split).Offset
		effect := fmt.Sprintf("messages from offset %d on, if there were any, are never read", offset)
		if stage.Info.Bounded {
			effect = fmt.Sprintf("%d messages, from offset %d on, are never read", max(split.Stop-offset, 0), offset)
		}
		split.Retired = true
		r.changes[i], r.losses = split, append(r.losses, Loss{split.Label, effect})
	}
	if remaining == 0 && !stage.Info.Bounded {
		return errors.New("that would leave the job no queue, and end it; add the topic to another broker and let the job find it first")
	}
	return nil
}

func (r *retirement) surveyShuffle(ctx context.Context, s *flow.Shuffle) error {
	live, err := r.sources.Shuffles[s.Stage].Queues(ctx, r.record.Known(s.Stage))
	if err != nil {
		return err
	}
	spare := slices.DeleteFunc(slices.Clone(live), func(q source.Split) bool { return q.Broker == r.broker || r.record.FindSplit(s.Stage, q.ID) >= 0 })
	for partition, i := range r.record.SplitsOf(s.Stage) {
		old := r.record.Splits[i]
		if !r.isGone(old, live) {
			continue
		}
		if len(spare) == 0 {
			return fmt.Errorf("no spare queue can replace %s; give that topic %d queues on another broker with mqadmin updateTopic", old.Label, len(r.record.SplitsOf(s.Stage)))
		}
		unread, err := r.unreadChunks(ctx, s, partition, i)
		if err != nil {
			return err
		}
		moved := format.NewSplit(s.Stage, spare[0])
		moved.Moves, spare = old.Moves+1, spare[1:]
		r.changes[i] = moved
		r.losses = append(r.losses, Loss{old.Label, fmt.Sprintf("up to %d chunks that were sent but not read are lost, and nothing is repeated; waiting output goes to %s", unread, moved.Label)})
	}
	return nil
}

// unreadChunks counts what producers have numbered and the reader has not saved. Some of it may yet wait in outboxes.
func (r *retirement) unreadChunks(ctx context.Context, s *flow.Shuffle, partition, split int) (unread int64, err error) {
	reader, err := r.saved(ctx, split)
	if err != nil {
		return 0, err
	}
	err = r.eachProducer(ctx, s, func(task string, marks []shuffle.Mark, _ bool) error {
		unread += max(marks[partition].Sequence-reader.Positions[split].Inputs[task].Sequence, 0)
		return nil
	})
	return unread, err
}

func (r *retirement) eachProducer(ctx context.Context, s *flow.Shuffle, visit func(task string, marks []shuffle.Mark, done bool) error) error {
	for _, split := range r.record.ProducersFor(s) {
		saved, err := r.saved(ctx, split)
		if err != nil {
			return err
		}
		marks, err := shuffle.Marks(r.record.ShuffleMarks(saved.Checkpoint, s.Stage), len(r.record.SplitsOf(s.Stage)))
		if err != nil {
			return format.Damaged(err.Error())
		}
		if err := visit(r.record.ProducerOf(split), marks, saved.Done); err != nil {
			return err
		}
	}
	return nil
}

// repeatEnds speaks for the producers that are done, whose last word may have been lost with the broker.
func (r *retirement) repeatEnds(ctx context.Context) error {
	record := r.store.Job()
	for _, s := range r.graph.Shuffles {
		err := r.eachProducer(ctx, s, func(task string, marks []shuffle.Mark, done bool) error {
			for partition, i := range record.SplitsOf(s.Stage) {
				if queue := record.Splits[i]; done && queue.Moves > 0 {
					end := shuffle.Chunk{Job: record.ID, Producer: task, Sequence: marks[partition].Sequence + 1, Previous: marks[partition].Hash}
					end.Watermark = flow.MaxWatermark
					if err := r.sources.Shuffles[s.Stage].Send(ctx, queue.Source(), [][]byte{end.Append(nil)}); err != nil {
						return fmt.Errorf("the broker is retired, but the job may wait for ever unless you run this again: %w", err)
					}
				}
			}
			return nil
		})
		if err != nil {
			return flow.InStage(s.Stage, err)
		}
	}
	return nil
}
