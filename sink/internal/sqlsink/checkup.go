package sqlsink

import (
	"context"
	"errors"

	"github.com/sluice/sluice/internal/observe/checkup"
	"github.com/sluice/sluice/internal/observe/findings"
	"github.com/sluice/sluice/sink"
)

var _ checkup.Sink = (*tableSink[string])(nil)

// onlyLooking is an id that no job has. A check for it creates no table.
const onlyLooking = "only-looking"

var errNoMarkers = errors.New("the marker table is missing")

// Examine leaves a missing marker table missing.
func (s *tableSink[T]) Examine(ctx context.Context, r *findings.Report, job sink.Job) {
	job.ID = onlyLooking
	err := s.Check(ctx, job)
	if !errors.Is(err, errNoMarkers) {
		checkup.Verdict(r, err)
		return
	}
	checkup.Verdict(r, nil)
	if missing := "the marker table " + s.Markers.Quoted + " is missing"; job.New {
		r.Add(findings.Skipped, findings.Sink, missing+", and the account's right to create it was not tried",
			"if it has none, have the database's owner run: "+s.onMarkers(s.Marker.Create))
	} else {
		r.Add(findings.Warning, findings.Sink, missing+", so the job stops unless it has written nothing, or was stopped cleanly and then pointed here",
			"restore that table before the job starts")
	}
}
