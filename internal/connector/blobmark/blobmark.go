// Package blobmark is the mark before the record of a job that keeps its blobs outside its store. It lets a
// process that was not told of them say so, without linking what reads them.
package blobmark

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"

	"github.com/sluice/sluice/checkpoint"
)

// A mark is stored as the magic, a line of JSON, and a big-endian CRC-32 of both.
const magic = "SLBL"

// A Mark says where a job's blobs are. It never changes.
type Mark struct {
	// Place is the URL that the job was first given, for messages.
	Place string `json:"place"`
	// Folder is the job's own, below the place.
	Folder string `json:"folder"`
	// Since is the number of the stored record that first had the mark.
	Since int64 `json:"since"`
}

// Before returns a record's data with the mark before it.
func (m Mark) Before(record []byte) []byte {
	line, _ := json.Marshal(m) // this type always encodes
	head := fmt.Appendf(nil, "%s%s\n", magic, line)
	return append(binary.BigEndian.AppendUint32(head, crc32.ChecksumIEEE(head)), record...)
}

// Cut undoes [Mark.Before]. The mark is nil if the data has none.
func Cut(data []byte) (_ *Mark, record []byte, _ error) {
	if !bytes.HasPrefix(data, []byte(magic)) {
		return nil, data, nil
	}
	end, m := bytes.IndexByte(data, '\n')+1, new(Mark)
	if end == 0 || len(data) < end+crc32.Size || crc32.ChecksumIEEE(data[:end]) != binary.BigEndian.Uint32(data[end:]) || json.Unmarshal(data[len(magic):end], m) != nil {
		return nil, nil, fmt.Errorf("%w: the mark that says where the job's blobs are is damaged; restore the store from a backup", checkpoint.ErrDamaged)
	}
	return m, data[end+crc32.Size:], nil
}

// WayOut ends the error for a job that looks for its blobs in the wrong place.
const WayOut = "to move them, take a savepoint with the old setting, and restore it with the new one into a store that does not hold the job"

// Refuse fails for the data of a record that has a mark.
func Refuse(data []byte) error {
	m, _, err := Cut(data)
	if m == nil {
		return err
	}
	return fmt.Errorf("%w: the job keeps its blobs in %s, and this process was not told so; set checkpoint.blobs to that (in Go, use package checkpoint/s3), or %s",
		checkpoint.ErrUnusable, m.Place, WayOut)
}
