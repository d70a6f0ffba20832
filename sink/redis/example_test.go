package redis_test

import (
	"context"
	"fmt"
	"strings"

	"github.com/alicebob/miniredis/v2"

	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink/redis"
	"github.com/sluice/sluice/source/file"
)

// Increments are exactly once too.
func Example() {
	server, err := miniredis.Run() // stands in for Redis
	if err != nil {
		panic(err)
	}
	defer server.Close()
	type order struct {
		Shop  string
		Cents int
	}
	input := file.CSV[order](file.Config{Path: "-", Stdin: strings.NewReader("shop,cents\ntea,300\ncake,450\ntea,200")})
	revenue := redis.New(redis.Config{URL: "redis://" + server.Addr()}, func(o order, to *redis.Writes) error {
		to.IncrementField("revenue", o.Shop, int64(o.Cents))
		return nil
	})

	p := pipelines.New(pipelines.Config{Name: "revenue"})
	pipelines.To(pipelines.From(p, "orders", input), "out", revenue)
	if err := p.Run(context.Background()); err != nil {
		panic(err)
	}
	fmt.Println(server.HGet("revenue", "tea"))
	// Output: 500
}
