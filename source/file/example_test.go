package file_test

import (
	"context"
	"strings"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink/stdout"
	"github.com/sluice/sluice/source/file"
)

func ExampleCSV() {
	type order struct {
		Shop   string  `json:"shop"`
		Cents  int     `json:"cents"`
		Coupon *string `json:"coupon"`
	}
	input := strings.NewReader("Shop;Cents;Coupon\ntea;300;\ncake;450;SPRING\n")

	p := pipelines.New(pipelines.Config{Name: "convert"})
	orders := pipelines.From(p, "orders", file.CSV[order](file.Config{Path: "-", Stdin: input, Delimiter: ';'}))
	pipelines.To(orders, "out", stdout.New(codec.JSON[order]()))
	if err := p.Run(context.Background()); err != nil {
		panic(err)
	}
	// Output:
	// {"shop":"tea","cents":300,"coupon":null}
	// {"shop":"cake","cents":450,"coupon":"SPRING"}
}
