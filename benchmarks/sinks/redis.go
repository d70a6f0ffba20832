package main

import (
	"context"
	"strconv"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/cli/orders"
	"github.com/sluice/sluice/internal/testing/lab/daemon"
	"github.com/sluice/sluice/internal/testing/lab/redislab"
	"github.com/sluice/sluice/sink/redis"
)

// redisBatch is the size of the sink's chunks.
const redisBatch = 1000

// A redisLoad is one way to write an order, in a pipeline and in the sink.
type redisLoad struct {
	plain func(ctx context.Context, order orders.Order, pipe goredis.Pipeliner) error
	ours  func(order orders.Order, to *redis.Writes) error
	count func(ctx context.Context, client *goredis.Client) (int, error)
}

var redisValues = codec.JSON[orders.Order]()

// setOrders stores each order as JSON under its id.
var setOrders = redisLoad{
	plain: func(ctx context.Context, order orders.Order, pipe goredis.Pipeliner) error {
		value, err := redisValues.Encode(make([]byte, 0, 256), order)
		pipe.Set(ctx, order.ID, value, 0)
		return err
	},
	ours: func(order orders.Order, to *redis.Writes) error {
		value, err := redisValues.Encode(make([]byte, 0, 256), order)
		to.Set(order.ID, value)
		return err
	},
	count: func(ctx context.Context, client *goredis.Client) (int, error) {
		keys, err := client.DBSize(ctx).Result()
		if err != nil {
			return 0, err
		}
		markers, err := client.Keys(ctx, "sluice:*").Result()
		return int(keys) - len(markers), err
	},
}

// countOrders counts the orders of each shop in a hash, which needs the sink's checks of types and sums.
var countOrders = redisLoad{
	plain: func(ctx context.Context, order orders.Order, pipe goredis.Pipeliner) error {
		return pipe.HIncrBy(ctx, "shops", order.Shop, 1).Err()
	},
	ours: func(order orders.Order, to *redis.Writes) error {
		to.IncrementField("shops", order.Shop, 1)
		return nil
	},
	count: func(ctx context.Context, client *goredis.Client) (total int, _ error) {
		counts, err := client.HVals(ctx, "shops").Result()
		for _, count := range counts {
			n, _ := strconv.Atoi(count) // a wrong one shows in the total
			total += n
		}
		return total, err
	},
}

// A redisTarget syncs every write to its append-only file.
type redisTarget struct {
	load   redisLoad
	server *daemon.Daemon
	url    string
	client *goredis.Client
}

func startRedis(load redisLoad) func(context.Context, string) (target, error) {
	return func(ctx context.Context, folder string) (target, error) {
		server, url, err := redislab.Serve(ctx, folder)
		if err != nil {
			return nil, err
		}
		options, err := goredis.ParseURL(url + "?read_timeout=1m")
		if err != nil {
			server.Kill()
			return nil, err
		}
		return redisTarget{load, server, url, goredis.NewClient(options)}, nil
	}
}

// prepare keeps a rewrite of the log from falling into one side's run.
func (r redisTarget) prepare(ctx context.Context, _ string) error {
	return r.client.ConfigSet(ctx, "auto-aof-rewrite-percentage", "0").Err()
}

func (r redisTarget) plain(ctx context.Context, _ string, count int) (time.Duration, error) {
	return runLoop(ctx, count, redisBatch, func(ctx context.Context, _ int, batch []orders.Order, _ bool) error {
		pipe := r.client.Pipeline()
		for _, order := range batch {
			if err := r.load.plain(ctx, order, pipe); err != nil {
				return err
			}
		}
		_, err := pipe.Exec(ctx)
		return err
	})
}

func (r redisTarget) ours(ctx context.Context, _ string, count int) (time.Duration, error) {
	return runJob(ctx, count, redis.New(redis.Config{URL: r.url}, r.load.ours))
}

func (r redisTarget) collect(ctx context.Context, _ string) (int, error) {
	count, err := r.load.count(ctx, r.client)
	if err != nil {
		return 0, err
	}
	return count, r.client.FlushAll(ctx).Err()
}

func (r redisTarget) close() {
	_ = r.client.Close()
	r.server.Kill()
}
