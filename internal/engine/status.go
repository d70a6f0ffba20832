package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/internal/connector/extent"
	"github.com/sluice/sluice/internal/flow"
)

// A Status is how a job stands, as its store and its brokers see it. Its JSON is what the command prints.
type Status struct {
	Job   string `json:"job"`
	Store string `json:"store"`
	// Phase is new, running, stopped or finished, or locked if the store cannot be read beside its job.
	Phase   string        `json:"phase"`
	Workers []string      `json:"workers"`
	Queues  []QueueStatus `json:"queues"`
}

// A QueueStatus leaves nil what is not known.
type QueueStatus struct {
	Stage   string `json:"stage"`
	Shuffle bool   `json:"shuffle"`
	Queue   string `json:"queue"`
	QueueID string `json:"queue_id"`
	Owner   string `json:"owner"`
	Offset  *int64 `json:"offset"`
	// Place is the offset of a source of files, in words.
	Place        string     `json:"place,omitempty"`
	Lag          *int64     `json:"lag"`
	Checkpointed *time.Time `json:"checkpointed"`
	Retired      bool       `json:"retired"`
}

// StatusOf returns all that it could learn, even with an error from the brokers.
func StatusOf(ctx context.Context, graph *flow.Graph, config Config) (*Status, error) {
	j := newJob(graph, config, nil)
	status := &Status{Job: j.Name, Store: j.Store.String(), Phase: "new", Workers: []string{}, Queues: []QueueStatus{}}
	stored, view, err := j.glance(ctx)
	if errors.Is(err, checkpoint.ErrLocked) {
		status.Phase = "locked"
	} else if err != nil {
		return nil, err
	}
	if stored == nil {
		return status, j.addBrokersView(ctx, status)
	}
	switch status.Workers = append(status.Workers, workersIn(view)...); {
	case stored.finished():
		status.Phase = "finished"
	case len(status.Workers) > 0:
		status.Phase = "running"
	default:
		status.Phase = "stopped"
	}
	var faults []error
	surveyed := map[string][]extent.Extent{}
	for i, split := range stored.Splits {
		if split.Dropped {
			continue
		}
		if _, found := surveyed[split.Stage]; !found {
			surveyed[split.Stage], _, err = j.survey(ctx, split.Stage, extent.Query{})
			faults = append(faults, err)
		}
		q := stored.statusOf(i, view, surveyed[split.Stage])
		if file, line := j.graph.Locate(split.Stage, split.split(), *q.Offset); file != "" {
			q.Place = fmt.Sprintf("%s, line %d", file, max(line, 1))
		} else if split.Detail != "" && *q.Offset >= split.Stop {
			q.Place = "the end"
		}
		status.Queues = append(status.Queues, q)
	}
	return status, errors.Join(faults...)
}

// glance has the store open no longer than it must, since that may lock it.
func (j *job) glance(ctx context.Context) (stored *storedJob, view checkpoint.View, err error) {
	defer j.close()
	if j.storeIsMissing() {
		return nil, view, nil
	}
	if err := j.connectStore(ctx); err != nil {
		return nil, view, err
	}
	if stored, err = j.look(ctx); stored == nil {
		return nil, view, err
	}
	member := j.visitor()
	defer j.leaveStore(ctx, member)
	err = j.storeBriefly(ctx, func(ctx context.Context) (err error) {
		view, err = stored.within(j.catalog.session).Renew(ctx, member)
		return err
	})
	return stored, view, err
}

func (s *storedJob) statusOf(index int, view checkpoint.View, extents []extent.Extent) QueueStatus {
	split, task, offset := s.Splits[index], s.taskOf(index), s.position(index).Offset
	source := s.source(split.Stage)
	q := QueueStatus{Stage: split.Stage, Shuffle: source == nil, Queue: split.Label, QueueID: split.ID, Owner: view.Tasks[task].Owner, Offset: &offset, Retired: split.Retired}
	// A task with nothing new saves nothing, so its owner says when it last looked.
	if at := max(s.saved[task].Saved, decodeNote(view.Members[q.Owner]).Checkpointed); at > 0 {
		q.Checkpointed = new(time.UnixMilli(at).UTC())
	}
	if i := slices.IndexFunc(extents, func(e extent.Extent) bool { return e.ID == split.ID }); i >= 0 && !split.Retired {
		end := extents[i].Stop
		if source != nil && source.Bounded {
			end = split.Stop
		}
		q.Lag = new(max(end-offset, 0))
	}
	return q
}

func (j *job) addBrokersView(ctx context.Context, status *Status) (err error) {
	for _, stage := range j.graph.Sources {
		extents, _, fault := j.survey(ctx, stage.Name, extent.Query{})
		for _, e := range extents {
			q := QueueStatus{Stage: stage.Name, Queue: e.Label, QueueID: e.ID}
			if e.Shown >= 0 {
				q.Offset, q.Lag = new(e.Shown), new(max(e.Stop-e.Shown, 0))
			}
			status.Queues = append(status.Queues, q)
		}
		err = cmp.Or(err, fault)
	}
	return err
}

// oldestCheckpoint is 0 until a task has checkpointed.
func (m *Monitor) oldestCheckpoint() (oldest int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, at := range m.saved {
		if oldest == 0 || at.UnixMilli() < oldest {
			oldest = at.UnixMilli()
		}
	}
	return oldest
}
