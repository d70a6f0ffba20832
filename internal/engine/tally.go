package engine

import (
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/observe"
	"github.com/sluice/sluice/internal/observe/busy"
)

// recentItems is how many checkpoints and errors a snapshot lists.
const recentItems = 20

// A tally is what a monitor keeps for snapshots alone. Its counts go on from run to run, and the
// monitor's lock guards all but its clocks.
type tally struct {
	job             string
	graph           *flow.Graph
	gauges          []*flow.Gauge
	delivery, store string
	started         time.Time

	forOutput, forPause, forQueues busy.Clock

	worker     string
	record     *jobRecord
	view       checkpoint.View
	rebalances int64

	tasks       map[string]*taskTally
	checkpoints observe.Checkpoints
	// closed holds the last that was seen of each split's lane.
	closed map[int]sighting

	retries map[string]int64
	mishaps map[string]*mishap
	// recovered is when an outage last ended.
	recovered time.Time
}

type taskTally struct {
	began      time.Time
	stateBytes int64
}

// A mishap is the latest error about a subject. It is put into words only for a snapshot.
type mishap struct {
	at    time.Time
	count int64
	err   error
}

// SetName names the job in snapshots.
func (m *Monitor) SetName(job string) { m.tally.job = job }

// Measure makes the next run count and time the graph's stages.
func (m *Monitor) Measure(graph *flow.Graph, config Config) {
	gauges := graph.Measure()
	m.mu.Lock()
	defer m.mu.Unlock()
	t := &m.tally
	t.graph, t.gauges, t.delivery = graph, gauges, "at least once"
	if !graph.Acked() {
		t.delivery, t.store = (&job{Config: config, graph: graph}).delivery(), config.Store.String()
	}
}

func (t *tally) begin() {
	t.started, t.tasks, t.record, t.view = time.Now(), map[string]*taskTally{}, nil, checkpoint.View{}
	t.closed = map[int]sighting{}
	if t.retries == nil {
		t.retries, t.mishaps = map[string]int64{}, map[string]*mishap{}
	}
}

func (t *tally) noteError(subject string, err error) {
	latest := t.mishaps[subject]
	if latest == nil {
		if len(t.mishaps) == recentItems {
			delete(t.mishaps, t.subjects()[recentItems-1])
		}
		latest = new(mishap)
		t.mishaps[subject] = latest
	}
	latest.at, latest.count, latest.err = time.Now(), latest.count+1, err
}

// subjects begins with that of the newest error.
func (t *tally) subjects() []string {
	return slices.SortedStableFunc(slices.Values(slices.Sorted(maps.Keys(t.mishaps))), func(a, b string) int { return t.mishaps[b].at.Compare(t.mishaps[a].at) })
}

// noteFailed counts a bad record, or a failed attempt at a message.
func (m *Monitor) noteFailed(gauge *flow.Gauge, err error) {
	gauge.Failed.Add(1)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.tally.noteError("bad records at "+gauge.Name, err)
}

// noteWritten takes what a port or a flusher has committed. The gauge may be nil, or that of a shuffle's stage.
func (m *Monitor) noteWritten(gauge *flow.Gauge, showInHealth bool, records int64) {
	if showInHealth {
		m.written.Add(records)
	}
	if gauge != nil && gauge.Role == flow.SinkRole {
		gauge.Out.Add(records)
	}
}

func (m *Monitor) noteView(worker string, record *jobRecord, view checkpoint.View) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.tally.worker, m.tally.record, m.tally.view = worker, record, view
}

func (m *Monitor) noteRebalance(taken []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.tally.rebalances++
	for _, task := range taken {
		m.tally.tasks[task] = &taskTally{began: time.Now()}
	}
}

func (m *Monitor) noteState(task string, bytes int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if t := m.tally.tasks[task]; t != nil {
		t.stateBytes = bytes
	}
}

func (m *Monitor) noteCheckpoint(c observe.Checkpoint) {
	m.mu.Lock()
	defer m.mu.Unlock()
	all := &m.tally.checkpoints
	all.Count, all.Took = all.Count+1, all.Took+c.Took
	all.Recent = slices.Insert(all.Recent[:min(len(all.Recent), recentItems-1)], 0, c)
}
