package input

import (
	"context"
	"maps"
	"sync"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/observe/busy"
)

// How far a lane may run ahead of the slowest is counted in records, since those are what fill
// memory. A span of event time would be too tight for sparse events and too loose for dense ones.
const (
	localLead = 32 << 10
	// remoteLead is more, so that a lane stays busy while news of other workers is on its way.
	remoteLead = 256 << 10
	markEvery  = 1 << 10
)

// An Aligner holds back the source lanes that run far ahead in event time. They wait only for lanes
// that have more to read, and the slowest of those never waits.
type Aligner struct {
	groups map[string]string // by source stage

	mu      sync.Mutex
	pacers  map[*Pacer]bool
	remote  map[string]int64 // the lowest watermarks of other workers
	changed chan struct{}    // nil while no lane waits
}

// A Pacer is one lane's part in alignment. A nil Pacer never waits.
type Pacer struct {
	aligner   *Aligner
	group     string
	watermark int64
	behind    bool

	fed   int64
	marks []mark
}

// A mark is a lane's watermark after some number of records.
type mark struct{ fed, watermark int64 }

// NewAligner returns one for all of a worker's tasks.
func NewAligner(graph *flow.Graph) *Aligner {
	return &Aligner{groups: graph.AlignmentGroups(), pacers: map[*Pacer]bool{}}
}

func (a *Aligner) change(do func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	do()
	if a.changed != nil {
		close(a.changed)
		a.changed = nil
	}
}

// Join returns nil for a lane that need not be aligned.
func (a *Aligner) Join(stage string, lane flow.Lane) *Pacer {
	if a.groups[stage] == "" {
		return nil
	}
	p := &Pacer{aligner: a, group: a.groups[stage]}
	p.watermark, p.behind = lane.SourceWatermark()
	a.change(func() { a.pacers[p] = true })
	return p
}

// Watermarks returns the lowest watermark among each group's lanes that have more to read.
func (a *Aligner) Watermarks() map[string]int64 {
	a.mu.Lock()
	defer a.mu.Unlock()
	lowest := map[string]int64{}
	for p := range a.pacers {
		if p.behind {
			lower(lowest, p.group, p.watermark)
		}
	}
	return lowest
}

func lower(lowest map[string]int64, group string, watermark int64) {
	if floor, found := lowest[group]; !found || watermark < floor {
		lowest[group] = watermark
	}
}

// SetRemote takes the result of [Aligner.Watermarks] on each of the other workers.
func (a *Aligner) SetRemote(workers []map[string]int64) {
	lowest := map[string]int64{}
	for _, watermarks := range workers {
		for group, watermark := range watermarks {
			lower(lowest, group, watermark)
		}
	}
	if !maps.Equal(lowest, a.remote) { // which only this goroutine writes
		a.change(func() { a.remote = lowest })
	}
}

// Leave lets the other lanes go on without this one.
func (p *Pacer) Leave() {
	if p != nil {
		p.aligner.change(func() { delete(p.aligner.pacers, p) })
	}
}

// Note is called after each feed.
func (p *Pacer) Note(lane flow.Lane, records int) {
	if p == nil {
		return
	}
	watermark, behind := lane.SourceWatermark()
	p.fed += int64(records)
	if len(p.marks) == 0 || p.fed-p.marks[len(p.marks)-1].fed >= markEvery {
		p.marks = append(p.marks, mark{p.fed, watermark})
		for len(p.marks) > 1 && p.fed-p.marks[1].fed >= remoteLead {
			p.marks = p.marks[1:]
		}
	}
	p.aligner.change(func() { p.watermark, p.behind = watermark, behind })
}

// ago returns the lane's watermark as it was some number of records ago.
func (p *Pacer) ago(records int64) int64 {
	watermark := flow.MinWatermark
	for _, m := range p.marks {
		if p.fed-m.fed < records {
			break
		}
		watermark = m.watermark
	}
	return watermark
}

// Await returns once the lane is not too far ahead, or the context ends.
func (p *Pacer) Await(ctx context.Context, blocked *busy.Clock) {
	if p == nil {
		return
	}
	for local, remote := p.ago(localLead), p.ago(remoteLead); ctx.Err() == nil; {
		changed := p.ifAhead(local, remote)
		if changed == nil {
			return
		}
		stop := blocked.Run()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		stop()
	}
}

func (p *Pacer) ifAhead(local, remote int64) <-chan struct{} {
	p.aligner.mu.Lock()
	defer p.aligner.mu.Unlock()
	floor, found := p.aligner.remote[p.group]
	ahead := found && remote > floor
	for other := range p.aligner.pacers {
		ahead = ahead || other.behind && other.group == p.group && local > other.watermark
	}
	if !ahead {
		return nil
	}
	if p.aligner.changed == nil {
		p.aligner.changed = make(chan struct{})
	}
	return p.aligner.changed
}
