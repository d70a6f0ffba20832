package codec

// An Upsert sets a key's row, or deletes it. It is what a table gives a sink.
type Upsert[K comparable, V any] struct {
	Key K `json:"key"`
	// Row is zero if the key is deleted.
	Row     V    `json:"row"`
	Deletes bool `json:"deletes"`
}

// A Change is a key's row before and after. An insert has no Before, and a deletion no After.
type Change[K comparable, V any] struct {
	Key    K  `json:"key"`
	Before *V `json:"before"`
	After  *V `json:"after"`
	// Sequence rises with each change of a key. It is about the microseconds since 1970 at which the change was passed on.
	Sequence int64 `json:"sequence"`
}
