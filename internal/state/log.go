package state

import (
	"cmp"
	"math"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/panics"
)

// A Stage is the state that one task holds for one stage.
type Stage struct {
	Name string
	// Backends holds the owner of each group, or nil where the task does not hold the group.
	Backends [Groups]*Backend
}

// A Log is a task's saved state, as segments of changes. When it has grown to twice the live state, each
// backend in turn is logged again, a little with each cut, and the segments that none needs fall off its front.
type Log struct {
	Segments
	stages   []*Stage
	backends []*Backend

	// taken and oldest are the last cut's sections, and the first cut that the state then needed.
	taken  []Section
	oldest int64
	sizes  map[string]Size
}

const (
	slack      = 4 << 10 // growth that is not worth a rewrite
	minRewrite = 256 << 10
	// Each restart begins a new series. More segments than maxSegments make a rewrite due, so they do not pile up.
	maxSegments = 256
)

// NewLog returns the log of stages that are empty.
func NewLog(stages []*Stage) *Log {
	l := &Log{stages: stages}
	for _, stage := range stages {
		for _, b := range stage.Backends {
			if b != nil && !slices.Contains(l.backends, b) {
				l.backends = append(l.backends, b)
			}
		}
	}
	return l
}

// Cut takes the stages' changes, while nothing else uses the stages.
func (l *Log) Cut() error {
	live, changes, stored := 0, 0, sizeOf(l.List)
	for _, b := range l.backends {
		live, changes = live+b.Size().Bytes, changes+b.logged+b.unlogged().Bytes
	}
	switch {
	case stored > 8*live: // It has shrunk, or restarts keep interrupting its rewrite.
		return l.cutWith(max(2*changes, minRewrite))
	case stored > 2*live+slack || len(l.List) > maxSegments:
		return l.cutWith(max(changes*2/5, minRewrite)) // This keeps the log near four times the state.
	}
	return l.cutWith(0)
}

// cutWith also rewrites about so many bytes, of the backends that have waited longest.
func (l *Log) cutWith(credit int) error {
	l.cut++
	slices.SortStableFunc(l.backends, func(a, b *Backend) int { return cmp.Compare(a.rewrite.base, b.rewrite.base) })
	credits := make([]int, len(l.backends))
	for i, b := range l.backends {
		size := b.Size()
		// A backend in which nearly all has changed is rewritten at little cost.
		isCheap := size.Keys > 0 && 4*b.unlogged().Keys >= 3*size.Keys && size.Bytes < size.Keys*largeEntry
		if size.Keys == 0 || credit <= 0 && !isCheap {
			continue
		}
		if isCheap || !b.rewrite.isUnderWay {
			b.beginRewrite(l.cut)
		}
		credits[i] = credit
		if isCheap {
			credits[i] = math.MaxInt
		} else {
			credit -= max(b.rewrite.left, size.Bytes/8)
		}
	}
	if err := l.inParallel(func(i int, b *Backend) error { return b.cut(l.cut, credits[i]) }); err != nil {
		return err
	}
	l.oldest, l.sizes = l.cut+1, map[string]Size{}
	for _, b := range l.backends {
		for group, w := range b.changes {
			if len(w.Data) > 0 {
				l.taken = append(l.taken, Section{Stage: b.stage, Group: Group(group), Data: w.Data})
			}
		}
		b.changes, b.logged, b.told = [Groups]Writer{}, 0, 0
		l.oldest, l.sizes[b.stage] = min(l.oldest, b.rewrite.base), l.sizes[b.stage].Plus(b.Size())
	}
	return nil
}

// inParallel uses every core, since the task is paused.
func (l *Log) inParallel(do func(int, *Backend) error) error {
	var all errgroup.Group
	for i, b := range l.backends {
		all.Go(func() error { return b.blame(panics.Call(func() error { return do(i, b) })) })
	}
	return all.Wait()
}

// Append adds the last cut to the log, and may run beside the stages.
func (l *Log) Append(to BlobStore) error {
	taken := l.taken
	l.taken = nil
	l.dropBefore(l.oldest)
	if l.oldest > l.cut {
		return nil
	}
	return l.Add(taken, to)
}

// Sizes gives each stage's as of the last cut that was appended.
func (l *Log) Sizes() map[string]Size {
	sizes := map[string]Size{}
	for stage, size := range l.sizes {
		for _, segment := range l.List {
			size.Stored += segment.stages[stage]
		}
		sizes[stage] = size
	}
	return sizes
}

// Rewrite replaces the log with all of the state, a piece at a time, while nothing else uses the stages.
func (l *Log) Rewrite(to BlobStore) error {
	for began := l.cut + 1; l.oldest < began; {
		if err := l.cutWith(MaxBlob); err != nil {
			return err
		}
		l.dropBefore(began)
		if err := l.Append(to); err != nil {
			return err
		}
	}
	return nil
}
