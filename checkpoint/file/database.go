package file

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"unsafe"

	"go.etcd.io/bbolt"

	"github.com/sluice/sluice/checkpoint"
)

// A database is the locked file, seen as a set of entries.
type database struct {
	path     string
	bolt     *bbolt.DB
	file     *os.File
	pageSize int
	uses     atomic.Uint64

	// turn is held exclusively for a transaction that writes, and guards the fields below.
	turn sync.RWMutex
	// The file's last transaction lies between these two. They differ after a failed commit, which may still have been stored.
	committed, attempted uint64
	closed               bool

	mu sync.Mutex
	// gathering is the batch that is waiting for its turn, if any.
	gathering *batch
}

// A change sets an entry, or deletes it if value is nil.
type change struct{ key, value []byte }

// A batch is the changes that share one transaction.
type batch struct {
	changes []change
	done    chan struct{}
	err     error
}

func openDatabase(path string) (*database, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, unusable(path, err)
	}
	bolt, file, err := lock(path, forWriting)
	if err != nil {
		return nil, err
	}
	d := &database{path: absolute, bolt: bolt, file: file, pageSize: bolt.Info().PageSize}
	m, err := readMeta(file, d.pageSize)
	if err != nil {
		return nil, errors.Join(classify(path, err), bolt.Close())
	}
	d.committed, d.attempted = m.transaction, m.transaction
	return d, nil
}

func (d *database) close() error {
	d.turn.Lock()
	defer d.turn.Unlock()
	d.closed = true
	return d.bolt.Close()
}

// get returns a copy of an entry's body.
func (d *database) get(key []byte) (body []byte, found bool, err error) {
	d.turn.RLock()
	defer d.turn.RUnlock()
	err = d.transact(forReading, func(tx *bbolt.Tx) error {
		var value []byte
		if value, found = getValue(tx, key); !found {
			return nil
		}
		copied, err := d.copy(value)
		if err != nil {
			return fmt.Errorf("read the file %s: %w", d.path, err)
		}
		if body, err = unwrap(key, copied); err != nil {
			return damaged(d.path, err)
		}
		return nil
	})
	return body, found, err
}

// copy reads a large value from the file, since the mapping would fetch it from the disk a page at
// a time. A small one may not lie in the mapping.
func (d *database) copy(value []byte) ([]byte, error) {
	if len(value) <= d.pageSize {
		return bytes.Clone(value), nil
	}
	copied := make([]byte, len(value))
	_, err := d.file.ReadAt(copied, int64(uintptr(unsafe.Pointer(&value[0]))-d.bolt.Info().Data))
	return copied, err
}

// names returns what follows the prefix in each key that has it.
func (d *database) names(prefix []byte) (names []string, err error) {
	d.turn.RLock()
	defer d.turn.RUnlock()
	err = d.transact(forReading, func(tx *bbolt.Tx) error {
		cursor := tx.Cursor()
		for key, _ := cursor.Seek(prefix); bytes.HasPrefix(key, prefix); key, _ = cursor.Next() {
			names = append(names, string(key[len(prefix):]))
		}
		return nil
	})
	return names, err
}

// write stores the changes atomically and durably. The first writer of a batch commits it, and
// others join while it waits for the batch before. bbolt's own Batch waits on a timer instead.
func (d *database) write(changes ...change) error {
	for _, c := range changes {
		// Refused here, or it would fail the whole batch.
		if len(c.key) > bbolt.MaxKeySize || len(c.value) > bbolt.MaxValueSize {
			return fmt.Errorf("%w: the file %s holds no name over 32 KiB and no data over 2 GiB", checkpoint.ErrUnusable, d.path)
		}
	}
	d.mu.Lock()
	first := d.gathering == nil
	if first {
		d.gathering = &batch{done: make(chan struct{})}
	}
	b := d.gathering
	b.changes = append(b.changes, changes...)
	d.mu.Unlock()

	if first {
		d.turn.Lock()
		d.mu.Lock()
		d.gathering = nil
		d.mu.Unlock()
		b.err = d.transact(forWriting, func(tx *bbolt.Tx) error { return d.commit(tx, b.changes) })
		d.turn.Unlock()
		close(b.done)
	}
	<-b.done
	return b.err
}

func (d *database) commit(tx *bbolt.Tx, changes []change) error {
	value, _ := getValue(tx, []byte(sealKey))
	body, err := unwrap([]byte(sealKey), value)
	if err != nil {
		return damaged(d.path, err)
	}
	last, err := parseSeal(body)
	if err != nil {
		return damaged(d.path, err)
	}
	sum := last.sum
	for _, c := range changes {
		old, found := getValue(tx, c.key)
		sum += hashOf(c.value) - hashOf(old)
		if c.value != nil {
			err = putValue(tx, c.key, c.value)
		} else if found {
			err = tx.DeleteBucket(c.key)
		}
		if err != nil {
			return damaged(d.path, err)
		}
		d.noteUse(tx)
	}
	if err := putSeal(tx, sum); err != nil {
		return damaged(d.path, err)
	}
	d.attempted = uint64(tx.ID())
	if err := tx.Commit(); err != nil {
		return fmt.Errorf("write the file %s: %w", d.path, err)
	}
	d.committed = d.attempted
	return nil
}

// transact runs work in a transaction, which it rolls back unless work commits it. It needs d.turn.
func (d *database) transact(writable bool, work func(*bbolt.Tx) error) (err error) {
	if err := d.checkIntact(); err != nil {
		return err
	}
	// Pages that went bad since Open verified them make bbolt panic or fault.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = damaged(d.path, fmt.Errorf("%v", cause))
		}
	}()
	tx, err := d.bolt.Begin(writable)
	if err != nil {
		return fmt.Errorf("read the file %s: %w", d.path, err)
	}
	defer func() { _ = tx.Rollback() }()
	if err = work(tx); err == nil && !writable {
		d.noteUse(tx)
	}
	return err
}

// noteUse follows each entry that is read or changed. Touching a blob's first page can map all of it, so one
// transaction that deletes many would take hundreds of megabytes. Unmapping costs more the larger the file is.
func (d *database) noteUse(tx *bbolt.Tx) {
	const largeFile, unmapEvery = 32 << 20, 8
	if size := tx.Size(); size > largeFile && d.uses.Add(1)%unmapEvery == 0 {
		unmap(d.bolt.Info().Data, size)
	}
}

// checkIntact notices a file that was deleted, replaced or cut, none of which the lock prevents.
// Writes to a deleted file would succeed and be lost.
func (d *database) checkIntact() error {
	if d.closed {
		return fmt.Errorf("%w: the file %s is closed", checkpoint.ErrUnusable, d.path)
	}
	opened, err := d.file.Stat()
	if err != nil {
		return err
	}
	named, err := os.Stat(d.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err == nil && os.SameFile(opened, named) {
		m, err := readMeta(d.file, d.pageSize)
		if err != nil || d.committed <= m.transaction && m.transaction <= d.attempted {
			return classify(d.path, err)
		}
	}
	return fmt.Errorf("%w: the file %s was deleted or replaced while the job ran", checkpoint.ErrBehind, d.path)
}
