package s3

import (
	"context"

	"github.com/sluice/sluice/internal/checkup"
	"github.com/sluice/sluice/internal/findings"
	"github.com/sluice/sluice/sink"
)

var _ checkup.Sink = (*objects[string])(nil)

// Examine neither writes the marker of a new job nor looks for it.
func (o *objects[T]) Examine(ctx context.Context, r *findings.Report, job sink.Job) {
	if job.New {
		job.ID, job.New = "", false
	}
	checkup.Verdict(r, o.Check(ctx, job))
}
