package redis_test

import (
	"context"
	"strings"

	"github.com/alicebob/miniredis/v2"
	goredis "github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/operators/redis"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink/stdout"
	"github.com/sluice/sluice/source/file"
)

func Example() {
	server, err := miniredis.Run() // stands in for Redis
	if err != nil {
		panic(err)
	}
	defer server.Close()
	server.HSet("shop:7", "city", "Hangzhou")
	client := goredis.NewClient(&goredis.Options{Addr: server.Addr(), ContextTimeoutEnabled: true})
	defer client.Close()

	p := pipelines.New(pipelines.Config{Name: "cities"})
	ids := pipelines.From(p, "ids", file.Lines(file.Config{Path: "-", Stdin: strings.NewReader("7\n8")}, codec.String()))
	shops := operators.Lookup(ids, "shop", operators.LookupConfig{}, strings.TrimSpace, redis.Hash(client, "shop:"))
	pipelines.To(shops, "out", stdout.New(codec.JSON[operators.Joined[string, map[string]string]]()))
	if err := p.Run(context.Background()); err != nil {
		panic(err)
	}
	// Output:
	// {"left":"7","right":{"city":"Hangzhou"},"matched":true}
	// {"left":"8","right":null,"matched":false}
}
