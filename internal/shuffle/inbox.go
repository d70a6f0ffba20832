package shuffle

import (
	"fmt"
	"math"
)

// Unheard is the watermark of a producer that has announced none.
const Unheard int64 = math.MinInt64

// An Input is what a reader knows of one producer. It is saved with the reader's state.
type Input struct {
	Sequence  int64 `json:"sequence"`
	Watermark int64 `json:"watermark"`
	Idle      bool  `json:"idle,omitempty"`
	// Moves is how often the partition had changed queues when the producer was last heard.
	Moves int `json:"moves,omitempty"`
}

// Admit notes a chunk and says whether it is new. A gap is an error, unless the partition has moved
// since the producer's last chunk: then an operator has accepted the loss.
func (in *Input) Admit(chunk Chunk, moves int) (bool, error) {
	switch {
	case chunk.Sequence <= in.Sequence:
		in.Moves = moves
		return false, nil
	case chunk.Sequence > in.Sequence+1 && in.Moves == moves:
		return false, fmt.Errorf("chunks %d to %d from task %s are missing, so the broker has lost messages that it had acknowledged; restore them, or run the job again from its start",
			in.Sequence+1, chunk.Sequence-1, chunk.Producer)
	}
	*in = Input{Sequence: chunk.Sequence, Watermark: max(in.Watermark, chunk.Watermark), Idle: chunk.Idle, Moves: moves}
	return true, nil
}
