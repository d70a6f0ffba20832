package engine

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

// An aligner holds back the source lanes that run far ahead in event time. They wait only for lanes
// that have more to read, and the slowest of those never waits.
type aligner struct {
	cohorts map[string]string // by source stage

	mu      sync.Mutex
	pacers  map[*pacer]bool
	remote  map[string]int64 // the floors of other workers
	changed chan struct{}    // nil while no lane waits
}

// A pacer is one lane's part in alignment. A nil pacer never waits.
type pacer struct {
	*aligner
	cohort    string
	watermark int64
	behind    bool

	fed   int64
	marks []mark
}

// A mark is a lane's watermark after some number of records.
type mark struct{ fed, watermark int64 }

func newAligner(graph *flow.Graph) *aligner {
	return &aligner{cohorts: graph.AlignmentGroups(), pacers: map[*pacer]bool{}}
}

func (a *aligner) change(do func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if do(); a.changed != nil {
		close(a.changed)
		a.changed = nil
	}
}

func (a *aligner) join(stage string, lane flow.Lane) *pacer {
	if a.cohorts[stage] == "" {
		return nil
	}
	p := &pacer{aligner: a, cohort: a.cohorts[stage]}
	p.watermark, p.behind = lane.SourceWatermark()
	a.change(func() { a.pacers[p] = true })
	return p
}

// floors returns the lowest watermark among each cohort's lanes that have more to read.
func (a *aligner) floors() map[string]int64 {
	a.mu.Lock()
	defer a.mu.Unlock()
	floors := map[string]int64{}
	for p := range a.pacers {
		if p.behind {
			lower(floors, p.cohort, p.watermark)
		}
	}
	return floors
}

func lower(floors map[string]int64, cohort string, watermark int64) {
	if floor, found := floors[cohort]; !found || watermark < floor {
		floors[cohort] = watermark
	}
}

func (a *aligner) setRemote(floors map[string]int64) {
	// Only the caller writes it.
	if !maps.Equal(floors, a.remote) {
		a.change(func() { a.remote = floors })
	}
}

func (p *pacer) leave() {
	if p != nil {
		p.change(func() { delete(p.pacers, p) })
	}
}

// note is called after each feed.
func (p *pacer) note(lane flow.Lane, records int) {
	if p == nil {
		return
	}
	watermark, behind := lane.SourceWatermark()
	if p.fed += int64(records); len(p.marks) == 0 || p.fed-p.marks[len(p.marks)-1].fed >= markEvery {
		p.marks = append(p.marks, mark{p.fed, watermark})
		for len(p.marks) > 1 && p.fed-p.marks[1].fed >= remoteLead {
			p.marks = p.marks[1:]
		}
	}
	p.change(func() { p.watermark, p.behind = watermark, behind })
}

// ago returns the lane's watermark as it was some number of records ago.
func (p *pacer) ago(records int64) int64 {
	watermark := flow.MinWatermark
	for _, m := range p.marks {
		if p.fed-m.fed < records {
			break
		}
		watermark = m.watermark
	}
	return watermark
}

// await returns once the lane is not too far ahead, or the context ends.
func (p *pacer) await(ctx context.Context, blocked *busy.Clock) {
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

func (p *pacer) ifAhead(local, remote int64) <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	floor, found := p.remote[p.cohort]
	ahead := found && remote > floor
	for other := range p.pacers {
		ahead = ahead || other.behind && other.cohort == p.cohort && local > other.watermark
	}
	if !ahead {
		return nil
	}
	if p.changed == nil {
		p.changed = make(chan struct{})
	}
	return p.changed
}
