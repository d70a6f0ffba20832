package redis_test

import (
	"github.com/sluice/sluice/pipelines/job/cli"
	"github.com/sluice/sluice/pipelines/job/connectors/redis"
)

// The main function of a binary whose jobs may write to Redis.
func Example() {
	cli.Main(redis.Sink())
}
