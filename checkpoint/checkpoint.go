// Package checkpoint is the contract between a job and the store that keeps its progress.
//
// A store holds, for each job, one job record, the workers that are present, and for each task an
// owner, an epoch, the last checkpoint and its blobs. It treats all data as opaque bytes. The broker
// enforces no ownership, so the store does: every write for a task is fenced by a [Lease].
//
// The implementations are in the subpackages file, redis and memory, and s3 takes the blobs of any of
// them. Package checkpointtest holds the suite that each of them passes.
package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"
)

// A Store names a place for checkpoints. Making one does no I/O.
type Store interface {
	// Open connects to the part of the store that belongs to one job.
	Open(ctx context.Context, job Job) (Session, error)
	// String describes the store for logs and errors, without secrets.
	String() string
}

// A Job is who opens a store.
type Job struct {
	// Key is any text, and keeps the job's data apart from that of others.
	Key string
	// Logger takes warnings about the store's settings. It may be nil.
	Logger *slog.Logger
}

// A Session is an open store. It is safe for concurrent use, and each call is one atomic step.
//
// An error that wraps none of this package's errors is an outage: the call may or may not have
// taken effect, and the caller repeats it unchanged. Every call is safe to repeat.
type Session interface {
	// Job returns the job record, or the zero Record if none is stored.
	Job(ctx context.Context) (Record, error)
	// SaveJob stores the job record if its number follows the stored one, so number 1 creates it.
	// It succeeds if this very record is already stored, and otherwise fails with ErrConflict.
	SaveJob(ctx context.Context, record Record) error

	// Renew makes a member present for its TTL, by the store's clock, and returns the job's view.
	// A member's leases last as long as its presence. A member that lapsed and returns keeps the
	// tasks that nobody took meanwhile. Renew fails with ErrConflict while a member with the same
	// id and another token is present.
	Renew(ctx context.Context, member Member) (View, error)
	// Leave ends a member's presence, and so frees its tasks. It does nothing if the token differs.
	Leave(ctx context.Context, member Member) error

	// Acquire gives a task to a member, raises its epoch and returns its last checkpoint, which is
	// the zero Checkpoint if there is none. It fails with ErrConflict if another present member owns
	// the task or this member is not present. Acquiring one's own task fences one's earlier lease.
	Acquire(ctx context.Context, member Member, task string) (Lease, Checkpoint, error)
	// Release frees a task and fences the lease. It does nothing if the lease is already fenced.
	Release(ctx context.Context, lease Lease) error
	// Commit durably stores a checkpoint whose number follows the stored one. It succeeds if the
	// lease has already stored this number. It fails with ErrFenced if the lease was released or
	// replaced, with ErrBehind if the store has lost the lease's epoch or the previous checkpoint,
	// and with ErrConflict if the number is an old one.
	Commit(ctx context.Context, lease Lease, checkpoint Checkpoint) error
	// Load returns a task's last checkpoint, or the zero Checkpoint, without taking the task.
	Load(ctx context.Context, task string) (Checkpoint, error)

	// PutBlob stores a large part of a checkpoint that is yet to be committed. The blob is durable
	// by the time a later Commit succeeds. It is fenced as Commit is.
	PutBlob(ctx context.Context, lease Lease, name string, data []byte) error
	// Blob returns a task's blob, or fails with ErrDamaged if it is missing.
	Blob(ctx context.Context, task, name string) ([]byte, error)
	// Blobs lists the names of a task's blobs, in any order.
	Blobs(ctx context.Context, task string) ([]string, error)
	// DeleteBlobs removes those of the named blobs that exist. It is fenced as Commit is, even with
	// no names, which makes it a test of the lease.
	DeleteBlobs(ctx context.Context, lease Lease, names []string) error

	// Close frees the session's resources. Members stay present until they leave or lapse, except
	// in a store whose lock is the lease.
	Close() error
}

// The errors that are answers, not outages. Test for them with [errors.Is].
var (
	// ErrConflict means that someone else got there first.
	ErrConflict = errors.New("another worker got there first")
	// ErrFenced means that the lease no longer owns its task.
	ErrFenced = errors.New("the task has passed to another owner")
	// ErrBehind means that the store has lost writes that it had acknowledged.
	ErrBehind = errors.New("the checkpoint store has lost data that it had acknowledged")
	// ErrDamaged means that stored data is corrupt, missing or in a format newer than this build.
	ErrDamaged = errors.New("the checkpoint cannot be read")
	// ErrUnusable means that the store cannot serve the job until an operator acts: it is locked,
	// refuses the credentials or may evict keys.
	ErrUnusable = errors.New("the checkpoint store cannot be used")
	// ErrLocked is the ErrUnusable of a store that serves one process at a time.
	ErrLocked = fmt.Errorf("%w: another process is using it", ErrUnusable)
)

// A Record is one version of a job record. Numbers start at 1.
type Record struct {
	Number int64
	Data   []byte
}

// A Checkpoint is one saved state of a task. Numbers start at 1 and rise by one.
type Checkpoint struct {
	Number int64
	Data   []byte
	// Done says that the task has reached its end and has no output left to write.
	Done bool
}

// A Member is one worker of a job.
type Member struct {
	ID string
	// Token is random for each process, and tells apart two processes that claim one id.
	Token string
	TTL   time.Duration
	// Note is a few bytes that the other members see in their views.
	Note []byte
}

// A Lease is the right to write for one task.
type Lease struct {
	Task  string
	Epoch int64
	// Token is random, so that a store which lost its data cannot issue the same lease again.
	Token string
}

// A View is a job's members and tasks at one instant.
type View struct {
	// Job is the number of the job record, or 0 if there is none.
	Job int64
	// Members holds the note of each present member, by id.
	Members map[string][]byte
	// Tasks holds each task that was ever acquired, by name.
	Tasks map[string]Task
}

// A Task is what a [View] shows of one task.
type Task struct {
	// Owner is the id of the present member that owns the task, or empty.
	Owner string
	Epoch int64
	// Number and Done are those of the last checkpoint.
	Number int64
	Done   bool
}
