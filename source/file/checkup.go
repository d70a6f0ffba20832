package file

import (
	"context"
	"fmt"
	"os"

	"github.com/sluice/sluice/internal/observe/checkup"
	"github.com/sluice/sluice/internal/observe/findings"
)

var _ checkup.Source = (*fileSource[string])(nil)

// Examine opens each file that matches, and reads nothing.
func (s *fileSource[T]) Examine(_ context.Context, r *findings.Report, job checkup.Job) {
	if s.Path == stdinPath {
		r.Pass(findings.Source, "it reads "+stdinName+", which needs no check")
		return
	}
	// A job that has begun keeps to the files that it found then, and may be done with those that are gone.
	level := findings.Warning
	if job.IsNew() {
		level = findings.Fault
	}
	const mend = "mend the path, or let this user read it"
	names, err := match(s.Path)
	if err != nil {
		r.Explain(level, findings.Source, err.Error(), mend)
		return
	}
	readable := 0
	for _, name := range names {
		f, err := os.Open(name)
		if err != nil {
			r.Add(level, findings.Source, err.Error(), mend)
			continue
		}
		_ = f.Close() // Nothing was written.
		readable++
	}
	if readable == len(names) {
		r.Pass(findings.Source, fmt.Sprintf("every file that matches %s can be read (%d)", s.Path, readable))
	}
}
