package file

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/sluice/sluice/checkpoint"
)

// An entry's key is its kind, the hash of its job's key and a name. All but blobs are numbered:
// their body is a number, a flag and the data.
const (
	jobEntry        = 'j' // no name
	leaseEntry      = 'l' // named by task; the number is the epoch and the data is the token
	checkpointEntry = 'c' // named by task; the flag is Done
	blobEntry       = 'b' // named by the hash of the task's name and then the blob's name

	numberedHeaderSize = 9
)

// storage is the ledger's view of one job's entries.
type storage struct {
	db  *database
	job []byte
}

func newStorage(db *database, job string) storage { return storage{db, hashName(job)} }

func hashName(name string) []byte {
	sum := sha256.Sum256([]byte(name))
	return sum[:16]
}

func (s storage) key(kind byte, name string) []byte {
	return slices.Concat([]byte{kind}, s.job, []byte(name))
}

func (s storage) blobKey(task, name string) []byte {
	return s.key(blobEntry, string(hashName(task))+name)
}

type numbered = checkpoint.Checkpoint

func (s storage) readNumbered(kind byte, name string) (numbered, error) {
	body, found, err := s.db.get(s.key(kind, name))
	if err != nil || !found {
		return numbered{}, err
	}
	if len(body) < numberedHeaderSize {
		return numbered{}, damaged(s.db.path, errors.New("an entry is too short"))
	}
	return numbered{Number: int64(binary.BigEndian.Uint64(body)), Done: body[8] == 1, Data: body[numberedHeaderSize:]}, nil
}

func (s storage) writeNumbered(kind byte, name string, entry numbered) error {
	header := make([]byte, numberedHeaderSize)
	binary.BigEndian.PutUint64(header, uint64(entry.Number))
	if entry.Done {
		header[8] = 1
	}
	key := s.key(kind, name)
	return s.db.write(change{key, wrap(key, header, entry.Data)})
}

// leases returns the last lease of each task.
func (s storage) leases() ([]checkpoint.Lease, error) {
	tasks, err := s.db.names(s.key(leaseEntry, ""))
	if err != nil {
		return nil, err
	}
	leases := make([]checkpoint.Lease, len(tasks))
	for i, task := range tasks {
		entry, err := s.readNumbered(leaseEntry, task)
		if err != nil {
			return nil, err
		}
		leases[i] = checkpoint.Lease{Task: task, Epoch: entry.Number, Token: string(entry.Data)}
	}
	return leases, nil
}

func (s storage) WriteLease(lease checkpoint.Lease) error {
	return s.writeNumbered(leaseEntry, lease.Task, numbered{Number: lease.Epoch, Data: []byte(lease.Token)})
}

func (s storage) ReadJob() (checkpoint.Record, error) {
	entry, err := s.readNumbered(jobEntry, "")
	return checkpoint.Record{Number: entry.Number, Data: entry.Data}, err
}

func (s storage) WriteJob(record checkpoint.Record) error {
	return s.writeNumbered(jobEntry, "", numbered{Number: record.Number, Data: record.Data})
}

func (s storage) ReadCheckpoint(task string) (checkpoint.Checkpoint, error) {
	return s.readNumbered(checkpointEntry, task)
}

func (s storage) WriteCheckpoint(task string, saved checkpoint.Checkpoint) error {
	return s.writeNumbered(checkpointEntry, task, saved)
}

func (s storage) ReadBlob(task, name string) ([]byte, bool, error) {
	return s.db.get(s.blobKey(task, name))
}

func (s storage) WriteBlob(task, name string, data []byte) error {
	key := s.blobKey(task, name)
	return s.db.write(change{key, wrap(key, data)})
}

func (s storage) ListBlobs(task string) ([]string, error) {
	return s.db.names(s.blobKey(task, ""))
}

func (s storage) DeleteBlobs(task string, names []string) error {
	changes := make([]change, len(names))
	for i, name := range names {
		changes[i].key = s.blobKey(task, name)
	}
	return s.db.write(changes...)
}
