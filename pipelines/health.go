package pipelines

import (
	"slices"
	"time"

	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/observe"
)

// Health is how one worker is doing.
type Health struct {
	Phase Phase
	// Err is nil when all is well. Otherwise it holds each outage that is being retried and each task
	// that is stuck, or the error that stopped the job.
	Err error
	// Read counts the records that this run has read, and Late those that came too late for a window or timer.
	Read, Late int64
	// Failed counts the bad records that were skipped or made dead letters. For a push or simple source it
	// counts failed attempts at messages, which Read does not.
	Failed int64
	// Unmatched counts the left records for which a join found nothing, whether or not it passed them on.
	Unmatched int64
	// DDL counts the statements in change feeds that were passed over, which is all but TRUNCATE.
	DDL int64
	// Written counts the records that sinks have committed in this run, apart from dead letters.
	Written int64
	// Bounded says that the input has a known end, so the queues' lag is all that is left to read.
	Bounded bool
	// Checkpointed is when the running task that is furthest behind last had all its work saved.
	Checkpointed time.Time
	// Paused is the longest that the latest checkpoint on this worker held its task's records up.
	Paused time.Duration
	// Brokers names those whose queues the job reads, on any of its workers.
	Brokers []string
	// Queues are those that this worker is reading.
	Queues []QueueHealth
	// Stages are those on this worker that wait for event time.
	Stages []StageHealth
}

// StageHealth says why a stage's windows are still open.
type StageHealth struct {
	Name string
	// Watermark is how far the stage has come in event time. It is zero until every queue has been heard from.
	Watermark time.Time
	// WaitingFor is the label of the queue that is furthest behind, or names an earlier keyed stage. It
	// is empty if every queue is idle, when only a newer record would move time on.
	WaitingFor string
}

// QueueHealth is how far a worker has read one queue.
type QueueHealth struct {
	// Source is the name of the stage, and Queue is for people to read.
	Source, Queue string
	// Offset is that of the next message, and Lag counts the offsets from there to the queue's end.
	Offset, Lag int64
}

// A Phase is where a worker is in its life.
type Phase string

// The phases of a worker.
const (
	Starting = Phase(observe.Starting)
	Running  = Phase(observe.Running)
	Standby  = Phase(observe.Standby) // other workers hold every task
	Stopping = Phase(observe.Stopping)
	Stopped  = Phase(observe.Stopped)  // before Run, and after a stop or an error
	Finished = Phase(observe.Finished) // the job has reached the end of its input
)

// Health may be called from any goroutine at any time. It does no I/O.
func (p *Pipeline) Health() Health {
	h := engine.CoreOf(p).Monitor.Health()
	health := Health{Phase: Phase(h.Phase), Err: h.Err, Read: h.Read, Late: h.Late, Failed: h.Failed, Unmatched: h.Unmatched, DDL: h.DDL, Written: h.Written, Checkpointed: h.Checkpointed, Paused: h.Paused}
	health.Brokers = h.Brokers
	health.Bounded = !slices.ContainsFunc(p.graph.Sources, func(s *flow.Source) bool { return !s.Info.Bounded || s.Info.Transient })
	for _, queue := range h.Queues {
		health.Queues = append(health.Queues, QueueHealth(queue))
	}
	for _, wait := range h.Waits {
		health.Stages = append(health.Stages, StageHealth{Name: wait.Stage, Watermark: wait.Watermark, WaitingFor: wait.For})
	}
	return health
}
