package jobfile

import (
	"encoding/base64"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink"
)

const lateStage, lettersStage = "late records", "dead letters"

type lateRecords struct {
	Action string          `key:"action,alternative" oneof:"drop fail" doc:"It is counted and warned about, or it becomes a bad record"`
	Sink   *build.SinkKeys `key:"sink,alternative" doc:"It goes here, as it came to the step"`
}

func (l *lateRecords) drops() bool { return l != nil && l.Action == "drop" }

func (l *lateRecords) fails() bool { return l != nil && l.Action == "fail" }
func (l *lateRecords) keeps() bool { return l != nil && l.Sink != nil }

func (l *lateRecords) build(b *build.Builder) {
	if !l.keeps() {
		return
	}
	if late, found := b.Plan.Late(lateStage); found {
		build.Scope{Builder: b, Rows: late}.To(l.Sink, lateStage, lateStage)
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
		schema, _ := b.Plan.Closed(letterColumns)
		scope := build.Scope{Builder: b, Rows: b.Plan.Detached(schema)}
		pipelines.DeadLetters(b.Pipeline, lettersStage, letters{scope.Sink(r.DeadLetters, lettersStage), schema, b.Trial != nil})
	}
}

type letters struct {
	sink.Sink[rows.Row]
	schema   *rows.Schema
	ofSample bool
}

var letterColumns = []rows.Column{
	{Name: "stage"}, {Name: "error"}, {Name: "source"}, {Name: "queue"}, {Name: "queue_id"}, {Name: "offset"}, {Name: "body"}, {Name: "body_base64"}, {Name: "record"},
}

func (s letters) Encode(dst []byte, l pipelines.DeadLetter) ([]byte, error) {
	if s.ofSample {
		l.Body, _, _ = build.Unwrap(l.Body)
	}
	values := map[string]rows.Value{"stage": rows.OfText(l.Stage), "error": rows.OfText(l.Error)}
	if l.Queue != "" {
		values["source"], values["queue"], values["queue_id"], values["offset"] = rows.OfText(l.Source), rows.OfText(l.Queue), rows.OfText(l.QueueID), rows.OfInt(l.Offset)
	}
	if !utf8.Valid(l.Body) {
		values["body_base64"] = rows.OfText(base64.StdEncoding.EncodeToString(l.Body))
	} else if l.Body != nil {
		values["body"] = rows.OfText(string(l.Body))
	}
	if l.Record != "" {
		values["record"] = rows.OfText(l.Record)
	}
	r := s.schema.NewRow()
	for i, column := range letterColumns {
		r.Values[i] = values[column.Name]
	}
	return s.Sink.Encode(dst, r)
}
