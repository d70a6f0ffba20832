package engine

import "encoding/json"

// A note is what a member tells the others with each renewal.
type note struct {
	// Leaving says that the member takes no more tasks.
	Leaving bool `json:"leaving,omitempty"`
	// Visitor says that it is a command, and no worker.
	Visitor bool `json:"visitor,omitempty"`
	// Checkpointed is when its task that is furthest behind last had all its work saved, in Unix milliseconds.
	Checkpointed int64 `json:"checkpointed,omitempty"`
	// Floors holds, for each cohort of sources, the lowest watermark of its queues that have more to read.
	Floors map[string]int64 `json:"floors,omitempty"`
}

func (n note) encode() []byte {
	data, _ := json.Marshal(n) // this type always encodes
	return data
}

// decodeNote takes what it cannot read as an empty note, since no result depends on one.
func decodeNote(data []byte) (n note) {
	_ = json.Unmarshal(data, &n)
	return n
}
