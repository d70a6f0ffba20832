package flow

import (
	"fmt"
	"time"

	"github.com/sluice/sluice/internal/observe"
	"github.com/sluice/sluice/source"
)

// An Origin names a split and its source stage.
type Origin func(split int) (stage string, _ source.Split)

// Explain returns a bad record as users see it.
func (g *Graph) Explain(bad *BadRecord, origin Origin) *source.RecordError {
	explained := &source.RecordError{Stage: bad.Stage, Offset: bad.Meta.Offset, Err: bad.Err}
	if bad.Meta.Split != Computed {
		stage, split := origin(bad.Meta.Split)
		explained.Split = split.Label
		explained.File, explained.Line = g.Locate(stage, split, bad.Meta.Offset)
	}
	return explained
}

func (in *Instance) noteLate(stage string, count int, example Meta) {
	if gauge := in.graph.Gauge(stage); gauge != nil {
		gauge.Late.Add(int64(count))
	}
	in.warnOf("records came too late for their results; a longer max_delay or idle_after would count such records",
		example, "stage", stage, "late", in.Monitor.Late.Add(int64(count)), "event_time", TimeOf(example.Time))
}

// noteFuture explains why a window is slow to close, if it would be noticed.
func (in *Instance) noteFuture(example Meta, ahead time.Duration) {
	in.Monitor.NoteFuture(ahead)
	if ahead >= time.Minute && len(in.graph.Keyed) > 0 {
		in.warnOf("a record is dated after it was stored, and waits for its own window; check the sender's clock and the time's zone", example, "ahead", ahead.Round(time.Second))
	}
}

// NoteDefinition counts a statement of DDL in a change feed.
func (in *Instance) NoteDefinition(stage, statement string, example Meta) {
	in.warnOf("the feed has DDL, which changes no row of the table", example, "stage", stage, "ddl", in.Monitor.DDL.Add(1), "statement", fmt.Sprintf("%.200s", statement))
}

// NoteOtherTable is for a table of a change feed that comes before any row of the one that is wanted.
func (in *Instance) NoteOtherTable(stage, wanted, found string) {
	in.Monitor.Log().Info("the feed has another table, and no row of this one since this start", "stage", stage, "table", wanted, "other", fmt.Sprintf("%.200s", found))
}

func (in *Instance) noteBad(bad *BadRecord) {
	if gauge := in.graph.Gauge(bad.Stage); gauge != nil {
		in.Monitor.NoteFailed(gauge, in.graph.Explain(bad, in.Origin))
	}
	if in.graph.source(bad.Stage) != nil {
		in.Monitor.Unreadable.Add(1)
	}
	message := "bad records are going to the dead-letter sink"
	if in.graph.Policy.Skip {
		message = "bad records are being skipped"
	}
	in.warnOf(message, bad.Meta, "stage", bad.Stage, "failed", in.Monitor.Failed.Add(1), "error", bad.Err)
}

// warnOf logs a record as an example of its kind, now and then.
func (in *Instance) warnOf(message string, example Meta, attributes ...any) {
	in.Monitor.Warn(message, func() []any {
		if example.Split == Computed {
			return attributes
		}
		stage, split := in.Origin(example.Split)
		if file, line := in.graph.Locate(stage, split, example.Offset); file != "" {
			return append(attributes, "file", file, "line", line)
		}
		return append(attributes, "queue", split.Label, "offset", example.Offset)
	})
}

// Waits says what holds back the stages that wait for event time. It may be called at any time once they have resumed.
func (in *Instance) Waits(now time.Time) (waits []observe.Wait) {
	for _, stage := range in.keyed {
		name := stage.State().Name
		if watermark, input := stage.Wait(now); watermark != MaxWatermark && in.graph.AwaitsTime(name) {
			waits = append(waits, observe.Wait{Stage: name, Gauge: in.graph.Gauge(name), Watermark: TimeOf(watermark), For: input, Due: in.due(name), Runs: in.graph.timeRuns(name)})
		}
	}
	return waits
}

func (in *Instance) due(stage string) time.Time {
	first := MaxWatermark
	for _, due := range in.dues[stage] {
		first = min(first, due.Load())
	}
	if first >= endOfTime.UnixMilli() {
		return time.Time{}
	}
	return TimeOf(first)
}
