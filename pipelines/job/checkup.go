package job

import (
	"context"

	"github.com/sluice/sluice/internal/observe/checkup"
	"github.com/sluice/sluice/internal/observe/findings"
	"github.com/sluice/sluice/sink"
)

var _ checkup.Sink = convertingSink[string]{}

// Examine does not risk a foreign Check for a new job, which is when it may set things up.
func (s convertingSink[T]) Examine(ctx context.Context, r *findings.Report, job sink.Job) {
	if _, ours := s.Sink.(checkup.Sink); job.New && !ours {
		r.Add(findings.Skipped, findings.Sink, "this kind of sink may set up its target when it is first checked", "run the job")
		return
	}
	checkup.ExamineSink(ctx, r, s.Sink, job)
}
