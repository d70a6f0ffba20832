// Package shuffle carries records between tasks through a topic, exactly once.
//
// A producing task packs records into numbered chunks, saves them in its checkpoint and then sends
// them in order, perhaps more than once. A reading task saves the last number from each producer with
// its state, drops repeats and stops at a gap.
package shuffle

import (
	"context"

	"github.com/sluice/sluice/internal/observe/checkup"
	"github.com/sluice/sluice/internal/observe/findings"
	"github.com/sluice/sluice/internal/state"
	"github.com/sluice/sluice/source"
)

const (
	// DefaultPartitions is the most queues that a keyed stage is spread over, unless its job names a number.
	DefaultPartitions = 16
	// MaxPartitions gives each one a single key group. A partition's number fits the byte that it has in an outbox.
	MaxPartitions = state.Groups
)

// QueuesFor is how many queues a new topic gets on each server, so that any one can stand in for the rest. A job
// with few partitions still gets the default, which it then needs no right to return to.
func QueuesFor(partitions int) int { return max(partitions, DefaultPartitions) }

// A Carrier is a source whose servers can also carry a job's shuffles.
type Carrier[T any] interface {
	// OpenCarrying is Open, and also returns a channel for each stage. Only a job that is being planned may create or widen them.
	OpenCarrying(ctx context.Context, job source.Job, stages []string) (source.Conn[T], map[string]Channel, error)
}

// An Examiner is a carrier that `sluice doctor` tells how many partitions the job asks for, or 0.
type Examiner interface {
	ExamineCarrying(ctx context.Context, r *findings.Report, job checkup.Job, partitions int)
}

// A Channel is the topic that leads into one keyed stage. It closes with its source.
type Channel interface {
	// Queues returns the queues that exist now, each starting at its end, taking the servers in turn. They
	// are those that the job may take, and those that it has in use.
	Queues(ctx context.Context, inUse func(id string) bool) ([]source.Split, error)
	Read(ctx context.Context, queue source.Split, offset int64) (source.Reader[[]byte], error)
	// Send stores chunks in order. After an error, the first few may have been stored.
	Send(ctx context.Context, queue source.Split, chunks [][]byte) error
}

// Unconfirmed is the error of a send whose chunks a server has stored and may yet lose. Resume is the send again,
// except that it does not fill the server with copies while it waits.
type Unconfirmed struct {
	Err    error
	Resume func(ctx context.Context) error
}

func (u *Unconfirmed) Error() string { return u.Err.Error() }
