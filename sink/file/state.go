package file

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/sink"
)

const stateVersion = 1

// A fileID is a file's place in its task's output.
type fileID struct {
	Epoch    int64 `json:"epoch"`
	Sequence int64 `json:"sequence"`
}

func (id fileID) compare(other fileID) int {
	return cmp.Or(cmp.Compare(id.Epoch, other.Epoch), cmp.Compare(id.Sequence, other.Sequence))
}

// A part is the beginning of a staged file, as far as a checkpoint vouches for it.
type part struct {
	fileID
	Length int64 `json:"length"`
	// Opened is the time of the first record, in milliseconds. It passes from owner to owner.
	Opened int64 `json:"opened"`
	Closed bool  `json:"closed,omitempty"`
}

func (p part) due(rollAfter time.Duration) bool {
	// A file from the future, after a clock was set back, must not stay hidden until then.
	return time.Since(time.UnixMilli(p.Opened)).Abs() >= rollAfter
}

// A state is a writer's part of a checkpoint.
type state struct {
	Version int `json:"version"`
	// Parts are in writing order. Only the last can be open.
	Parts []part `json:"parts,omitempty"`
	// Published is the last file, when there are no parts. It shows whether the store has gone back.
	Published fileID `json:"published,omitzero"`
}

func (s state) names(id fileID) bool {
	return slices.ContainsFunc(s.Parts, func(p part) bool { return p.fileID == id })
}

// precedes reports whether only a later checkpoint can have published the file.
func (s state) precedes(id fileID) bool {
	if len(s.Parts) == 0 {
		return id.compare(s.Published) > 0
	}
	last := s.Parts[len(s.Parts)-1]
	return id.compare(last.fileID) > 0 || id == last.fileID && !last.Closed
}

func (s state) encode() ([]byte, error) {
	if len(s.Parts) == 0 && s.Published == (fileID{}) {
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
