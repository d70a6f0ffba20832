package admin

import (
	"cmp"
	"context"
	"errors"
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
	Stage     string    `json:"stage"`
	Key       string    `json:"key"`
	State     string    `json:"state"`
	Bytes     int       `json:"bytes"`
	Watermark time.Time `json:"watermark,omitzero"`
}

func contentsOf(p *format.Savepoint) *Contents {
	r := p.Job
	c := &Contents{Job: r.Name, ID: r.ID, Format: r.Format, Shuffle: r.Shuffle, Saved: p.Taken, Queues: []SavedQueue{}, Stages: []SavedStage{}, Unfinished: []string{}}
	for i, split := range r.Splits {
		if !split.Dropped {
			c.Queues = append(c.Queues, SavedQueue{split.Stage, split.Label, split.ID, p.Positions[i].Offset, split.Retired})
		}
	}
	for _, stage := range r.Keyed {
		saved := SavedStage{Stage: stage.Stage, Key: stage.Key, State: stage.State, Bytes: p.State.Size(stage.Stage)}
		if watermark, found := p.Watermarks[stage.Stage]; found && watermark != flow.MaxWatermark {
			saved.Watermark = time.UnixMilli(watermark).UTC()
		}
		c.Stages = append(c.Stages, saved)
	}
	return c
}

// InspectSavepoint checks the whole file.
func InspectSavepoint(data []byte) (*Contents, error) {
	point, err := format.DecodeSavepoint(data)
	if err != nil {
		return nil, err
	}
	return contentsOf(point), nil
}

// inspectTries allows for a running job, which may delete a blob before it is read.
const inspectTries = 5

// InspectStore reads all of the job's state, and changes nothing.
func InspectStore(ctx context.Context, spec job.Spec) (*Contents, error) {
	in, err := openExisting(ctx, spec)
	if err != nil {
		return nil, err
	}
	defer in.Close(spec.Log)
	var (
		saved  *store.Snapshot
		chains state.Chains
	)
	for try := 0; try == 0 || try < inspectTries && errors.Is(err, checkpoint.ErrDamaged); try++ {
		saved, err = in.Snapshot(ctx)
		if saved == nil {
			return nil, cmp.Or(err, errNoJob(spec))
		}
		chains, err = in.ReadState(ctx, saved)
	}
	if err != nil {
		return nil, err
	}
	point := saved.Offsets()
	point.Taken, point.State = time.Time{}, chains
	point.Watermarks, _ = saved.Watermarks()
	for _, task := range saved.Saved {
		if at := time.UnixMilli(task.Saved).UTC(); task.Saved > 0 && at.After(point.Taken) {
			point.Taken = at
		}
	}
	contents := contentsOf(point)
	contents.Unfinished = append(contents.Unfinished, saved.Unfinished()...)
	return contents, nil
}
