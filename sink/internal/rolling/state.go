package rolling

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/sink"
)

// stateVersion also covers the logs and lists of drafts that a state names.
const stateVersion = 1

// An ID is a log's place in its task's output.
type ID struct {
	Epoch    int64 `json:"epoch"`
	Sequence int64 `json:"sequence"`
}

// Compare orders logs as they were written.
func (id ID) Compare(other ID) int {
	return cmp.Or(cmp.Compare(id.Epoch, other.Epoch), cmp.Compare(id.Sequence, other.Sequence))
}

// A Part is the beginning of a log, as far as a checkpoint vouches for it.
type Part struct {
	ID
	Length int64 `json:"length"`
	// Opened is the time of the first record, in milliseconds. It passes from owner to owner.
	Opened int64 `json:"opened"`
	Closed bool  `json:"closed,omitempty"`
}

func (p Part) due(rollAfter time.Duration) bool {
	// A log from the future, after a clock was set back, must not stay hidden until then.
	return time.Since(time.UnixMilli(p.Opened)).Abs() >= rollAfter
}

// A state is a writer's part of a checkpoint.
type state struct {
	Version int `json:"version"`
	// Parts are in writing order. Only the last can be open.
	Parts []Part `json:"parts,omitempty"`
	// Form is the signature of the settings with which the parts were written.
	Form string `json:"form,omitempty"`
	// Published is the last log, when there are no parts. It shows whether the store has gone back.
	Published ID `json:"published,omitzero"`
}

func (s state) names(id ID) bool {
	return slices.ContainsFunc(s.Parts, func(p Part) bool { return p.ID == id })
}

// precedes reports whether only a later checkpoint can have published the log.
func (s state) precedes(id ID) bool {
	if len(s.Parts) == 0 {
		return id.Compare(s.Published) > 0
	}
	last := s.Parts[len(s.Parts)-1]
	return id.Compare(last.ID) > 0 || id == last.ID && !last.Closed
}

func (s state) encode() ([]byte, error) {
	if len(s.Parts) == 0 && s.Published == (ID{}) {
		return nil, nil
	}
	s.Version = stateVersion
	return json.Marshal(s)
}

func decodeState(data []byte) (state, error) {
	var s state
	if len(data) == 0 {
		return s, nil
	}
	if err := json.Unmarshal(data, &s); err != nil {
		return s, fmt.Errorf("%w: the checkpoint was not saved by a file sink; if the stage was another kind of sink, give it a new name: %w", sink.ErrPermanent, err)
	}
	if s.Version != stateVersion {
		return s, fmt.Errorf("%w: the checkpoint has file sink format %d, and this build reads %d; run the release that saved it", sink.ErrPermanent, s.Version, stateVersion)
	}
	return s, nil
}
