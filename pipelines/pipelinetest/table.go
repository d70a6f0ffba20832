package pipelinetest

import "github.com/sluice/sluice/codec"

// A Table is a sink that keeps the rows of a table for a test to read.
type Table[K comparable, V any] struct{ *Sink[codec.Upsert[K, V]] }

// NewTable returns one with no rows.
func NewTable[K comparable, V any](kit *Kit) Table[K, V] {
	return Table[K, V]{NewSink[codec.Upsert[K, V]](kit)}
}

// Rows returns them as they are now, without waiting for a checkpoint.
func (t Table[K, V]) Rows() map[K]V {
	rows := map[K]V{}
	for _, u := range t.records {
		if u.Deletes {
			delete(rows, u.Key)
		} else {
			rows[u.Key] = u.Row
		}
	}
	return rows
}
