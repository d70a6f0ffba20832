package admin

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/internal/engine/format"
	"github.com/sluice/sluice/internal/engine/job"
	"github.com/sluice/sluice/internal/engine/store"
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/state"
)

// Contents are what a store or a savepoint holds of a job. Their JSON is what the command prints.
type Contents struct {
	Job     string `json:"job"`
	ID      string `json:"id"`
	Format  int    `json:"format"`
	Shuffle string `json:"shuffle"`
	// Saved is when the savepoint was taken, or the newest checkpoint.
	Saved      time.Time    `json:"saved,omitzero"`
	Queues     []SavedQueue `json:"queues"`
	Stages     []SavedStage `json:"stages"`
	Unfinished []string     `json:"unfinished_output"`
}

// A SavedQueue is one of a source.
type SavedQueue struct {
	Stage   string `json:"stage"`
	Queue   string `json:"queue"`
	QueueID string `json:"queue_id"`
	Offset  int64  `json:"offset"`
	Retired bool   `json:"retired"`
}

// A SavedStage is one with state.
type SavedStage struct {
	Stage string `json:"stage"`
	// Keeps is in words, and Key and State are the schemas of what is saved.
	Keeps string `json:"keeps"`
	Key   string `json:"key"`
	State string `json:"state"`
	// Bytes is what the store or the savepoint holds.
	Bytes int `json:"bytes"`
	// Size is nil for format 1, which did not count.
	Size      *state.Size `json:"size,omitempty"`
	Watermark time.Time   `json:"watermark,omitzero"`
}

func contentsOf(p *format.Savepoint, stored map[string]int) *Contents {
	r := p.Job
	c := &Contents{Job: r.Name, ID: r.ID, Format: r.Format, Shuffle: r.Shuffle, Saved: p.Taken, Queues: []SavedQueue{}, Stages: []SavedStage{}, Unfinished: []string{}}
	for i, split := range r.Splits {
		if !split.Dropped {
			c.Queues = append(c.Queues, SavedQueue{split.Stage, split.Label, split.ID, p.Positions[i].Offset, split.Retired})
		}
	}
	for _, stage := range r.Keyed {
		saved := SavedStage{Stage: stage.Stage, Keeps: stage.Describe(), Key: stage.Key, State: stage.State, Bytes: stored[stage.Stage]}
		if size, found := p.Stages[stage.Stage]; found {
			saved.Size, saved.Bytes = &size, size.Stored
		}
		if watermark, found := p.Watermarks[stage.Stage]; found && watermark != flow.MaxWatermark {
			saved.Watermark = time.UnixMilli(watermark).UTC()
		}
		c.Stages = append(c.Stages, saved)
	}
	return c
}

// InspectSavepoint checks the whole file.
func InspectSavepoint(ctx context.Context, from io.Reader) (*Contents, error) {
	point, sections, err := readSavepoint(ctx, from)
	if err != nil {
		return nil, err
	}
	stored, err := measure(sections)
	if err != nil {
		return nil, err
	}
	return contentsOf(point, stored), nil
}

func measure(sections format.Sections) (map[string]int, error) {
	sizes := map[string]int{}
	return sizes, sections(func(s state.Section) error {
		sizes[s.Stage] += s.Size()
		return nil
	})
}

// stillStored passes over a segment that a running job has deleted since the snapshot.
func stillStored(ctx context.Context, in *store.Store, saved *store.Snapshot) format.Sections {
	return counted(ctx, saved.StoredBytes(), func(visit func(state.Section) error) error {
		for name, task := range saved.Saved {
			for _, segment := range task.State {
				err := in.ReadSegment(ctx, saved.Job, name, segment, visit)
				if errors.Is(err, checkpoint.ErrDamaged) && segment.Blob != "" {
					now, _ := in.Snapshot(ctx)
					if now != nil && (now.ID != saved.ID || !slices.ContainsFunc(now.Saved[name].State, func(s state.Segment) bool { return s.Blob == segment.Blob })) {
						continue
					}
				}
				if err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// InspectStore reads all of the job's state, and changes nothing.
func InspectStore(ctx context.Context, spec job.Spec) (*Contents, error) {
	in, err := openExisting(ctx, spec)
	if err != nil {
		return nil, err
	}
	defer in.Close(spec.Log)
	saved, err := in.Snapshot(ctx)
	if saved == nil {
		return nil, cmp.Or(err, errNoJob(spec))
	}
	stored, err := measure(stillStored(ctx, in, saved))
	if err != nil {
		return nil, err
	}
	point := saved.Offsets()
	point.Taken, point.Stages = time.Time{}, saved.Sizes()
	point.Watermarks, _ = saved.Watermarks()
	for _, task := range saved.Saved {
		if at := time.UnixMilli(task.Saved).UTC(); task.Saved > 0 && at.After(point.Taken) {
			point.Taken = at
		}
	}
	contents := contentsOf(point, stored)
	contents.Unfinished = append(contents.Unfinished, saved.Unfinished()...)
	return contents, nil
}
