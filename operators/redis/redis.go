// Package redis lets [operators.Lookup] read from Redis.
//
// While Redis is away or refuses the client, lookups wait and the job's health says so. Only a value of
// the wrong type or form makes a record a bad one. Set ContextTimeoutEnabled on the client, or it
// ignores the stage's timeout in favour of its own.
package redis

import (
	"context"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/operators"
)

// Get reads and decodes the string whose name is the prefix and then the key.
func Get[V any](client redis.Cmdable, prefix string, values codec.Codec[V]) operators.Fetch[string, V] {
	return func(ctx context.Context, key string) (value V, found bool, _ error) {
		data, err := client.Get(ctx, prefix+key).Bytes()
		if errors.Is(err, redis.Nil) {
			return value, false, nil
		}
		if err != nil {
			return value, false, explain(prefix+key, err)
		}
		if err := values.Decode(data, &value); err != nil {
			return value, false, fmt.Errorf("the Redis key %q: %w", prefix+key, err)
		}
		return value, true, nil
	}
}

// Hash reads all fields of the hash whose name is the prefix and then the key.
func Hash(client redis.Cmdable, prefix string) operators.Fetch[string, map[string]string] {
	return func(ctx context.Context, key string) (map[string]string, bool, error) {
		fields, err := client.HGetAll(ctx, prefix+key).Result()
		if err != nil {
			return nil, false, explain(prefix+key, err)
		}
		return fields, len(fields) > 0, nil
	}
}

func explain(key string, err error) error {
	if redis.HasErrorPrefix(err, "WRONGTYPE") {
		return fmt.Errorf("the Redis key %q: %w", key, err)
	}
	return fmt.Errorf("the Redis server is %w: %w", operators.ErrUnavailable, err)
}
