// Package checkup is the contract between `sluice doctor` and the connectors. All of it is optional,
// and nothing that implements it may leave behind what a job would later notice.
package checkup

import (
	"context"

	"github.com/sluice/sluice/internal/observe/findings"
	"github.com/sluice/sluice/source"
)

// A Source checks whether it could be read, without joining a group or taking a message.
type Source interface {
	Examine(ctx context.Context, r *findings.Report, job Job)
}

// ExamineSource skips what is no [Source], since opening it might join a group or take messages.
func ExamineSource(ctx context.Context, r *findings.Report, given interface{ Describe() (source.Info, error) }, job Job) {
	if s, ok := given.(Source); ok {
		s.Examine(ctx, r, job)
	} else {
		r.Add(findings.Skipped, findings.Source, "only opening this kind of source would check it", "run the job")
	}
}

// A Job is what the store has told of the job, as far as one source is concerned.
type Job struct {
	// ID is empty for a job that has not run yet, and if Unread is set.
	ID string
	// Unread says that the store is in use or at fault.
	Unread bool
	Fresh  bool
	Stage  string
	// Shuffles are the stages whose shuffles this source carries.
	Shuffles []string
	// Brokers holds, by stage, those on which the job has queues.
	Brokers map[string][]string
}

// IsNew says that the job is known never to have run.
func (j Job) IsNew() bool { return j.ID == "" && !j.Unread }

// A LocalStore is one that opening would create.
type LocalStore interface {
	// IsMissing fails if the store is missing and could not be created.
	IsMissing() (bool, error)
	// Path is empty if the store turns out to be no local file.
	Path() string
}
