// Package rolling is what the file and S3 sinks share.
//
// A task appends its records to one hidden log, whichever folders they are for, and each checkpoint
// saves the log's length. When the log rolls it is sealed: split into drafts, which are finished files
// that no reader can see. They are published once a checkpoint lists the log as closed. A draft can be
// published only once, so a repeated commit does no harm even if a reader has taken the file away.
package rolling

import (
	"context"
	"fmt"
	"io"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/sink"
)

// A Store keeps the logs and files of one task. Create, Seal and Discard may run beside Save and
// Publish. What is missing from the store is reported with [io/fs.ErrNotExist].
type Store interface {
	// Survey makes sure that this is the place where the job began, and lists what the task has left there.
	Survey(ctx context.Context) ([]Trace, error)
	// Create starts an empty log.
	Create(id ID) (Log, error)
	// Save makes a part durable, of which a checkpoint already covers so many bytes. The log is for an open part.
	Save(ctx context.Context, p Part, covered int64, log io.ReaderAt) error
	// Read returns a saved log from an offset on. It may end early, at an offset from which another Read goes on.
	Read(ctx context.Context, id ID, offset int64) (io.ReadCloser, error)
	// Locate names a log in errors.
	Locate(id ID) string
	// Seal writes the drafts of a log.
	Seal(ctx context.Context, id ID, files []File) error
	// Publish makes a closed part's drafts visible and removes its log. An earlier owner may be doing the same.
	Publish(ctx context.Context, p Part) error
	// Discard removes a log and its drafts, if they exist.
	Discard(ctx context.Context, id ID) error
	// Sweep removes what any task of the job has kept out of sight since before a time.
	Sweep(ctx context.Context, before time.Time) error
}

// MaxRead is the most that is taken from one Read of a store.
const MaxRead = 8 << 20

// A Log is a file on a local disk.
type Log interface {
	io.WriteCloser
	io.ReaderAt
}

// A Trace is something in the store that stems from a log.
type Trace struct {
	ID
	Place string
	// Published says that a checkpoint has listed the log as closed.
	Published bool
}

// A File is one folder's share of a log.
type File struct {
	// Path is relative and has slashes.
	Path string
	// Write produces the finished file.
	Write func(to io.Writer) error
}

// maxOpenFiles is how many files of one log are worked on at a time.
const maxOpenFiles = 8

// Each calls do for the indexes below count, a few at a time, until one fails.
func Each(ctx context.Context, count int, do func(ctx context.Context, index int) error) error {
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(maxOpenFiles)
	for i := 0; i < count && running.Err() == nil; i++ {
		group.Go(func() error { return do(running, i) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

// StartOver is the last way out of an error.
const StartOver = "run the job again from its start, with a new checkpoint store and --fresh"

// Lost reports harm to staged output.
func Lost(place, cause string) error {
	return fmt.Errorf("%w: the staged file %s %s. It holds output that the job will not make again: restore it, or "+StartOver,
		sink.ErrPermanent, place, cause)
}

// WrongLength reports a staged file that is not as it was saved.
func WrongLength(place string, has, saved int64) error {
	return Lost(place, fmt.Sprintf("has %d bytes, and the checkpoint says %d", has, saved))
}
