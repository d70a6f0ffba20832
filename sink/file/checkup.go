package file

import (
	"context"
	"errors"
	"fmt"

	"github.com/sluice/sluice/internal/observe/checkup"
	"github.com/sluice/sluice/internal/observe/findings"
	"github.com/sluice/sluice/sink"
)

var _ checkup.Sink = (*files[string])(nil)

// Examine makes neither the folder nor the marker of a new job.
func (f *files[T]) Examine(ctx context.Context, r *findings.Report, job sink.Job) {
	var err error
	if job.New {
		err = checkup.TryFolder(f.path, nil)
	} else {
		err = f.Check(ctx, job)
	}
	switch {
	case err == nil:
		r.Pass(findings.Sink, fmt.Sprintf("the folder %s can be written to", f.path))
	case errors.Is(err, sink.ErrPermanent):
		checkup.Verdict(r, err)
	default:
		r.Add(findings.Fault, findings.Sink, fmt.Sprintf("the folder %s cannot be written to: %v", f.path, err), "give the sink a path that is a folder, or can become one, and that this user can write to")
	}
}
