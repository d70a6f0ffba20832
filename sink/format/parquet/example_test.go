package parquet_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/sluice/sluice/pipelines"
	filesink "github.com/sluice/sluice/sink/file"
	"github.com/sluice/sluice/sink/format"
	"github.com/sluice/sluice/sink/format/parquet"
	"github.com/sluice/sluice/source/file"
)

func Example() {
	folder, err := os.MkdirTemp("", "example")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(folder)
	type order struct {
		Shop  string
		Cents int
	}
	input := file.CSV[order](file.Config{Path: "-", Stdin: strings.NewReader("shop,cents\ntea,300\ncake,450")})
	columns := parquet.New(
		format.Field("shop", func(o order) string { return o.Shop }),
		format.Field("cents", func(o order) int { return o.Cents }),
	)

	p := pipelines.New(pipelines.Config{Name: "lake"})
	pipelines.To(pipelines.From(p, "orders", input), "out", filesink.New(filesink.Config{Path: folder, Compression: format.Zstd}, columns))
	if err := p.Run(context.Background()); err != nil {
		panic(err)
	}

	paths, err := filepath.Glob(filepath.Join(folder, "part-*.parquet"))
	if err != nil {
		panic(err)
	}
	fmt.Println(len(paths), "file")
	// Output: 1 file
}
