package shuffle

import (
	"bytes"
	"errors"
	"fmt"
	"math"

	"github.com/klauspost/compress/s2"

	"github.com/sluice/sluice/internal/state"
)

const (
	magic         = "SLSH"
	formatVersion = 1

	// fullChunk is the size at which a chunk is closed, before compression.
	fullChunk = 256 << 10
	// MaxRecord keeps a chunk under the 4 MiB that a broker accepts by default.
	MaxRecord = 3584 << 10
)

// Progress is how far a producer has come in event time, when it got there, and when it was last
// confirmed idle, or 0. All are Unix milliseconds, the last two by the producer's clock.
type Progress struct {
	Watermark int64 `json:"watermark"`
	Reached   int64 `json:"reached,omitempty"`
	IdleAt    int64 `json:"idle_at,omitempty"`
}

// NoProgress is the progress of a producer that has announced none.
var NoProgress = Progress{Watermark: math.MinInt64}

// A Mark is the last chunk from one producer for one partition.
type Mark struct {
	Sequence int64  `json:"sequence"`
	Hash     uint64 `json:"hash"`
}

// A Chunk is one message in a shuffle topic.
type Chunk struct {
	Job, Producer string
	// Sequence counts the producer's chunks for one partition, from 1.
	Sequence int64
	// Previous is the hash of the chunk before, by which a reader can tell that a producer has gone back.
	Previous uint64
	// Progress is the producer's after the records.
	Progress
	Records []byte
}

// Append adds the chunk's stored form to dst.
func (c Chunk) Append(dst []byte) []byte {
	w := state.Writer{Data: append(dst, magic...)}
	w.Uint(formatVersion)
	w.Text(c.Job)
	w.Text(c.Producer)
	w.Int(c.Sequence)
	w.Uint(c.Previous)
	w.Int(c.Watermark)
	w.Int(c.Reached)
	w.Int(c.IdleAt)
	w.Bytes(s2.Encode(nil, c.Records))
	return w.Data
}

var errNoChunk = errors.New("the message is not a whole shuffle chunk; nothing but this job may write to its shuffle topics")

// Parse reads a chunk. Its records go into the buffer if they fit.
func Parse(data, buffer []byte) (Chunk, error) {
	rest, found := bytes.CutPrefix(data, []byte(magic))
	r := state.Reader{Data: rest}
	version := r.Uint()
	if found && version > formatVersion {
		return Chunk{}, fmt.Errorf("the shuffle chunk has format version %d and this build reads version %d; run the newer Sluice that wrote it", version, formatVersion)
	}
	c := Chunk{Job: string(r.Bytes()), Producer: string(r.Bytes()), Sequence: r.Int(), Previous: r.Uint(), Progress: Progress{r.Int(), r.Int(), r.Int()}}
	packed := r.Bytes()
	size, err := s2.DecodedLen(packed)
	if !found || r.Err != nil || r.More() || err != nil || size > fullChunk+MaxRecord {
		return Chunk{}, errNoChunk
	}
	if c.Records, err = s2.Decode(buffer[:cap(buffer)], packed); err != nil {
		return Chunk{}, errNoChunk
	}
	return c, nil
}
