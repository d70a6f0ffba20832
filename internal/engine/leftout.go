package engine

import (
	"time"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/source"
)

func (j *job) noteLate(stage string, count int, example flow.Meta) {
	if gauge := j.graph.Gauge(stage); gauge != nil {
		gauge.Late.Add(int64(count))
	}
	j.warnOf("records came too late for their results; a longer max_delay or idle_after would count such records",
		example, "stage", stage, "late", j.monitor.late.Add(int64(count)), "event_time", time.UnixMilli(example.Time).UTC())
}

func (j *job) noteUnmatched(count int) { j.monitor.unmatched.Add(int64(count)) }

// noteFuture explains why a window is slow to close, if it would be noticed.
func (j *job) noteFuture(example flow.Meta, ahead time.Duration) {
	if ahead >= time.Minute && len(j.graph.Keyed) > 0 {
		j.warnOf("a record is dated after it was stored, and waits for its own window; check the sender's clock and the time's zone", example, "ahead", ahead.Round(time.Second))
	}
}

func (j *job) noteBad(fault *flow.BadRecord) {
	if gauge := j.graph.Gauge(fault.Stage); gauge != nil {
		j.monitor.noteFailed(gauge, j.explain(fault))
	}
	message := "bad records are going to the dead-letter sink"
	if j.graph.Policy.Skip {
		message = "bad records are being skipped"
	}
	j.warnOf(message, fault.Meta, "stage", fault.Stage, "failed", j.monitor.failed.Add(1), "error", fault.Err)
}

// warnOf logs a record as an example of its kind, now and then.
func (j *job) warnOf(message string, example flow.Meta, attributes ...any) {
	m := j.monitor
	m.mu.Lock()
	due := time.Since(m.warned[message]) >= repeatWarning
	if due {
		m.warned[message] = time.Now()
	}
	m.mu.Unlock()
	if !due {
		return
	}
	if example.Split != flow.Computed {
		stage, queue := j.origin(example.Split)
		if file, line := j.graph.Locate(stage, queue, example.Offset); file != "" {
			attributes = append(attributes, "file", file, "line", line)
		} else {
			attributes = append(attributes, "queue", queue.Label, "offset", example.Offset)
		}
	}
	j.Log.Warn(message, attributes...)
}

// origin cannot name a queue that another worker found a moment ago.
func (j *job) origin(split int) (stage string, _ source.Split) {
	if splits := j.catalog.current().Splits; split < len(splits) {
		return splits[split].Stage, splits[split].split()
	}
	return "", source.Split{Label: "a new queue"}
}
