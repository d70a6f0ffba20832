// Package mysink stands for the sink that the manual's reader writes. It adds JSON to a stream in Redis.
package mysink

import (
	"encoding/json"

	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/redis"
)

// Name is that of the stream and of its one field.
const Name = "records"

// New takes the server's URL.
func New[T any](url string) sink.Sink[T] {
	return redis.New(redis.Config{URL: url}, func(value T, to *redis.Writes) error {
		text, err := json.Marshal(value)
		to.AddToStream(Name, 0, redis.Field{Name: Name, Value: string(text)})
		return err
	})
}
