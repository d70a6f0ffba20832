package file_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink/file"
	"github.com/sluice/sluice/sink/format"
	filesource "github.com/sluice/sluice/source/file"
)

// A folder for each shop.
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
	input := filesource.CSV[order](filesource.Config{Path: "-", Stdin: strings.NewReader("shop,cents\ntea,300\ncake,450")})
	byShop := format.ByField("shop", func(o order) (string, error) { return o.Shop, nil })

	p := pipelines.New(pipelines.Config{Name: "archive"})
	pipelines.To(pipelines.From(p, "orders", input), "out", file.New(file.Config{Path: folder}, format.JSONLines[order](), byShop))
	if err := p.Run(context.Background()); err != nil {
		panic(err)
	}

	paths, err := filepath.Glob(filepath.Join(folder, "*", "part-*"))
	if err != nil {
		panic(err)
	}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			panic(err)
		}
		fmt.Printf("%s %s", filepath.Base(filepath.Dir(path)), text)
	}
	// Output:
	// shop=cake {"Shop":"cake","Cents":450}
	// shop=tea {"Shop":"tea","Cents":300}
}
