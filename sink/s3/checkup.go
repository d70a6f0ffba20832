package s3

import (
	"context"

	"github.com/sluice/sluice/internal/observe/checkup"
	"github.com/sluice/sluice/internal/observe/findings"
	"github.com/sluice/sluice/sink"
)

var _ checkup.Sink = (*objects[string])(nil)

// Examine neither writes the marker of a new job nor looks for it.
func (o *objects[T]) Examine(ctx context.Context, r *findings.Report, job sink.Job) {
	if job.New {
		job.ID, job.New = "", false
	}
	b, release, err := o.pool.borrow()
	if err != nil {
		checkup.Verdict(r, err)
		return
	}
	defer release()
	// The error ends in the server's words, which would run on from a command in the advice.
	if err := b.check(ctx, job); b.advice(err) != "" {
		r.Explain(findings.Fault, findings.Sink, b.advice(err), "")
	} else {
		checkup.Verdict(r, err)
	}
}
