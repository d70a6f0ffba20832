package jobfile

import (
	"context"

	"github.com/sluice/sluice/internal/observe/checkup"
	"github.com/sluice/sluice/internal/observe/findings"
	"github.com/sluice/sluice/sink"
)

var _ checkup.Sink = letters{}

func (s letters) Examine(ctx context.Context, r *findings.Report, job sink.Job) {
	checkup.ExamineSink(ctx, r, s.Sink, job)
}
