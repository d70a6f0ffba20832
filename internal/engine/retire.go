package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/flow/shuffle"
	"github.com/sluice/sluice/source"
)

// A Loss is what retiring one queue costs.
type Loss struct{ Queue, Effect string }

// Retire works out the cost of giving up a broker's queues that are missing from their routes and,
// if confirmed, gives them up. Running workers follow by themselves.
func Retire(ctx context.Context, graph *flow.Graph, config Config, broker string, confirmed bool) ([]Loss, error) {
	j := newJob(graph, config, nil)
	defer j.close()
	if err := j.openStore(ctx); err != nil {
		return nil, err
	}
	if j.catalog.current() == nil {
		return nil, fmt.Errorf("%s holds no such job, so there is nothing to retire; check the store and the group", j.storeLabel())
	}
	j.session = j.catalog.current().within(j.session)
	if err := j.openSources(ctx); err != nil {
		return nil, err
	}
	r := &retirement{job: j, record: j.catalog.current(), broker: broker, changes: map[int]splitRecord{}}
	if err := r.survey(ctx); err != nil || !confirmed {
		return r.losses, err
	}
	err := j.storeBriefly(ctx, func(ctx context.Context) error {
		return j.catalog.amend(ctx, func(record *jobRecord) {
			for i, split := range r.changes {
				record.Splits[i] = split
			}
			if !slices.Contains(record.Retired, broker) {
				record.Retired = append(record.Retired, broker)
			}
		})
	})
	if err != nil {
		return nil, err
	}
	return r.losses, r.repeatEnds(ctx)
}

type retirement struct {
	*job
	record *jobRecord
	broker string

	changes map[int]splitRecord
	losses  []Loss
}

func (r *retirement) survey(ctx context.Context) error {
	for _, stage := range r.graph.Sources {
		if err := r.surveySource(ctx, stage); err != nil {
			return inStage(stage.Name, err)
		}
	}
	for _, s := range r.graph.Shuffles {
		if err := r.surveyShuffle(ctx, s); err != nil {
			return inStage(s.Stage, err)
		}
	}
	// Retiring again is allowed, so that a command which was cut short can be finished.
	if len(r.changes) == 0 && !slices.Contains(r.record.Retired, r.broker) {
		return fmt.Errorf("none of the job's queues on broker %q is missing from its route; check the name, and stop the broker first if it still runs", r.broker)
	}
	return nil
}

func (r *retirement) isGone(split splitRecord, live []source.Split) bool {
	return split.Broker == r.broker && !split.Retired && !slices.ContainsFunc(live, func(s source.Split) bool { return s.ID == split.ID })
}

// saved returns the last checkpoint of the task that reads a split.
func (r *retirement) saved(ctx context.Context, split int) (record *taskRecord, done bool, err error) {
	record = new(taskRecord)
	err = r.storeBriefly(ctx, func(ctx context.Context) error {
		saved, err := r.session.Load(ctx, r.record.taskOf(split))
		if done = saved.Done; err == nil && saved.Number > 0 {
			record, err = unmarshal[taskRecord](saved.Data)
		}
		return err
	})
	return record, done, err
}

func (r *retirement) surveySource(ctx context.Context, stage *flow.Source) error {
	live, err := r.conns[stage.Name].Discover(ctx, func(string) bool { return false })
	if err != nil {
		return err
	}
	remaining := 0
	for _, i := range r.record.splitsOf(stage.Name) {
		split := r.record.Splits[i]
		if !r.isGone(split, live) {
			if !split.Retired {
				remaining++
			}
			continue
		}
		saved, _, err := r.saved(ctx, i)
		if err != nil {
			return err
		}
		offset := split.Start
		if position, started := saved.Positions[i]; started {
			offset = position.Offset
		}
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
	live, err := r.channels[s.Stage].Queues(ctx, func(id string) bool { return r.record.hasSplit(s.Stage, id) })
	if err != nil {
		return err
	}
	spare := slices.DeleteFunc(slices.Clone(live), func(q source.Split) bool { return q.Broker == r.broker || r.record.hasSplit(s.Stage, q.ID) })
	for partition, i := range r.record.splitsOf(s.Stage) {
		old := r.record.Splits[i]
		if !r.isGone(old, live) {
			continue
		}
		if len(spare) == 0 {
			return fmt.Errorf("no spare queue can replace %s; give that topic %d queues on another broker with mqadmin updateTopic", old.Label, shuffle.Partitions)
		}
		unread, err := r.unreadChunks(ctx, s, partition, i)
		if err != nil {
			return err
		}
		moved := recordOf(s.Stage, spare[0])
		moved.Moves, spare = old.Moves+1, spare[1:]
		r.changes[i] = moved
		r.losses = append(r.losses, Loss{old.Label, fmt.Sprintf("up to %d chunks that were sent but not read are lost, and nothing is repeated; waiting output goes to %s", unread, moved.Label)})
	}
	return nil
}

// unreadChunks counts what producers have numbered and the reader has not saved. Some of it may yet wait in outboxes.
func (r *retirement) unreadChunks(ctx context.Context, s *flow.Shuffle, partition, split int) (unread int64, err error) {
	reader, _, err := r.saved(ctx, split)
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
	for _, split := range r.record.producersFor(s) {
		saved, done, err := r.saved(ctx, split)
		if err != nil {
			return err
		}
		marks, err := shuffle.Marks(r.record.marksIn(saved, s.Stage), len(r.record.splitsOf(s.Stage)))
		if err != nil {
			return damaged(err.Error())
		}
		if err := visit(r.record.producerName(r.record.taskOf(split)), marks, done); err != nil {
			return err
		}
	}
	return nil
}

// repeatEnds speaks for the producers that are done, whose last word may have been lost with the broker.
func (r *retirement) repeatEnds(ctx context.Context) error {
	record := r.catalog.current()
	for _, s := range r.graph.Shuffles {
		err := r.eachProducer(ctx, s, func(task string, marks []shuffle.Mark, done bool) error {
			for partition, i := range record.splitsOf(s.Stage) {
				if queue := record.Splits[i]; done && queue.Moves > 0 {
					end := shuffle.Chunk{Job: record.ID, Producer: task, Sequence: marks[partition].Sequence + 1, Previous: marks[partition].Hash}
					end.Watermark = flow.MaxWatermark
					if err := r.channels[s.Stage].Send(ctx, queue.split(), [][]byte{end.Append(nil)}); err != nil {
						return fmt.Errorf("the broker is retired, but the job may wait for ever unless you run this again: %w", err)
					}
				}
			}
			return nil
		})
		if err != nil {
			return inStage(s.Stage, err)
		}
	}
	return nil
}
