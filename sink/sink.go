// Package sink is the contract between a pipeline and where its output goes.
//
// A job keeps encoded output in its outbox, saves it in a checkpoint, and only then commits it to
// the sink. Recovery repeats the last commit, so a sink is exactly once if a repeated commit does no
// harm. A sink that can stage its own output, as files can, is a [Stager] and needs no outbox.
//
// The implementations are in the packages below this one.
package sink

import (
	"context"
	"errors"
	"log/slog"
)

// A Sink describes where records go. Making one does no I/O.
type Sink[T any] interface {
	// Describe checks the settings and says what the sink can promise.
	Describe() (Info, error)
	// Encode appends a record to dst, in the form that the sink's writers take. It is called
	// concurrently. An error marks the record as bad.
	Encode(dst []byte, value T) ([]byte, error)
	// Check fails if this worker cannot write to the target. Every worker calls it before it reads.
	Check(ctx context.Context, job Job) error
	// Open starts one task's writer. Saved is the State in the task's last checkpoint, or nil. That
	// checkpoint's commit is repeated next.
	Open(ctx context.Context, task Task, saved []byte) (Writer, error)
}

// Info is what a job knows of a sink without connecting to it.
type Info struct {
	// Kind names the implementation, such as "file". What one kind has saved never reaches another.
	Kind string
	// ExactlyOnce says that a repeated commit does no harm.
	ExactlyOnce bool
}

// A Job tells a sink whom it writes for.
type Job struct {
	// ID is made of letters and digits, and fixed for the job's life.
	ID string
	// Sink is the name of the sink's stage.
	Sink string
	// New says that the job has never used this sink.
	New bool
	Log *slog.Logger
}

// A Task tells a writer whom it writes for.
type Task struct {
	Job  Job
	Name string
	// Epoch rises each time the task gets an owner. An earlier owner may still be running.
	Epoch int64
}

// A Writer writes one task's output. Commit follows each Prepare, unless the checkpoint would equal
// the last one, in which case it is skipped along with its Sync.
type Writer interface {
	// Prepare is called while the task is paused for a checkpoint. Last asks for all output
	// so far to become visible at the commit, because the task ends or its messages wait to be acknowledged.
	Prepare(ctx context.Context, last bool) (Prepared, error)
	// Commit makes output durable and visible. It is repeated until it succeeds or fails with
	// [ErrPermanent], and again by the task's next owner.
	Commit(ctx context.Context, output Output) error
	// Close frees resources and leaves alone what a checkpoint may name.
	Close() error
}

// A Stager is a writer that takes records at once and keeps them out of sight until Commit.
type Stager interface {
	Writer
	// Stage never runs beside Prepare or itself, but may run beside Commit and Sync. The bytes are
	// reused afterwards. After an error from Stage, Prepare or Sync, the task starts again from its
	// last checkpoint.
	Stage(ctx context.Context, records [][]byte) error
}

// Prepared is a writer's part of a checkpoint.
type Prepared struct {
	// State is small.
	State []byte
	// Settled says that State names no output that a later writer must finish, as an empty one does not.
	Settled bool
	// Sync, if set, makes durable what State names. It runs after the pause and before the save.
	Sync func(ctx context.Context) error
}

// Output is what one checkpoint commits.
type Output struct {
	// Checkpoint is the checkpoint's number, which rises for each task. It is 0 for records that
	// are written at once, under at-least-once delivery, and then Commit may run beside Prepare.
	Checkpoint int64
	// Records are in the order in which the task made them. A [Stager] gets none here.
	Records [][]byte
	// State is what Prepare returned.
	State []byte
}

// ErrPermanent marks an error that retrying will not mend. It stops the job.
var ErrPermanent = errors.New("the sink cannot go on")
