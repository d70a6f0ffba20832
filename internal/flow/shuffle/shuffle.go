// Package shuffle carries records between tasks through a topic, exactly once.
//
// A producing task packs records into numbered chunks, saves them in its checkpoint and then sends
// them in order, perhaps more than once. A reading task saves the last number from each producer with
// its state, drops repeats and stops at a gap.
package shuffle

import (
	"context"

	"github.com/sluice/sluice/source"
)

// Partitions is the most queues that a keyed stage is spread over.
const Partitions = 16

// A Carrier is a source whose servers can also carry a job's shuffles.
type Carrier[T any] interface {
	// OpenCarrying is Open, and also returns a channel for each stage. Only a new job may create them.
	OpenCarrying(ctx context.Context, job source.Job, stages []string) (source.Conn[T], map[string]Channel, error)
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
