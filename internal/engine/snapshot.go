package engine

import (
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/observe"
)

// wedgedAfter is how long a stage or sink may block, with no outage to explain it, before a restart is the best hope.
const wedgedAfter = 5 * time.Minute

// Snapshot does no I/O and never waits for the data path.
func (m *Monitor) Snapshot() observe.Snapshot {
	health := m.Health()
	var troubles []error
	if joined, ok := health.Err.(interface{ Unwrap() []error }); ok {
		troubles = joined.Unwrap()
	}
	s := m.snapshot(health)
	// Redacting is slow beside the rest, so it is done without the lock.
	for _, err := range troubles {
		if s.Troubles = append(s.Troubles, observe.Redact(err.Error())); observe.IsViolation(err) {
			s.GuardViolations++
		}
	}
	for i := range s.Errors {
		s.Errors[i].Subject, s.Errors[i].Text = observe.Redact(s.Errors[i].Subject), observe.Redact(s.Errors[i].Text)
	}
	return s
}

func (m *Monitor) snapshot(health Health) observe.Snapshot {
	m.mu.Lock()
	defer m.mu.Unlock()
	t, now := &m.tally, time.Now()
	s := observe.Snapshot{
		Time: now, Job: t.job, Phase: string(health.Phase), Started: t.started, Delivery: t.delivery, Store: observe.Redact(t.store),
		Worker: t.worker, Workers: append([]string{}, slices.Sorted(maps.Keys(t.view.Members))...),
		Live: m.err == nil && !m.wedged(now), Ready: health.Err == nil && (health.Phase == Running || health.Phase == Standby), Troubles: []string{},
		Read: health.Read, Written: health.Written, BadRecords: t.badRecords(), Stages: t.stages(health.Waits), Queues: m.queues(now),
		Blocked: map[string]observe.Seconds{}, Retries: map[string]int64{}, Rebalances: t.rebalances, Errors: []observe.Error{},
	}
	for subject, retries := range t.retries {
		s.Retries[observe.Redact(subject)] += retries
	}
	for _, subject := range t.subjects() {
		latest := t.mishaps[subject]
		s.Errors = append(s.Errors, observe.Error{Time: latest.at, Subject: subject, Count: latest.count, Text: latest.err.Error()})
	}
	if t.graph != nil && !t.graph.Acked() {
		s.Checkpoints = m.checkpoints(now)
		s.Blocked[observe.ForOutput] = observe.In(t.forOutput.Total())
		s.Blocked[observe.ForPause] = observe.In(t.forPause.Total())
		s.Blocked[observe.ForQueues] = observe.In(t.forQueues.Total())
	}
	return s
}

func (m *Monitor) wedged(now time.Time) bool {
	if len(m.outages) > 0 || now.Sub(m.tally.recovered) < wedgedAfter {
		return false
	}
	for h, since := range m.busySince {
		if !h.inevitable && now.Sub(since) >= wedgedAfter {
			return true
		}
	}
	return false
}

func (t *tally) badRecords() string {
	switch {
	case t.graph != nil && t.graph.Acked():
		return "redelivered"
	case t.graph == nil || !t.graph.SurvivesBadRecords():
		return "stop"
	case t.graph.Policy.Skip:
		return "skipped"
	}
	return "dead_letter"
}

func (t *tally) stages(waits []Wait) []observe.Stage {
	stages := make([]observe.Stage, len(t.gauges))
	for i, g := range t.gauges {
		// Out is read first, so that it is never ahead of In.
		stage := observe.Stage{
			Name: g.Name, Role: string(g.Role), Inputs: append([]string{}, g.Inputs...), Out: g.Out.Load(), In: g.In.Load(),
			Late: g.Late.Load(), Failed: g.Failed.Load(), Retries: g.Retries.Load(), Busy: observe.In(g.Busy.Total()),
		}
		if !g.Fed {
			stage.In = stage.Out
		}
		for _, source := range t.graph.Sources {
			if source.Name == g.Name {
				stage.Input, stage.Group, stage.In = observe.Redact(source.Info.Input), source.Info.Group, stage.Out+stage.Failed
			}
		}
		for _, sink := range t.graph.Sinks {
			if sink.Name == g.Name {
				stage.Kind = sink.Info.Kind
			}
		}
		for _, wait := range waits {
			if t.graph.Gauge(wait.Stage) != g {
				continue
			}
			if stage.WaitingFor = wait.For; wait.Watermark != flow.MinWatermark {
				stage.Watermark = time.UnixMilli(wait.Watermark).UTC()
			}
		}
		stages[i] = stage
	}
	return stages
}

func (m *Monitor) checkpoints(now time.Time) *observe.Checkpoints {
	all := m.tally.checkpoints
	all.Recent, all.Tasks = append([]observe.Checkpoint{}, all.Recent...), int64(len(m.tally.tasks))
	for name, task := range m.tally.tasks {
		saved, found := m.saved[name]
		if !found {
			saved = task.began
		}
		all.Age, all.StateBytes = max(all.Age, observe.In(now.Sub(saved))), all.StateBytes+task.stateBytes
	}
	return &all
}
