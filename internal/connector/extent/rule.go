package extent

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/sluice/sluice/source"
)

// A Rule says which records of a source are the job's, for the splits that its plan did not find. It
// is saved with the job. Times are in Unix milliseconds, and the zero Rule takes every record.
type Rule struct {
	// A split starts at the offset that Group has in it, or else at the first record stored since Since.
	Group string `json:"group,omitempty"`
	Since int64  `json:"since,omitempty"`
	// Planned is when the start was fixed. No record that was stored later is passed over.
	Planned int64 `json:"planned,omitempty"`
	// Until is when the stops of a bounded source were fixed.
	Until int64 `json:"until,omitempty"`
}

// A Planner is a source whose splits can be out of sight when a job is planned, as when a broker is down.
type Planner interface {
	// Rule returns the rule that a plan which is made now follows. It does no I/O.
	Rule(now time.Time) Rule
	// Place gives splits that were found later their starts. It returns those that it could, even with an error.
	Place(ctx context.Context, rule Rule, splits []source.Split, log *slog.Logger) ([]source.Split, error)
	// Audit fails if the source has records that are the job's, and that the job will never read.
	Audit(ctx context.Context, audit Audit) error
}

// An Audit says what a job reads.
type Audit struct {
	Rule
	Known func(id string) bool
	// Strict also fails for a doubt that a later audit might have settled.
	Strict bool
	Log    *slog.Logger
}

// ErrUnread marks a failure to discover a split that is known to exist, which no reader will report.
var ErrUnread = errors.New("a queue that was found cannot be read yet")

// A MissedError reports splits that hold records of a bounded job's input, and that its plan lacks.
type MissedError struct{ Err error }

func (e *MissedError) Error() string { return e.Err.Error() }
func (e *MissedError) Unwrap() error { return e.Err }
