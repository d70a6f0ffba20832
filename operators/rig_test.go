package operators_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/pipelines/pipelinetest"
)

type event struct {
	Key string
	At  int64 // milliseconds
	N   int
}

func keyOf(e event) string { return e.Key }
func nOf(e event) int      { return e.N }

var (
	sum       = operators.Sum(nOf)
	dropping  = pipelines.Config{DropLateRecords: true}
	eventTime = pipelines.EventTime(func(e event) (time.Time, error) { return time.UnixMilli(e.At), nil }, time.Second)
)

type (
	events  = pipelines.Stream[event]
	keyed   = operators.Keyed[string, event]
	windows = pipelines.Stream[operators.Windowed[string, int]]
)

// A rig is a pipeline from one topic with two queues to one sink.
type rig[U any] struct {
	*pipelinetest.Kit
	*pipelinetest.Topic[event]
	t    *testing.T
	out  *pipelinetest.Sink[U]
	read int
}

func start[U any](t *testing.T, config pipelines.Config, wire func(events) pipelines.Stream[U]) *rig[U] {
	kit := pipelinetest.New(t)
	r := &rig[U]{Kit: kit, Topic: pipelinetest.NewTopic[event](kit, 2), t: t, out: pipelinetest.NewSink[U](kit)}
	config.Name = "test"
	p := pipelines.New(config)
	pipelines.To(wire(pipelines.From(p, "in", r.Topic, eventTime)), "out", r.out)
	kit.Start(p)
	return r
}

func startKeyed[U any](t *testing.T, wire func(keyed) pipelines.Stream[U]) *rig[U] {
	return start(t, dropping, func(in events) pipelines.Stream[U] { return wire(operators.KeyBy(in, keyOf)) })
}

// startSums shows each result as its key, bounds and sum, with a question mark if it is early.
func startSums(t *testing.T, w operators.Windows) *rig[string] {
	return startKeyed(t, func(in keyed) pipelines.Stream[string] { return show(operators.Aggregate(in, "sum", w, sum)) })
}

func show(in windows) pipelines.Stream[string] {
	return operators.Map(in, "show", func(w operators.Windowed[string, int]) (string, error) {
		return fmt.Sprintf("%s %d-%d %d%s", w.Key, w.Start.UnixMilli(), w.End.UnixMilli(), w.Value, map[bool]string{false: "?"}[w.Final]), nil
	})
}

// want checks the output since the last check, as it prints.
func (r *rig[U]) want(want ...string) {
	r.t.Helper()
	var got []string
	for _, record := range r.out.Records()[r.read:] {
		got = append(got, fmt.Sprint(record))
	}
	r.read += len(got)
	if !slices.Equal(got, want) {
		r.t.Fatalf("got %q, want %q", got, want)
	}
}

func (r *rig[U]) reach(at int64) { r.AdvanceEventTime(time.UnixMilli(at)) }

func (r *rig[U]) restart() {
	r.Checkpoint()
	r.Crash()
}
