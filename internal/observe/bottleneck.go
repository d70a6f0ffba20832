package observe

import (
	"fmt"
	"slices"
)

const (
	// mostOfTheTime is the share of it for which a stage must be busy to count as the bottleneck.
	mostOfTheTime = 0.7
	// nearly is how busy a stage must be beside the busiest, which may only be waiting for it at a lock.
	nearly = 0.85
	// lagging is how far behind a worker must stay for its source to be blamed.
	lagging Seconds = 2
	// minSamples keeps the first moments of a run from being judged.
	minSamples = 4
)

// A Bottleneck is what limits a worker's pace.
type Bottleneck struct {
	// Stage is empty if checkpoints are to blame.
	Stage  string `json:"stage,omitempty"`
	Reason string `json:"reason"`
}

func findBottleneck(s *Status, samples []Snapshot) *Bottleneck {
	if len(samples) < minSamples || len(s.Stages) == 0 {
		return nil
	}
	if stage := busiest(s.Stages); stage != nil {
		return &Bottleneck{stage.Name, fmt.Sprintf("It is busy %.0f%% of the time.", 100*stage.BusyShare)}
	}
	caughtUp := func(sample Snapshot) bool {
		_, behind := sample.lag()
		return behind < lagging
	}
	if len(s.Troubles) > 0 || slices.ContainsFunc(samples, caughtUp) || caughtUp(s.Snapshot) {
		return nil
	}
	then, now := samples[0], samples[len(samples)-1]
	blocked := now.Blocked[ForOutput] - then.Blocked[ForOutput] + now.Blocked[ForPause] - then.Blocked[ForPause]
	if blocked > In(now.Time.Sub(then.Time))/2 {
		return &Bottleneck{Reason: "Reading waits for checkpoints most of the time, and no stage is busy for that long."}
	}
	var worst Queue
	for _, q := range s.Queues {
		if q.Progress != nil && (worst.Progress == nil || q.Behind > worst.Behind) {
			worst = q
		}
	}
	return &Bottleneck{worst.Stage, "The lag lasts although no stage is busy most of the time, so fetching and decoding set the pace."}
}

// busiest returns the furthest downstream of the stages that are nearly as busy as any, or nil.
func busiest(stages []Stage) (found *Stage) {
	most := 0.0
	for _, stage := range stages {
		most = max(most, stage.BusyShare)
	}
	if most < mostOfTheTime {
		return nil
	}
	// Of two on different branches the busier is the one, so a stage gives way only to those that it feeds.
	near := func(stage Stage) bool { return stage.BusyShare >= nearly*most }
	upstream := map[string]bool{}
	var mark func(Stage)
	mark = func(below Stage) {
		for _, stage := range stages {
			if slices.Contains(below.Inputs, stage.Name) && !upstream[stage.Name] {
				upstream[stage.Name] = true
				mark(stage)
			}
		}
	}
	for _, stage := range stages {
		if near(stage) {
			mark(stage)
		}
	}
	for i, stage := range stages {
		if near(stage) && !upstream[stage.Name] && (found == nil || stage.BusyShare > found.BusyShare) {
			found = &stages[i]
		}
	}
	return found
}
