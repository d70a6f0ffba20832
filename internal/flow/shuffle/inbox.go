package shuffle

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/sluice/sluice/checkpoint"
)

// ProducerName is what a task calls itself in chunks. After an upgrade of the job it is a new producer,
// since its records may have another form.
func ProducerName(task string, version int) string {
	if version == 0 {
		return task
	}
	return task + "@" + strconv.Itoa(version)
}

// VersionOf undoes [ProducerName].
func VersionOf(producer string) int {
	_, suffix, _ := strings.Cut(producer, "@")
	version, _ := strconv.ParseUint(suffix, 10, 31)
	return int(version)
}

// An Input is what a reader knows of one producer. It is saved with the reader's state.
type Input struct {
	Mark
	Progress
	// Moves is how often the partition had changed queues when the producer was last heard.
	Moves int `json:"moves,omitempty"`
}

// Admit notes a chunk, given also as it was stored, and says whether it is new. A gap is an error,
// unless the partition has moved since the producer's last chunk: then an operator has accepted the loss.
func (in *Input) Admit(chunk Chunk, message []byte, moves int) (bool, error) {
	switch hash := xxhash.Sum64(message); {
	case chunk.Sequence == in.Sequence && hash != in.Hash, chunk.Sequence == in.Sequence+1 && chunk.Previous != in.Hash:
		return false, fmt.Errorf("%w: task %s has made other chunks under numbers that it had already sent; restore the store's latest data, or run the job again from its start",
			checkpoint.ErrBehind, chunk.Producer)
	case chunk.Sequence <= in.Sequence:
		in.Moves = moves
		return false, nil
	case chunk.Sequence > in.Sequence+1 && in.Moves == moves:
		return false, fmt.Errorf("chunks %d to %d from task %s are missing, so the broker has lost messages that it had acknowledged; restore them, or run the job again from its start",
			in.Sequence+1, chunk.Sequence-1, chunk.Producer)
	default:
		chunk.Watermark = max(in.Watermark, chunk.Watermark)
		*in = Input{Mark{chunk.Sequence, hash}, chunk.Progress, moves}
		return true, nil
	}
}
