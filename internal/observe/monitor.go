// Package observe shows how a worker is doing. The engine reports to a [Monitor], whose snapshots
// become health, the status page and metrics. It links only the API of OpenTelemetry.
package observe

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/observe/busy"
)

// A Phase is where a worker is in its life.
type Phase string

// The phases of a worker.
const (
	Starting Phase = "starting"
	Running  Phase = "running"
	Standby  Phase = "standby"
	Stopping Phase = "stopping"
	Stopped  Phase = "stopped"
	Finished Phase = "finished"
)

// A Monitor gathers a worker's health. Its zero value is that of a worker which has not started.
type Monitor struct {
	// Job is the job's name. It is set before any other use.
	Job string
	// These count the records of the present run.
	Read, Written, Late, Failed, Unmatched, DDL atomic.Int64
	// Unreadable counts the failed records that are not among those read, and Dropped the late ones that nothing has taken.
	Unreadable, Dropped atomic.Int64
	// Verdict is the latest, for the worker to pass on.
	Verdict atomic.Pointer[Verdict]
	// These run while reading is held up, for each of the reasons.
	ForOutput, ForPause, ForQueues busy.Clock

	mu         sync.Mutex
	log        *slog.Logger
	phase      Phase
	err        error
	started    time.Time
	setup      Setup
	assignment Assignment
	sources    map[string]func() error
	warned     map[string]time.Time // by message

	tasks   map[string]*taskStats
	paused  time.Duration
	readers map[*Reader]bool
	// closed holds the last that was seen of each queue's reader.
	closed map[int]readerState

	stages map[*StageWatch]bool
	// restored is the last watermark that a task has restored and found to be ahead of the clock.
	restored time.Time
	// future is how far the last record from the future was ahead, and futureSeen when it came.
	future     time.Duration
	futureSeen time.Time

	outages map[string]*outage
	calls   map[*slowCall]bool
	// recovered is when an outage last ended.
	recovered time.Time

	// The rest goes on from run to run.
	rebalances  int64
	checkpoints Checkpoints
	retries     map[string]int64
	errors      map[errorKind]*lastError
}

// A Setup is what snapshots say of a job.
type Setup struct {
	// Gauges is empty unless its stages are measured.
	Gauges []*Gauge
	// Store is empty for a job that takes no checkpoints.
	Delivery, Store, BadRecords string
	Plan, Version               string
}

// Measure makes snapshots show the job's stages.
func (m *Monitor) Measure(setup Setup) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.setup = setup
}

// Begin starts a run.
func (m *Monitor) Begin(log *slog.Logger) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.log, m.phase, m.err, m.started, m.restored = log, Starting, nil, time.Now(), time.Time{}
	m.assignment = Assignment{Worker: m.assignment.Worker}
	m.tasks, m.warned, m.closed = map[string]*taskStats{}, map[string]time.Time{}, map[int]readerState{}
	m.forgetWatched()
	if m.retries == nil {
		m.retries, m.errors = map[string]int64{}, map[errorKind]*lastError{}
	}
	for _, count := range []*atomic.Int64{&m.Read, &m.Written, &m.Late, &m.Failed, &m.Unmatched, &m.DDL, &m.Unreadable, &m.Dropped} {
		count.Store(0)
	}
}

func (m *Monitor) forgetWatched() {
	m.sources, m.readers, m.stages = map[string]func() error{}, map[*Reader]bool{}, map[*StageWatch]bool{}
	m.outages, m.calls = map[string]*outage{}, map[*slowCall]bool{}
}

// End takes the phase that a run ends in, and its error.
func (m *Monitor) End(phase Phase, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.phase, m.err = phase, err
	if err != nil {
		m.noteError("the job", err)
	}
	clear(m.tasks)
	m.forgetWatched()
}

// SetPhase changes the phase. If others are given, it does so only from one of those.
func (m *Monitor) SetPhase(to Phase, from ...Phase) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(from) == 0 || slices.Contains(from, m.phase) {
		m.phase = to
	}
}

// WatchSource shows a source's own errors in health.
func (m *Monitor) WatchSource(stage string, err func() error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.sources[stage] = err
}

// Warn logs a message, unless it has done so in the last half minute.
func (m *Monitor) Warn(message string, attributes func() []any) {
	m.mu.Lock()
	log, due := m.log, time.Since(m.warned[message]) >= repeatWarning
	if due {
		m.warned[message] = time.Now()
	}
	m.mu.Unlock()
	if due {
		log.Warn(message, attributes()...)
	}
}

// Log returns the job's.
func (m *Monitor) Log() *slog.Logger {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.log
}

// Health is a worker at one instant.
type Health struct {
	Phase                                       Phase
	Err                                         error
	Read, Written, Late, Failed, Unmatched, DDL int64
	Checkpointed                                time.Time
	Paused                                      time.Duration
	Queues                                      []QueueHealth
	Waits                                       []Wait
	Brokers                                     []string
}

// QueueHealth is one queue that the worker reads.
type QueueHealth struct {
	Source, Queue string
	Offset, Lag   int64
}

// Health does no I/O and never waits for the data path.
func (m *Monitor) Health() Health {
	m.mu.Lock()
	defer m.mu.Unlock()
	health := Health{
		Phase: cmp.Or(m.phase, Stopped), Read: m.Read.Load(), Written: m.Written.Load(), Late: m.Late.Load(), Failed: m.Failed.Load(), Unmatched: m.Unmatched.Load(), DDL: m.DDL.Load(),
		Checkpointed: m.oldestCheckpoint(), Paused: m.paused, Waits: m.waits(), Brokers: slices.Clone(m.assignment.Brokers),
	}
	errs := []error{m.err}
	if health.Phase == Running {
		errs = append(errs, aheadOfClock(m.restored))
	}
	for _, stage := range slices.Sorted(maps.Keys(m.sources)) {
		if err := m.sources[stage](); err != nil {
			errs = append(errs, fmt.Errorf("stage %q: %w", stage, err))
		}
	}
	errs = append(errs, m.outageErrors()...)
	for _, r := range slices.SortedFunc(maps.Keys(m.readers), func(a, b *Reader) int { return cmp.Compare(a.Index, b.Index) }) {
		status, offset := r.Status(), r.Offset.Load()
		health.Queues = append(health.Queues, QueueHealth{r.Stage, r.Label, offset, max(status.End-offset, 0)})
		if status.Err != nil {
			errs = append(errs, r.named(status.Err))
		}
	}
	health.Err = errors.Join(errs...)
	return health
}

// Snapshot does no I/O and never waits for the data path.
func (m *Monitor) Snapshot() Snapshot {
	health := m.Health()
	s := m.snapshot(health)
	// Redacting is slow beside the rest, so it is done without the lock.
	if joined, ok := health.Err.(interface{ Unwrap() []error }); ok {
		s.isOnlySlow = true
		for _, err := range joined.Unwrap() {
			s.isOnlySlow = s.isOnlySlow && errors.As(err, new(slowError))
			s.Troubles = append(s.Troubles, Redact(err.Error()))
			if IsViolation(err) {
				s.GuardViolations++
			}
		}
	}
	for i := range s.Errors {
		s.Errors[i].Subject, s.Errors[i].Text = Redact(s.Errors[i].Subject), Redact(s.Errors[i].Text)
	}
	return s
}

func (m *Monitor) snapshot(health Health) Snapshot {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	s := Snapshot{
		Time: now, Job: m.Job, Phase: string(health.Phase), Started: m.started, Delivery: m.setup.Delivery, Store: Redact(m.setup.Store),
		Worker: m.assignment.Worker, Workers: append([]string{}, m.assignment.Workers...),
		Live: m.err == nil && !m.isHung(now), Ready: health.Err == nil && (health.Phase == Running || health.Phase == Standby), Troubles: []string{},
		Read: health.Read, Written: health.Written, BadRecords: cmp.Or(m.setup.BadRecords, "stop"), Stages: []Stage{}, Queues: m.queues(now),
		Blocked: map[string]Seconds{}, Retries: map[string]int64{}, Rebalances: m.rebalances, Errors: []Error{},
		Plan: m.setup.Plan, Version: m.setup.Version, Versions: maps.Clone(m.assignment.Versions), Ahead: m.ahead(now, health.Waits),
		waits: health.Waits, arrived: health.Read + m.Unreadable.Load(), lost: health.Failed + m.Dropped.Load(), late: health.Late,
	}
	for _, gauge := range m.setup.Gauges {
		stage := gauge.snapshot(now, health.Waits)
		stage.State = m.stateOf(gauge)
		s.Stages = append(s.Stages, stage)
	}
	for subject, retries := range m.retries {
		s.Retries[Redact(subject)] += retries
	}
	for _, kind := range m.kindsByAge() {
		last := m.errors[kind]
		s.Errors = append(s.Errors, Error{Time: last.at, Subject: kind.subject, Count: last.count, Text: last.err.Error()})
	}
	if m.setup.Store != "" {
		s.Checkpoints = m.sumUpCheckpoints(now)
		s.Blocked = map[string]Seconds{ForOutput: In(m.ForOutput.Total()), ForPause: In(m.ForPause.Total()), ForQueues: In(m.ForQueues.Total())}
	}
	return s
}
