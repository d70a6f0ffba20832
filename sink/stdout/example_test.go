package stdout_test

import (
	"context"
	"strings"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink/stdout"
	"github.com/sluice/sluice/source/file"
)

func Example() {
	p := pipelines.New(pipelines.Config{Name: "quote"})
	words := pipelines.From(p, "words", file.Lines(file.Config{Path: "-", Stdin: strings.NewReader("tea\ncake")}, codec.String()))
	pipelines.To(words, "out", stdout.New(codec.JSON[string]()))
	if err := p.Run(context.Background()); err != nil {
		panic(err)
	}
	// Output:
	// "tea"
	// "cake"
}
