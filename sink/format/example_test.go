package format_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/pipelines"
	filesink "github.com/sluice/sluice/sink/file"
	"github.com/sluice/sluice/sink/format"
	"github.com/sluice/sluice/source/file"
)

// Text that a spreadsheet would run as a formula stays text.
func ExampleCSV() {
	folder, err := os.MkdirTemp("", "example")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(folder)
	rows := format.CSV(format.CSVConfig{},
		format.Field("comment", strings.TrimSpace),
		format.Field("length", func(comment string) int { return len(comment) }),
	)

	p := pipelines.New(pipelines.Config{Name: "comments"})
	comments := pipelines.From(p, "comments", file.Lines(file.Config{Path: "-", Stdin: strings.NewReader("hot, strong\n=1+1")}, codec.String()))
	pipelines.To(comments, "out", filesink.New(filesink.Config{Path: folder}, rows))
	if err := p.Run(context.Background()); err != nil {
		panic(err)
	}

	paths, err := filepath.Glob(filepath.Join(folder, "*.csv"))
	if err != nil {
		panic(err)
	}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			panic(err)
		}
		fmt.Printf("%s", text)
	}
	// Output:
	// comment,length
	// "hot, strong",11
	// '=1+1,4
}
