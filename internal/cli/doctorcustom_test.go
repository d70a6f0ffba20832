package cli

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/pipelines/job"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/stdout"
	"github.com/sluice/sluice/source"
	"github.com/sluice/sluice/source/file"
)

type numberedRow struct{ ID int }

type foreignSource struct{ source.Source[numberedRow] }

type foreignSink struct {
	sink.Sink[numberedRow]
	fault error
}

func (s *foreignSink) Check(context.Context, sink.Job) error { return s.fault }

func TestDoctorTouchesAForeignSinkOnlyOnceTheJobHas(t *testing.T) {
	isolate(t, "")
	var output testkit.Log
	target := &foreignSink{Sink: stdout.NewWriter(&output, codec.JSON[numberedRow]())}
	components := []job.Component{
		job.Sink("foreign", "", func(struct{}) (sink.Sink[numberedRow], error) { return target, nil }),
		job.Source("foreign", "", func(struct{}) (source.Source[numberedRow], error) {
			return foreignSource{file.Lines(file.Config{Path: "in.jsonl"}, codec.JSON[numberedRow]())}, nil
		}),
	}
	writeFile(t, "in.jsonl", `{"ID":1}`)
	path := writeFile(t, "job.yaml", "name: foreign\nsource: {foreign: {}}\nsink: {foreign: {}}\n")
	sluice := func(command string, fault error, code int, part string) {
		t.Helper()
		var text testkit.Log
		target.fault = fault
		if got := execute(t.Context(), []string{command, path}, nil, &text, &text, components...); got != code || !strings.Contains(text.String(), part) {
			t.Fatalf("got exit code %d, want %d and %q:\n%s", got, code, part, &text)
		}
	}
	sluice("doctor", errors.New("it is away"), 0, "skipped  sink")
	sluice("run", nil, 0, "finished")
	sluice("doctor", nil, 0, "skipped  source")
	sluice("doctor", errors.New("it is away"), exitFailure, "it is away")
	sluice("doctor", errors.New("amqp://app:hunter2@mq is away"), exitFailure, "amqp://***@mq is away")
}
