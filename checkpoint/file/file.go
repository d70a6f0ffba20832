// Package file keeps checkpoints in one local bbolt file. It is the default store.
//
// The file's lock is the lease. One session has the file at a time, and a second is refused with
// [checkpoint.ErrLocked]. Members exist only in that session and never lapse, so a process that
// restarts after a kill takes its tasks at once. Jobs that run one after another may share a file.
// Keep the file on a local disk that has hard links. Network file systems may not honour the lock.
//
// Every write is synced before it returns, and writes that arrive during a sync share the next.
// A context does not interrupt a write that has begun. Only writes change the file: a session that
// just reads and renews leaves it as it was. The file reuses freed space but never shrinks.
//
// Open reads and verifies all the data in the file. It refuses one that is damaged, foreign or in
// a newer layout with [checkpoint.ErrDamaged] and leaves it untouched. That includes a file
// rewritten by other tools, such as bbolt compact. A file that is deleted or replaced by an older
// copy under a running job gives [checkpoint.ErrBehind].
//
// A task's or blob's name may have up to about 32 KiB, and a checkpoint or blob up to about 2 GiB.
package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/checkpoint/internal/ledger"
	"github.com/sluice/sluice/internal/durable"
)

// lockPatience covers a killed process that the kernel is still tearing down.
const lockPatience = 200 * time.Millisecond

// New returns the store in the file at path. Open creates the file and its folders if need be.
func New(path string) checkpoint.Store { return store{path} }

type store struct{ path string }

func (s store) String() string { return "file " + s.path }

// Path lets a worker leave word beside the store that it has locked.
func (s store) Path() string { return s.path }

func (s store) Open(ctx context.Context, job checkpoint.Job) (checkpoint.Session, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if err := createIfMissing(s.path); err != nil {
		return nil, unusable(s.path, err)
	}
	if err := inspect(s.path); err != nil {
		return nil, err
	}
	db, err := openDatabase(s.path)
	if err != nil {
		return nil, err
	}

	jobData := newStorage(db, job.Key)
	leases, err := jobData.leases()
	if err != nil {
		return nil, errors.Join(err, db.close())
	}
	book, err := ledger.Resume(jobData, leases)
	if err != nil {
		return nil, errors.Join(err, db.close())
	}
	return book.Session(db.close), nil
}

// inspect verifies the file under a shared lock. Opened read-only, bbolt follows no page pointer.
func inspect(path string) error {
	bolt, file, err := lock(path, forReading)
	if err != nil {
		return err
	}
	defer bolt.Close()
	return classify(path, verify(file, bolt.Info().PageSize))
}

const forReading, forWriting = false, true

// lock opens an existing file in bbolt without writing to it.
func lock(path string, writable bool) (*bbolt.DB, *os.File, error) {
	var file *os.File
	bolt, err := bbolt.Open(path, 0, &bbolt.Options{
		ReadOnly: !writable,
		Timeout:  lockPatience,
		// A stored list of free pages has no checksum, and a wrong one would overwrite live data.
		NoFreelistSync: true,
		FreelistType:   bbolt.FreelistMapType,
		OpenFile: func(name string, flag int, mode os.FileMode) (*os.File, error) {
			info, err := os.Stat(name)
			switch {
			case err != nil:
				return nil, err
			case !info.Mode().IsRegular():
				return nil, &fs.PathError{Op: "open", Path: name, Err: errors.New("not a regular file")}
			case info.Size() == 0:
				return nil, errors.New("it is empty")
			}
			file, err = os.OpenFile(name, flag&^os.O_CREATE, mode)
			return file, err
		},
	})
	return bolt, file, classify(path, err)
}

// createIfMissing builds a new file under another name, so that path never names half of one.
func createIfMissing(path string) error {
	if path == "" {
		return errors.New("the path is empty")
	}
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	folder := filepath.Dir(path)
	if err := durable.MakeFolder(folder, 0o755); err != nil {
		return err
	}
	draft, err := os.CreateTemp(folder, filepath.Base(path)+".draft-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	if err := errors.Join(draft.Close(), initialize(draft.Name())); err != nil {
		return err
	}
	// Unlike a rename, a link cannot replace the file of a process that got there first.
	if err := os.Link(draft.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return durable.SyncFolder(folder)
}

func initialize(path string) error {
	bolt, err := bbolt.Open(path, 0o600, &bbolt.Options{NoFreelistSync: true})
	if err != nil {
		return err
	}
	return errors.Join(bolt.Update(func(tx *bbolt.Tx) error { return putSeal(tx, 0) }), bolt.Close())
}

// classify turns a failure to open or verify the file into one of the contract's errors.
func classify(path string, err error) error {
	var (
		pathError *fs.PathError
		errno     syscall.Errno
		newer     newerLayout
	)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, bolterrors.ErrTimeout):
		return fmt.Errorf("%w (the file %s); stop that process, give this job a file of its own, "+
			"or use a Redis store (redis://...) to run several workers", checkpoint.ErrLocked, path)
	case errors.As(err, &pathError), errors.As(err, &errno):
		return unusable(path, err)
	case errors.As(err, &newer):
		return fmt.Errorf("%w: the file %s has %w; run the newer Sluice that wrote it", checkpoint.ErrDamaged, path, err)
	default:
		return damaged(path, err)
	}
}

func unusable(path string, cause error) error {
	return fmt.Errorf("%w: the file %q cannot be opened: %w; check its path, permissions and disk", checkpoint.ErrUnusable, path, cause)
}

func damaged(path string, cause error) error {
	return fmt.Errorf("%w: the file %s is damaged or is not a Sluice checkpoint file (%w); "+
		"restore it from a backup, or move it away to start the job afresh", checkpoint.ErrDamaged, path, cause)
}
