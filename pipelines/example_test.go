package pipelines_test

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink/stdout"
	"github.com/sluice/sluice/source/file"
)

// Each shop's revenue for every minute.
func Example() {
	type order struct {
		Shop   string
		Cents  int
		Placed time.Time
	}
	input := file.CSV[order](file.Config{Path: "-", Stdin: strings.NewReader(`shop,cents,placed
tea,300,2026-01-01T12:00:10Z
tea,450,2026-01-01T12:00:50Z
tea,200,2026-01-01T12:01:05Z`)})
	placed := func(o order) (time.Time, error) { return o.Placed, nil }

	p := pipelines.New(pipelines.Config{Name: "totals"})
	orders := pipelines.From(p, "orders", input, pipelines.EventTime(placed, time.Second))
	byShop := operators.KeyBy(orders, func(o order) string { return o.Shop })
	totals := operators.Aggregate(byShop, "revenue", operators.Tumbling(time.Minute), operators.Sum(func(o order) int { return o.Cents }))
	pipelines.To(totals, "out", stdout.New(codec.JSON[operators.Windowed[string, int]]()))
	if err := p.Run(context.Background()); err != nil {
		panic(err)
	}
	// Output:
	// {"key":"tea","window_start":"2026-01-01T12:00:00Z","window_end":"2026-01-01T12:01:00Z","value":750,"final":true}
	// {"key":"tea","window_start":"2026-01-01T12:01:00Z","window_end":"2026-01-01T12:02:00Z","value":200,"final":true}
}

func ExampleDeadLetters() {
	var letters bytes.Buffer
	p := pipelines.New(pipelines.Config{Name: "numbers"})
	words := pipelines.From(p, "words", file.Lines(file.Config{Path: "-", Stdin: strings.NewReader("1\ntwo\n3")}, codec.String()))
	pipelines.To(operators.Map(words, "parse", strconv.Atoi), "out", stdout.New(codec.JSON[int]()))
	pipelines.DeadLetters(p, "letters", stdout.NewWriter(&letters, codec.JSON[pipelines.DeadLetter]()))
	if err := p.Run(context.Background()); err != nil {
		panic(err)
	}

	var letter pipelines.DeadLetter
	if err := codec.JSON[pipelines.DeadLetter]().Decode(letters.Bytes(), &letter); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("stage %s failed on line %d: %s\n", letter.Stage, letter.Offset, letter.Body)
	// Output:
	// 1
	// 3
	// stage parse failed on line 2: two
}
