package state

// Cache misses are most of what a large state costs to save. So a saver first reads through a run of
// entries in tight loops, where the misses overlap, and only then encodes them. It adds up what it
// reads, to keep the compiler from dropping the reads.
const warmRun = 64

// firstByte reads the text of a key that is a string.
func firstByte[K comparable](key *K) int {
	if text, ok := any(key).(*string); ok && *text != "" {
		return int((*text)[0])
	}
	return 0
}
