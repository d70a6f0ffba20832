package operators_test

import (
	"context"
	"strings"
	"time"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink/stdout"
	"github.com/sluice/sluice/source/file"
)

// A count of each word so far.
func Example() {
	p := pipelines.New(pipelines.Config{Name: "words"})
	text := pipelines.From(p, "text", file.Lines(file.Config{Path: "-", Stdin: strings.NewReader("green tea\nTea")}, codec.String()))
	words := operators.FlatMap(text, "split", func(line string, emit func(string)) error {
		for word := range strings.FieldsSeq(line) {
			emit(word)
		}
		return nil
	})
	counts := operators.Running(operators.KeyBy(words, strings.ToLower), "count", operators.Count[string]())
	pipelines.To(counts, "out", stdout.New(codec.JSON[operators.Update[string, int64]]()))
	if err := p.Run(context.Background()); err != nil {
		panic(err)
	}
	// Unordered output:
	// {"key":"green","value":1}
	// {"key":"tea","value":1}
	// {"key":"tea","value":2}
}

// An alert for each sensor that has been silent for a minute.
func ExampleProcess() {
	type reading struct {
		Sensor string
		At     time.Time
	}
	input := file.CSV[reading](file.Config{Path: "-", Stdin: strings.NewReader(`sensor,at
boiler,2026-01-01T12:00:00Z
boiler,2026-01-01T12:00:30Z
boiler,2026-01-01T12:05:00Z`)})
	at := func(r reading) (time.Time, error) { return r.At, nil }

	deadline := operators.NewValue[time.Time]("deadline")
	watch := operators.Handler[string, reading, string]{
		State: []operators.State{deadline},
		OnRecord: func(c *operators.Context[string, string], r reading) error {
			if earlier, found := deadline.Get(c); found {
				c.DeleteTimer(earlier)
			}
			deadline.Set(c, r.At.Add(time.Minute))
			c.SetTimer(r.At.Add(time.Minute))
			return nil
		},
		OnTimer: func(c *operators.Context[string, string]) error {
			deadline.Clear(c)
			c.Emit(c.Key() + " is silent at " + c.Time().UTC().Format(time.TimeOnly))
			return nil
		},
	}

	p := pipelines.New(pipelines.Config{Name: "silence"})
	readings := pipelines.From(p, "readings", input, pipelines.EventTime(at, time.Second))
	bySensor := operators.KeyBy(readings, func(r reading) string { return r.Sensor }).InTimeOrder()
	pipelines.To(operators.Process(bySensor, "watch", watch), "out", stdout.New(codec.String()))
	if err := p.Run(context.Background()); err != nil {
		panic(err)
	}
	// Output:
	// boiler is silent at 12:01:30
	// boiler is silent at 12:06:00
}
