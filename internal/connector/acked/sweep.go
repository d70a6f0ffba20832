package acked

import (
	"context"
	"time"
)

// A Sweeper is a sink's writer that can remove what the job's other workers have staged. With no checkpoints,
// no task has a next owner to tidy up after a worker that was killed.
type Sweeper interface {
	// Sweep removes what has been out of sight since before a time.
	Sweep(ctx context.Context, before time.Time) error
}
