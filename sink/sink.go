// Package sink is the contract between a pipeline and where its output goes.
//
// A job keeps encoded output in its outbox, saves it in a checkpoint, and only then commits it to
// the sink. Recovery repeats the last commit, so a sink is exactly once if a repeated commit does no
// harm. A sink that can stage its own output, as files can, is a [Stager] and needs no outbox.
//
// [Func] makes a sink of a function. The other implementations are in the packages below this one.
package sink

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"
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
	// Target says where the output goes, in the same words on every worker. Workers whose targets differ cannot share a job.
	// Only a digest of it is stored or shown.
	Target string
	// Atomic says that a commit which refuses a record writes none. The job can then go back, and let a mended stage make the record again.
	Atomic bool
	// ExactlyOnce says that a repeated commit does no harm.
	ExactlyOnce bool
	// Interval is for a target that wants few and large commits. A job that sets none checkpoints at this one, of
	// at least a second, and not as soon as output waits, which may be 100 times a second.
	Interval time.Duration
	// Rolls says that output shows only when a file is closed. A job with no other kind of sink keeps to its interval.
	Rolls bool
	// Gathers asks for the output of all queues in one commit. A job whose shuffle is in memory is then one task, as it is with state.
	Gathers bool
	// Timeout, if set, is how long the sink allows one request. The job gives Check at least as long.
	Timeout time.Duration
}

// A Job tells a sink whom it writes for.
type Job struct {
	// ID is made of letters and digits, and fixed for the job's life.
	ID string
	// Sink is the name of the sink's stage.
	Sink string
	// New says that the job has never used this sink.
	New bool
	// AtLeastOnce says that records are written at once, so the sink needs nothing that only its guarantee does.
	AtLeastOnce bool
	Logger      *slog.Logger
}

// A Task tells a writer whom it writes for.
type Task struct {
	Job  Job
	Name string
	// Epoch rises each time the task gets an owner. An earlier owner may still be running.
	Epoch int64
	// Checkpoint is the number of the last commit that the store knows of, or 0. A later one in the
	// target means that the store has gone back, or that this owner has already been replaced.
	Checkpoint int64
	// Held waits until this owner's lease is known to hold, and fails if it is lost. The job calls it
	// before each Commit. A writer whose target cannot fence calls it before each send as well.
	Held func(ctx context.Context) error
}

// A Writer writes one task's output. Commit follows each Prepare, unless the checkpoint would equal
// the last one, in which case it is skipped along with its Sync.
type Writer interface {
	// Prepare is called while the task is paused for a checkpoint. Last asks for all output
	// so far to become visible at the commit, because the task ends or its messages wait to be acknowledged.
	Prepare(ctx context.Context, last bool) (Prepared, error)
	// Commit makes output durable and visible. It is repeated until it succeeds or fails with
	// [ErrPermanent], and again by the task's next owner. It returns [Refusals] for records that the
	// target will never take. The context has no deadline, so a writer bounds its own requests.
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
	// Plan, if set, is for a writer that must fix where records go before they are saved. It runs after
	// the pause if there are records, and is repeated as Commit is. Its result replaces State.
	Plan func(ctx context.Context, records [][]byte) (state []byte, err error)
}

// Output is what one checkpoint commits.
type Output struct {
	// Checkpoint is the checkpoint's number, which rises for each task. It is 0 for records that
	// are written at once, under at-least-once delivery, and then Commit may run beside Prepare.
	Checkpoint int64
	// Records are in the order in which the task made them. A [Stager] gets none here. One that the
	// writer has refused is nil from then on, so that the others keep their places. Their bytes are reused
	// once the commit has succeeded.
	Records [][]byte
	// State is what Prepare returned.
	State []byte
}

// A Refusal is a record that the target will never take, as when it breaks a constraint.
type Refusal struct {
	// Index is its place in the output's records.
	Index int
	Err   error
	// Record shows it in a dead letter, as JSON if possible. The default is its encoded bytes.
	Record string
}

// Refusals is the error of a commit that has met such records, some of them or all. The commit must
// not count as done. Unless the job stops at bad records, it is repeated without them.
type Refusals []Refusal

func (r Refusals) Error() string {
	if len(r) == 0 {
		return "the target refuses no record"
	}
	return fmt.Sprintf("the target refuses %d of the records, such as: %v", len(r), r[0].Err)
}

// ErrPermanent marks an error that retrying will not mend. It stops the job.
var ErrPermanent = errors.New("the sink cannot go on")
