//go:build integration

package redis_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	goredis "github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/testing/lab/redislab"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/sink/redis"
)

var modelKeys = []string{"a", "b", "c"}

func among[T any](random *rand.Rand, options ...T) T { return options[random.IntN(len(options))] }

// randomWrite gives one write in the sink's form and in Redis's own.
func randomWrite(random *rand.Rand, key string) (script, []any) {
	field := among(random, "f", "1")
	n := among[int64](random, 0, 1, -1, 999_999_999, -1e9, 1e14-1, 1<<53+1, 1<<62, -1<<62, math.MaxInt64, math.MinInt64)
	f := among(random, 0.5, -0.5, 2)
	text := among(random, "", "x", "0", "-0", "07", "+7", " 7", "7 ", "7\x00", "-", ".", "1.5", "1e3", "1e", "nan", "inf", "999999999999999", "-1000000000000000",
		"9223372036854775806", "9223372036854775807", "9223372036854775808", "-9223372036854775807", "-9223372036854775808", "-9223372036854775809")
	switch random.IntN(16) {
	case 0:
		return func(w *redis.Writes) { w.Set(key, []byte(text)) }, []any{"SET", key, text}
	case 1, 2:
		return func(w *redis.Writes) { w.Delete(key) }, []any{"DEL", key}
	case 3:
		return func(w *redis.Writes) { w.SetFields(key, redis.Field{Name: field, Value: text}) }, []any{"HSET", key, field, text}
	case 4:
		return func(w *redis.Writes) { w.DeleteField(key, field) }, []any{"HDEL", key, field}
	case 5:
		return func(w *redis.Writes) { w.IncrementScore(key, "m", f) }, []any{"ZINCRBY", key, f, "m"}
	case 6:
		return func(w *redis.Writes) { w.DeleteMember(key, "m") }, []any{"ZREM", key, "m"}
	case 7:
		return func(w *redis.Writes) { w.IncrementFloat(key, f) }, []any{"INCRBYFLOAT", key, f}
	case 8:
		return func(w *redis.Writes) { w.IncrementFieldFloat(key, field, f) }, []any{"HINCRBYFLOAT", key, field, f}
	case 9, 10, 11:
		return func(w *redis.Writes) { w.IncrementField(key, field, n) }, []any{"HINCRBY", key, field, n}
	}
	return func(w *redis.Writes) { w.Increment(key, n) }, []any{"INCRBY", key, n}
}

// tryRecord has Redis itself say whether a record fails, and undoes it if so.
func tryRecord(t *testing.T, oracle *goredis.Client, commands [][]any) (failed bool) {
	ctx, pipe := t.Context(), oracle.Pipeline()
	for _, command := range commands {
		pipe.Do(ctx, "DEL", fmt.Sprint("old-", command[1]))
		pipe.Do(ctx, "COPY", command[1], fmt.Sprint("old-", command[1]))
	}
	for _, command := range commands {
		pipe.Do(ctx, command...)
	}
	if _, err := pipe.Exec(ctx); err == nil {
		return false
	}
	for _, command := range commands {
		pipe.Do(ctx, "DEL", command[1])
		pipe.Do(ctx, "COPY", fmt.Sprint("old-", command[1]), command[1])
	}
	_, err := pipe.Exec(ctx)
	testkit.Must(t, err)
	return true
}

func contents(t *testing.T, client *goredis.Client) (text string) {
	for _, key := range modelKeys {
		text += fmt.Sprintf("%q %q %v; ", client.Get(t.Context(), key).Val(), client.HGetAll(t.Context(), key).Val(), client.ZRangeWithScores(t.Context(), key, 0, -1).Val())
	}
	return text
}

func TestTheScriptRefusesExactlyWhatRedisWould(t *testing.T) {
	url := redislab.Start(t, "--appendonly", "no").URL()
	client, oracle, writer, random := connect(t, url), connect(t, url+"/1"), open(t, url, 0), rand.New(rand.NewPCG(1, 2))
	for checkpoint := range int64(300) {
		var scripts []script
		var failing []int
		widest := among(random, 1, 2, 3) // records of one command are not checked until one fails
		for index := range 1 + random.IntN(80) {
			var writes []script
			var commands [][]any
			for _, key := range random.Perm(len(modelKeys))[:1+random.IntN(widest)] {
				write, command := randomWrite(random, modelKeys[key])
				writes, commands = append(writes, write), append(commands, command)
			}
			scripts = append(scripts, func(w *redis.Writes) {
				for _, write := range writes {
					write(w)
				}
			})
			if tryRecord(t, oracle, commands) {
				failing = append(failing, index)
			}
		}
		refused, _ := commit(t, writer, output(t, checkpoint%2*checkpoint, scripts...))
		if got, want := contents(t, client), contents(t, oracle); !slices.Equal(refused, failing) || got != want {
			t.Fatalf("commit %d refused %v and left %s\nwant %v and %s", checkpoint, refused, got, failing, want)
		}
	}
}
