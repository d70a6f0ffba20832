package sketch_test

import (
	"context"
	"strings"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/operators/sketch"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink/stdout"
	"github.com/sluice/sluice/source/file"
)

func Example() {
	p := pipelines.New(pipelines.Config{Name: "visitors"})
	visits := pipelines.From(p, "visits", file.Lines(file.Config{Path: "-", Stdin: strings.NewReader("ana\nbo\nAna\nchen")}, codec.String()))
	all := operators.KeyBy(visits, func(string) bool { return true })
	visitors := operators.Aggregate(all, "visitors", operators.Counted(4), sketch.CountDistinct(strings.ToLower))
	counts := operators.Map(visitors, "counts", func(w operators.Windowed[bool, int64]) (int64, error) { return w.Value, nil })
	pipelines.To(counts, "out", stdout.New(codec.JSON[int64]()))
	if err := p.Run(context.Background()); err != nil {
		panic(err)
	}
	// Output: 3
}
