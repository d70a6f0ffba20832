package redis

import (
	"encoding/json"
	"fmt"

	"github.com/sluice/sluice/sink"
)

const stateVersion = 1

// A savedState is a writer's part of a checkpoint: where the commit before it ended, and in which Redis.
type savedState struct {
	Version    int    `json:"version"`
	Target     string `json:"target"`
	Checkpoint int64  `json:"checkpoint"`
	Records    int    `json:"records"`
}

func (s savedState) encode() []byte {
	s.Version = stateVersion
	data, _ := json.Marshal(s) // it always encodes
	return data
}

func decodeState(data []byte) (s savedState, err error) {
	if len(data) > 0 && (json.Unmarshal(data, &s) != nil || s.Version != stateVersion) {
		err = fmt.Errorf("%w: the checkpoint has Redis sink format %d, and this build reads %d; run the release that saved it", sink.ErrPermanent, s.Version, stateVersion)
	}
	return s, err
}
