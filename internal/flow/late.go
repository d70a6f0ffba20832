package flow

import (
	"errors"
	"fmt"
	"time"
)

// Lateness says by how much an input missed a result that needed it.
type Lateness struct {
	// Deadline is the highest watermark at which it would have counted, and Watermark the one that it met.
	Deadline, Watermark int64
	// Records is how many records the input stands for.
	Records int
}

// A LateError is the error of a late record in a job that has no policy for those.
type LateError struct{ text string }

func (e *LateError) Error() string { return e.text }

// LatePrefix begins the text of a [LateError], and so marks the dead letter of a late record.
const LatePrefix = "late record: "

func (g *Graph) lateWayOut() string {
	count := "change that setting and run the job again"
	keep := "give late_records a sink (in Go, Config.DropLateRecords or WithLate)"
	switch {
	case g.Sources[0].Info.Transient:
	case g.ViaTopics:
		// The shuffle topic already holds the record, with the watermark that it met and in the form that this job sends.
		count = "change that setting and rewind the job with sluice reset"
		keep = "give bad_records dead_letters (in Go, Config.DropLateRecords or DeadLetters)"
	default:
		count += "; if its result is out already, also rewind the job with sluice reset"
	}
	return fmt.Sprintf(". To count it, %s. To go on without it, add late_records: {action: drop}, or %s", count, keep)
}

func (in *Instance) lateError(meta Meta, late Lateness) error {
	text := in.lateReason(meta, late)
	if !in.graph.SurvivesBadRecords() {
		text += in.graph.lateWayOut()
	}
	return &LateError{LatePrefix + text}
}

// explainLate gives the monitor an example of records that are dropped or passed on as late.
func (in *Instance) explainLate(stage string, count int, meta Meta, late Lateness) {
	if gauge := in.graph.Gauge(stage); gauge != nil {
		late.Records = 1
		example := &BadRecord{Stage: gauge.Name, Meta: meta, Err: errors.New(in.lateReason(meta, late))}
		in.Monitor.NoteRecords("late records at "+gauge.Name, int64(count), in.graph.Explain(example, in.Origin))
	}
}

// lateReason says how late a record was, and which setting would have kept it.
func (in *Instance) lateReason(meta Meta, late Lateness) string {
	by := time.Duration(late.Watermark-late.Deadline) * time.Millisecond
	text := fmt.Sprintf("it came %v too late", by)
	if late.Records > 1 {
		text = fmt.Sprintf("it and %d more records of its key came %v too late", late.Records-1, by)
	}
	return text + fmt.Sprintf(": its time is %s, and the watermark had reached %s; %s", formatTime(meta.Time), formatTime(late.Watermark), in.wouldHaveKept(meta, late, by))
}

func (in *Instance) wouldHaveKept(meta Meta, late Lateness, by time.Duration) string {
	var from *Source
	if meta.Split != Computed {
		stage, _ := in.Origin(meta.Split)
		from = in.graph.source(stage)
	}
	if by > time.Second {
		by = (by + time.Second - 1).Truncate(time.Second) // since nobody sets such a delay to the millisecond
	}
	switch {
	case from == nil:
		return fmt.Sprintf("an earlier stage made it of a record that was out of order or came after its queue had gone idle, "+
			"so a max_delay that is %v longer, or an idle_after that outlasts its sender's pause, would have kept it", by)
	case from.maxDelay == AnyDelay:
		return "the stage had come that far in an earlier run, and the present settings would have kept it"
	case !from.OwnTime:
		return fmt.Sprintf("that is its store time, and an event_time with a max_delay of %v would have kept it", from.maxDelay+by)
	case meta.Watermark > late.Deadline:
		return fmt.Sprintf("a max_delay of %v would have kept it", from.maxDelay+by)
	}
	return fmt.Sprintf("time moved on while its queue was idle or new, or the delay was shorter, so an idle_after that outlasts its sender's pause (it is %v) or a max_delay of %v would have kept it",
		from.idleAfter, from.maxDelay+by)
}

func formatTime(at int64) string { return TimeOf(at).Format(time.RFC3339Nano) }

// DeadLettersLateRecords says whether a late record that no stream takes becomes a dead letter.
func (g *Graph) DeadLettersLateRecords() bool { return g.deadLetters != nil && !g.Policy.DropLate }
