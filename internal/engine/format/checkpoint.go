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
	// Stages is only to be shown, and format 1 has none.
	Stages map[string]state.Size `json:"stages,omitempty"`
	// Behind says that a stage has paused with work left, such as the results of a closed window.
	Behind bool              `json:"behind,omitempty"`
	Sinks  map[string]Output `json:"sinks,omitempty"`
	// Amends, if not zero, is the checkpoint whose output this one holds, with some of it refused.
	Amends int64 `json:"amends,omitempty"`
}

// Output is a sink's part of a checkpoint. A large outbox is in Blob, and goes on in MoreBlobs.
type Output struct {
	// Settled says that no output is unfinished, so the sink may be removed.
	Settled   bool     `json:"settled,omitempty"`
	State     []byte   `json:"state,omitempty"`
	Outbox    []byte   `json:"outbox,omitempty"`
	Blob      string   `json:"blob,omitempty"`
	MoreBlobs []string `json:"more_blobs,omitempty"`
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
	for _, segment := range c.State {
		if segment.Count < 0 || segment.Count > max(segment.Size>>10, 0) {
			return fmt.Errorf("it has %d blobs for %d bytes of state", segment.Count, segment.Size)
		}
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

// OutboxBlobs names the parts of the outbox, in order.
func (o Output) OutboxBlobs() []string {
	if o.Blob == "" {
		return nil
	}
	return append([]string{o.Blob}, o.MoreBlobs...)
}

// OutputBlobs names those that the sinks' parts need.
func (c *Checkpoint) OutputBlobs() (names []string) {
	for _, output := range c.Sinks {
		names = append(append(names, output.OutboxBlobs()...), output.Refused...)
	}
	return names
}

// Blobs names all that the checkpoint needs.
func (c *Checkpoint) Blobs() []string {
	names := c.OutputBlobs()
	for _, segment := range c.State {
		names = append(names, segment.Blobs()...)
	}
	return names
}
