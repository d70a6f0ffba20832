package state

// PrefetchRun is how many entries are read through in tight loops, where their cache misses overlap, before
// they are changed or saved. Misses are most of what a large state costs. What is read is added up, to
// keep the compiler from dropping the reads.
const PrefetchRun = 64

// firstByte reads the text of a key that is a string.
func firstByte[K comparable](key *K) int {
	if text, ok := any(key).(*string); ok && *text != "" {
		return int((*text)[0])
	}
	return 0
}

// A Run is neighbouring rows that have one key, as those of a hot key do.
type Run struct {
	// From and To are places in the list of rows.
	From, To int32
	// Entry is the key's index, if it was found in the cache.
	Entry int32
	Found bool
}

// FindRuns looks up the keys of at most [PrefetchRun] rows in a pane, and prefetches their values. It reuses the slice.
func (t *Table[K, V]) FindRuns(pane *Pane[K, V], keys []K, rows []int32) []Run {
	n := 0
	for from, to := 0, 0; from < len(rows); from, n = to, n+1 {
		key, run := keys[rows[from]], &t.runs[n]
		for to++; to < len(rows) && keys[rows[to]] == key; {
			to++
		}
		run.From, run.To = int32(from), int32(to)
		run.Entry, run.Found = pane.index[key]
	}
	for _, run := range t.runs[:n] {
		if run.Found {
			pane.Entries[run.Entry].flags |= isUsed
			t.prefetched += t.Prefetch(&pane.Entries[run.Entry].Value)
		}
	}
	return t.runs[:n]
}

func (t *Table[K, V]) prefetchEntries(pane *Pane[K, V], entries []int32) {
	for _, i := range entries {
		t.prefetched += int(pane.Entries[i].size)
	}
	for _, i := range entries {
		t.prefetched += firstByte(&pane.Entries[i].Key)
		if pane.Entries[i].flags&(isGone|isVacant) == 0 {
			t.prefetched += t.Prefetch(&pane.Entries[i].Value)
		}
	}
}
