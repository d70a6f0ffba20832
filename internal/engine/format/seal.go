// Package format defines what a job stores: its record, its checkpoints and its savepoints, and how
// one version of a job reads what another has saved. It does no I/O.
package format

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"

	"github.com/sluice/sluice/checkpoint"
)

// Everything stored is sealed as: magic, a 2-byte version, the payload, and a CRC-32C of all that
// comes before it. Numbers are big-endian. Later versions keep this frame. Version 2 only adds to
// version 1, so one reader serves both.
const (
	magic         = "SLCE"
	formatVersion = 2
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Seal returns the stored form of a payload.
func Seal(payload []byte) []byte {
	data := append(make([]byte, 0, len(payload)+len(magic)+6), magic...)
	data = append(binary.BigEndian.AppendUint16(data, formatVersion), payload...)
	return binary.BigEndian.AppendUint32(data, crc32.Checksum(data, castagnoli))
}

// Unseal undoes [Seal].
func Unseal(data []byte) ([]byte, error) {
	end := len(data) - 4
	if end < len(magic)+2 || !bytes.HasPrefix(data, []byte(magic)) || crc32.Checksum(data[:end], castagnoli) != binary.BigEndian.Uint32(data[end:]) {
		return nil, Damaged("its checksum does not match")
	}
	if version := versionOf(data); version < 1 || version > formatVersion {
		return nil, unknownVersion(version)
	}
	return data[len(magic)+2 : end], nil
}

func versionOf(sealed []byte) int { return int(binary.BigEndian.Uint16(sealed[len(magic):])) }

func unknownVersion(version int) error {
	return fmt.Errorf("%w: it has format version %d and this build reads up to version %d; run the newer Sluice that wrote it", checkpoint.ErrDamaged, version, formatVersion)
}

// Damaged is the error for stored data that cannot be read.
func Damaged(reason string) error {
	return fmt.Errorf("%w: %s; it is left as it is, so restore the store from a backup or run the job again from its start, with a new store and --fresh", checkpoint.ErrDamaged, reason)
}

type record interface {
	Job | Checkpoint
	// check finds what no Sluice would have written. The checksum catches accidents, but not a record that was edited and sealed again.
	check() error
}

// Encode returns a record's stored form.
func Encode[R record](r *R) []byte {
	payload, _ := json.Marshal(r) // these types always encode
	return Seal(payload)
}

func decode[R record](data []byte) (*R, error) {
	payload, err := Unseal(data)
	if err != nil {
		return nil, err
	}
	r := new(R)
	if err := json.Unmarshal(payload, r); err != nil {
		return nil, Damaged(err.Error())
	}
	if err := (*r).check(); err != nil {
		return nil, Damaged(err.Error())
	}
	return r, nil
}
