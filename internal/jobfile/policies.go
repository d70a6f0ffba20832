package jobfile

import (
	"encoding/base64"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/internal/jobfile/record"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink"
)

const lateStage, lettersStage = "late records", "dead letters"

type lateRecords struct {
	Action string          `key:"action,alternative" oneof:"drop fail" doc:"It is counted and warned about, or it becomes a bad record"`
	Sink   *build.SinkKeys `key:"sink,alternative" doc:"It goes here, as it came to the step"`
}

func (l *lateRecords) drops() bool { return l != nil && l.Action == "drop" }

func (l *lateRecords) policy() build.LatePolicy {
	if l == nil {
		return build.LatePolicy{}
	}
	return build.LatePolicy{Fail: l.Action == "fail", Keep: l.Sink != nil}
}

func (l *lateRecords) build(b *build.Builder) {
	if !b.Late.Keep {
		return
	}
	if late, found := b.Late.Gathered(lateStage); found {
		pipelines.To(late.Records, lateStage, late.Sink(l.Sink, lateStage))
	} else if b.Err() == nil {
		b.Add(l, "no step of this job waits for event time, so no record is late; remove late_records")
	}
}

type badRecords struct {
	Action      string          `key:"action,alternative" oneof:"stop skip" doc:"The job stops and names it, or counts it, warns and goes on"`
	DeadLetters *build.SinkKeys `key:"dead_letters,alternative" doc:"It goes here as a dead letter, and the job goes on"`
}

func (r *badRecords) goesOn() bool { return r != nil && r.Action != "stop" }

func (r *badRecords) build(b *build.Builder) {
	if r != nil && r.DeadLetters != nil {
		scope := build.Scope{Builder: b}.Computed(letterFields)
		pipelines.DeadLetters(b.Pipeline, lettersStage, letters{scope.Sink(r.DeadLetters, lettersStage), b.Trial != nil})
	}
}

type letters struct {
	sink.Sink[record.Record]
	ofSample bool
}

var letterFields = []string{"stage", "error", "source", "queue", "queue_id", "offset", "body", "body_base64", "record"}

func (s letters) Encode(dst []byte, l pipelines.DeadLetter) ([]byte, error) {
	if s.ofSample {
		l.Body, _, _ = build.Unwrap(l.Body)
	}
	values := map[string]any{"stage": l.Stage, "error": l.Error}
	if l.Queue != "" {
		values["source"], values["queue"], values["queue_id"], values["offset"] = l.Source, l.Queue, l.QueueID, int(l.Offset)
	}
	if !utf8.Valid(l.Body) {
		values["body_base64"] = base64.StdEncoding.EncodeToString(l.Body)
	} else if l.Body != nil {
		values["body"] = string(l.Body)
	}
	if l.Record != "" {
		values["record"] = l.Record
	}
	fields := make([]record.Field, len(letterFields))
	for i, name := range letterFields {
		fields[i] = record.Field{Name: name, Value: values[name]}
	}
	return s.Sink.Encode(dst, record.New(fields, nil))
}
