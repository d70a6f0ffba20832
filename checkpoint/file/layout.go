package file

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/cespare/xxhash/v2"
	"go.etcd.io/bbolt"
)

// The file is a sorted set of entries. Each is a top-level bucket with a single value, because
// bbolt rewrites a value's neighbours with it and a bucket keeps a large value apart from them.
// The value is a hash of the entry's key and body, and then the body.
//
// The first entry is the seal, which every transaction rewrites. It holds the layout version, the
// transaction's id and the sum of the other entries' hashes, so it exposes a lost or stale entry.
// Later layouts must keep the seal's key, hash and version field as they are.
const (
	layoutVersion = 1
	sealKey       = "\x00sluice"
	valueKey      = "v"
	hashSize      = 8
)

// newerLayout is the version of a file that this build is too old to read.
type newerLayout uint64

func (v newerLayout) Error() string {
	return fmt.Sprintf("layout version %d, and this build reads only version %d", uint64(v), layoutVersion)
}

type seal struct{ transaction, sum uint64 }

func putSeal(tx *bbolt.Tx, sum uint64) error {
	body := binary.BigEndian.AppendUint64(nil, layoutVersion)
	body = binary.BigEndian.AppendUint64(body, uint64(tx.ID()))
	body = binary.BigEndian.AppendUint64(body, sum)
	return putValue(tx, []byte(sealKey), wrap([]byte(sealKey), body))
}

func parseSeal(body []byte) (seal, error) {
	if len(body) >= 8 && binary.BigEndian.Uint64(body) > layoutVersion {
		return seal{}, newerLayout(binary.BigEndian.Uint64(body))
	}
	if len(body) != 24 {
		return seal{}, errors.New("its seal is missing")
	}
	return seal{binary.BigEndian.Uint64(body[8:]), binary.BigEndian.Uint64(body[16:])}, nil
}

// wrap makes the value of the entry whose body is the parts joined.
func wrap(key []byte, parts ...[]byte) []byte {
	size := hashSize
	for _, part := range parts {
		size += len(part)
	}
	value := make([]byte, hashSize, size)
	for _, part := range parts {
		value = append(value, part...)
	}
	binary.BigEndian.PutUint64(value, hash(key, value[hashSize:]))
	return value
}

// unwrap checks a value and returns its body.
func unwrap(key, value []byte) ([]byte, error) {
	if len(value) < hashSize || hashOf(value) != hash(key, value[hashSize:]) {
		return nil, errors.New("an entry does not match its checksum")
	}
	return value[hashSize:], nil
}

func hash(key, body []byte) uint64 {
	digest := xxhash.NewWithSeed(xxhash.Sum64(key))
	_, _ = digest.Write(body)
	return digest.Sum64()
}

// hashOf returns the hash that a value carries, or 0 for no value.
func hashOf(value []byte) uint64 {
	if len(value) < hashSize {
		return 0
	}
	return binary.BigEndian.Uint64(value)
}

func getValue(tx *bbolt.Tx, key []byte) (value []byte, found bool) {
	bucket := tx.Bucket(key)
	if bucket == nil {
		return nil, false
	}
	return bucket.Get([]byte(valueKey)), true
}

func putValue(tx *bbolt.Tx, key, value []byte) error {
	bucket, err := tx.CreateBucketIfNotExists(key)
	if err != nil {
		return err
	}
	return bucket.Put([]byte(valueKey), value)
}
