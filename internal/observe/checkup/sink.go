package checkup

import (
	"context"
	"errors"
	"strings"

	"github.com/sluice/sluice/internal/observe/findings"
	"github.com/sluice/sluice/sink"
)

// A Sink has more to tell than its Check does, or a Check that sets something up.
type Sink interface {
	Examine(ctx context.Context, r *findings.Report, job sink.Job)
}

// A Target is any sink.
type Target interface {
	Check(ctx context.Context, job sink.Job) error
}

// ExamineSink uses the target's Check, unless it is a [Sink].
func ExamineSink(ctx context.Context, r *findings.Report, target Target, job sink.Job) {
	if s, ok := target.(Sink); ok {
		s.Examine(ctx, r, job)
	} else {
		Verdict(r, target.Check(ctx, job))
	}
}

// Verdict reports the outcome of a sink's check.
func Verdict(r *findings.Report, err error) {
	switch {
	case err == nil:
		r.Pass(findings.Sink, "its target is ready for output")
	case errors.Is(err, sink.ErrPermanent):
		r.Explain(findings.Fault, findings.Sink, strings.TrimPrefix(err.Error(), sink.ErrPermanent.Error()+": "), "mend the target, or the sink's settings")
	default:
		r.Add(findings.Fault, findings.Sink, err.Error(), "check the sink's address, and that its server is running and can be reached from here")
	}
}
