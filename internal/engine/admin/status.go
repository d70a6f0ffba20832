package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/internal/connector/extent"
	"github.com/sluice/sluice/internal/engine/input"
	"github.com/sluice/sluice/internal/engine/job"
	"github.com/sluice/sluice/internal/engine/store"
	"github.com/sluice/sluice/internal/observe"
	"github.com/sluice/sluice/internal/state"
)

// A Status is how a job stands, as its store and its brokers see it. Its JSON is what the command prints.
type Status struct {
	Job   string `json:"job"`
	Store string `json:"store"`
	// Phase is new, running, stopped or finished, or locked if the store cannot be read beside its job.
	Phase string `json:"phase"`
	// Verdict is the worst of the workers', or says why the job has stopped.
	Verdict observe.Verdict `json:"verdict"`
	Workers []string        `json:"workers"`
	// Versions tells the workers whose steps differ apart.
	Versions map[string]string `json:"versions"`
	Queues   []QueueStatus     `json:"queues"`
	// Stages has those with state, as of their last checkpoints.
	Stages []StageStatus `json:"stages"`
}

// A StageStatus adds up all the workers'.
type StageStatus struct {
	Stage string `json:"stage"`
	state.Size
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
func StatusOf(ctx context.Context, spec job.Spec) (*Status, error) {
	status := &Status{Job: spec.Name, Store: spec.Store.String(), Phase: "new", Verdict: observe.Resting[observe.Stopped], Versions: map[string]string{}, Workers: []string{}, Queues: []QueueStatus{}, Stages: []StageStatus{}}
	saved, view, err := glance(ctx, spec)
	if errors.Is(err, checkpoint.ErrLocked) {
		status.Phase = "locked"
		status.Verdict = store.ReadVerdict(spec)
	} else if err != nil {
		return nil, err
	}
	if saved == nil {
		return status, addBrokersView(ctx, spec, status)
	}
	status.Workers = append(status.Workers, store.Workers(view)...)
	switch {
	case saved.Finished():
		status.Phase, status.Verdict = "finished", observe.Resting[observe.Finished]
	case len(status.Workers) > 0:
		status.Phase = "running"
		status.askWorkers(view)
	default:
		status.Phase = "stopped"
		if f := saved.Failure; f.Reason != "" {
			status.Verdict = observe.Failed(fmt.Sprintf("At %s, on the worker %s: %s", time.UnixMilli(f.Time).Format(time.RFC3339), f.Worker, f.Reason))
		}
	}
	sizes := saved.Sizes()
	for _, stage := range saved.Keyed {
		if size, found := sizes[stage.Stage]; found {
			status.Stages = append(status.Stages, StageStatus{stage.Stage, size})
		}
	}
	var errs []error
	surveyed := map[string][]extent.Extent{}
	for i, split := range saved.Splits {
		if split.Dropped {
			continue
		}
		if _, found := surveyed[split.Stage]; !found {
			surveyed[split.Stage], _, err = input.Survey(ctx, spec, split.Stage, extent.Query{})
			errs = append(errs, err)
		}
		q := queueStatus(saved, i, view, surveyed[split.Stage])
		if file, line := spec.Graph.Locate(split.Stage, split.Source(), *q.Offset); file != "" {
			q.Place = fmt.Sprintf("%s, line %d", file, max(line, 1))
		} else if split.Detail != "" && *q.Offset >= split.Stop {
			q.Place = "the end"
		}
		status.Queues = append(status.Queues, q)
	}
	return status, errors.Join(errs...)
}

func (s *Status) askWorkers(view checkpoint.View) {
	var verdicts []observe.Verdict
	for _, id := range s.Workers {
		heartbeat := store.HeartbeatOf(view, id)
		s.Versions[id] = heartbeat.Version
		if heartbeat.Verdict != observe.Resting[observe.Standby] || len(s.Workers) == 1 {
			verdicts = append(verdicts, cmp.Or(heartbeat.Verdict, observe.Verdict{Tone: observe.Neutral, Headline: "Running."}))
		}
	}
	s.Verdict = observe.Resting[observe.Standby]
	if len(verdicts) > 0 {
		s.Verdict = slices.MinFunc(verdicts, observe.Worse)
	}
}

// AddressesOf lists where the job's workers take reads by key. It fails with [checkpoint.ErrLocked] if a worker has the store to itself.
func AddressesOf(ctx context.Context, spec job.Spec) (addresses []string, _ error) {
	_, view, err := glance(ctx, spec)
	for _, id := range store.Workers(view) {
		if address := store.HeartbeatOf(view, id).Address; address != "" {
			addresses = append(addresses, address)
		}
	}
	return addresses, err
}

// glance has the store open no longer than it must, since that may lock it.
func glance(ctx context.Context, spec job.Spec) (saved *store.Snapshot, view checkpoint.View, err error) {
	if storeIsMissing(spec) {
		return nil, view, nil
	}
	in, err := store.Open(ctx, spec)
	if err != nil {
		return nil, view, err
	}
	defer in.Close(spec.Log)
	saved, err = in.Snapshot(ctx)
	if saved == nil {
		return nil, view, err
	}
	member := newCommand(spec)
	err = in.Try(ctx, func(ctx context.Context) (err error) {
		view, err = in.Tasks(saved.Job).Renew(ctx, member)
		return err
	})
	_ = in.Leave(ctx, member)
	return saved, view, err
}

func queueStatus(s *store.Snapshot, index int, view checkpoint.View, extents []extent.Extent) QueueStatus {
	split, task, offset := s.Splits[index], s.TaskOf(index), s.Position(index).Offset
	source := s.Source(split.Stage)
	q := QueueStatus{Stage: split.Stage, Shuffle: source == nil, Queue: split.Label, QueueID: split.ID, Owner: view.Tasks[task].Owner, Offset: &offset, Retired: split.Retired}
	// A task with nothing new saves nothing, so its owner says when it last looked.
	if at := max(s.Saved[task].Saved, store.HeartbeatOf(view, q.Owner).Checkpointed); at > 0 {
		q.Checkpointed = new(time.UnixMilli(at).UTC())
	}
	if held := input.Find(extents, split.ID); held != nil && !split.Retired {
		end := held.Stop
		if source != nil && source.Bounded {
			end = split.Stop
		}
		q.Lag = new(max(end-offset, 0))
	}
	return q
}

func addBrokersView(ctx context.Context, spec job.Spec, status *Status) (err error) {
	for _, stage := range spec.Graph.Sources {
		extents, _, failure := input.Survey(ctx, spec, stage.Name, extent.Query{})
		for _, e := range extents {
			q := QueueStatus{Stage: stage.Name, Queue: e.Label, QueueID: e.ID}
			if e.Shown >= 0 {
				q.Offset, q.Lag = new(e.Shown), new(max(e.Stop-e.Shown, 0))
			}
			status.Queues = append(status.Queues, q)
		}
		err = cmp.Or(err, failure)
	}
	return err
}
