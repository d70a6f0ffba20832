package acked

import (
	"context"

	"github.com/sluice/sluice/internal/observe/checkup"
	"github.com/sluice/sluice/internal/observe/findings"
)

// Examine implements [checkup.Source] for a receiver that does.
func (s Source[T]) Examine(ctx context.Context, r *findings.Report, job checkup.Job) {
	checkup.ExamineSource(ctx, r, s.Receiver, job)
}
