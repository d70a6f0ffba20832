package format

import (
	"fmt"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/state"
)

// A Checkpoint is one task at one instant: its offsets, its state and the output that it has yet to commit.
type Checkpoint struct {
	Job string `json:"job"`
	// Revision is that of the job record which the task's owner had.
	Revision int64 `json:"revision"`
	// Version is that of the job whose stages saved the state, and Saved is when, in Unix milliseconds.
	Version int   `json:"version,omitempty"`
	Saved   int64 `json:"saved"`
	// Positions are by index in the job's splits.
	Positions  map[int]flow.Position `json:"positions"`
	Watermarks map[string]int64      `json:"watermarks,omitempty"`
	State      []state.Segment       `json:"state,omitempty"`
	Sinks      map[string]Output     `json:"sinks,omitempty"`
	// Amends, if not zero, is the checkpoint whose output this one holds, with some of it refused.
	Amends int64 `json:"amends,omitempty"`
}

// Output is a sink's part of a checkpoint. A large outbox is in a blob.
type Output struct {
	// Settled says that no output is unfinished, so the sink may be removed.
	Settled bool   `json:"settled,omitempty"`
	State   []byte `json:"state,omitempty"`
	Outbox  []byte `json:"outbox,omitempty"`
	Blob    string `json:"blob,omitempty"`
	// Refused names the blobs that list records of the outbox which are due as dead letters.
	Refused []string `json:"refused,omitempty"`
}

// DecodeCheckpoint returns an empty checkpoint for a task that has saved none.
func (j *Job) DecodeCheckpoint(stored checkpoint.Checkpoint) (*Checkpoint, error) {
	if stored.Number == 0 {
		return &Checkpoint{Job: j.ID, Version: j.Version()}, nil
	}
	c, err := decode[Checkpoint](stored.Data)
	if err == nil && c.Job != j.ID {
		return nil, Damaged("it belongs to another job")
	}
	return c, err
}

func (c Checkpoint) check() error {
	if c.Version < 0 {
		return fmt.Errorf("it is of version %d of the job", c.Version)
	}
	return nil
}

// Position is where to go on from in a split.
func (c *Checkpoint) Position(index int, split Split) flow.Position {
	from, resumed := c.Positions[index]
	if !resumed || from.Moves != split.Moves {
		from.Offset, from.MaxEventTime = split.Start, flow.MinWatermark
	}
	return from
}

// Blobs names those that the checkpoint needs.
func (c *Checkpoint) Blobs() (names []string) {
	for _, segment := range c.State {
		if segment.Blob != "" {
			names = append(names, segment.Blob)
		}
	}
	for _, output := range c.Sinks {
		if output.Blob != "" {
			names = append(names, output.Blob)
		}
		names = append(names, output.Refused...)
	}
	return names
}
