package fakes

import (
	"context"
	"slices"
	"strconv"

	"github.com/sluice/sluice/internal/connector/extent"
)

// Survey implements [extent.Surveyor].
func (t *Topic[T]) Survey(ctx context.Context, query extent.Query) (extents []extent.Extent, _ error) {
	if query.Shuffle != "" {
		return t.Shuffle(query.Shuffle).Survey(ctx, extent.Query{})
	}
	splits, err := conn[T]{t}.Plan(ctx, false)
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, split := range splits {
		index, _ := strconv.Atoi(split.ID)
		at, _ := slices.BinarySearch(t.queues[index].stored, query.At.UnixMilli())
		extents = append(extents, extent.Extent{Split: split, At: int64(at), Shown: t.queues[index].committed})
	}
	return extents, err
}
