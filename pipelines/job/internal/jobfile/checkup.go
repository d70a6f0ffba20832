package jobfile

import (
	"context"

	"github.com/sluice/sluice/internal/checkup"
	"github.com/sluice/sluice/internal/findings"
	"github.com/sluice/sluice/sink"
)

var _ checkup.Sink = letters{}

func (s letters) Examine(ctx context.Context, r *findings.Report, job sink.Job) {
	checkup.ExamineSink(ctx, r, s.Sink, job)
}
