package redis_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/redis"
	"github.com/sluice/sluice/sink/sinktest"
)

func connect(t *testing.T, url string) *goredis.Client {
	options, err := goredis.ParseURL(url)
	testkit.Must(t, err)
	client := goredis.NewClient(options)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// numbered writes to a stream, which shows every repeat. A bad record then takes it for a counter.
func numbered(url string) sink.Sink[sinktest.Record] {
	return redis.New(redis.Config{URL: url}, func(r sinktest.Record, to *redis.Writes) error {
		to.AddToStream("out", 0, redis.Field{Name: "record", Value: fmt.Sprint(r.Number, " ", r.Task)})
		if r.Bad {
			to.Increment("out", 1)
		}
		return nil
	})
}

func visible(t *testing.T, client *goredis.Client) (records []sinktest.Record) {
	messages, err := client.XRange(t.Context(), "out", "-", "+").Result()
	testkit.Must(t, err)
	for _, message := range messages {
		text, task, _ := strings.Cut(message.Values["record"].(string), " ")
		number, err := strconv.Atoi(text)
		testkit.Must(t, err)
		records = append(records, sinktest.Record{Task: task, Number: number})
	}
	return records
}

func TestConformance(t *testing.T) {
	sinktest.Run(t, func(t *testing.T) sinktest.Target {
		url := startRedis(t)
		client := connect(t, url)
		return sinktest.Target{Sink: numbered(url), Visible: func() []sinktest.Record { return visible(t, client) }, Refuses: true}
	})
}

// A script is a record that says itself what to write.
type script func(*redis.Writes)

func scripted(config redis.Config) sink.Sink[script] {
	return redis.New(config, func(s script, to *redis.Writes) error {
		s(to)
		return nil
	})
}

var job = sink.Job{ID: "job", Sink: "out"}

const markerKey = "sluice:sink:job:out:task"

func taskAt(checkpoint int64) sink.Task {
	return sink.Task{Job: job, Name: "task", Checkpoint: checkpoint, Held: func(context.Context) error { return nil }}
}

func open(t *testing.T, url string, checkpoint int64) sink.Writer {
	t.Helper()
	writer, err := scripted(redis.Config{URL: url}).Open(t.Context(), taskAt(checkpoint), nil)
	testkit.Must(t, err)
	t.Cleanup(func() { _ = writer.Close() })
	return writer
}

func output(t *testing.T, checkpoint int64, scripts ...script) sink.Output {
	t.Helper()
	out, encoder := sink.Output{Checkpoint: checkpoint}, scripted(redis.Config{})
	for _, s := range scripts {
		record, err := encoder.Encode(nil, s)
		testkit.Must(t, err)
		out.Records = append(out.Records, record)
	}
	return out
}

// commit repeats a commit without what it refuses, as a job does.
func commit(t *testing.T, writer sink.Writer, out sink.Output) (refused []int, rounds int) {
	t.Helper()
	for ; ; rounds++ {
		err := writer.Commit(t.Context(), out)
		refusals, ok := errors.AsType[sink.Refusals](err)
		if !ok {
			testkit.Must(t, err)
			return refused, rounds
		}
		for _, r := range refusals {
			refused, out.Records[r.Index] = append(refused, r.Index), nil
		}
	}
}

func want(t *testing.T, client *goredis.Client, expected string, command ...any) {
	t.Helper()
	if got, err := client.Do(t.Context(), command...).Result(); fmt.Sprint(got) != expected {
		t.Errorf("%q gives %v and %v, want %s", command, got, err, expected)
	}
}

func wantPermanent(t *testing.T, err error, parts ...string) {
	t.Helper()
	testkit.WantError(t, err, parts...)
	if !errors.Is(err, sink.ErrPermanent) {
		t.Errorf("this should be permanent: %v", err)
	}
}

func count(w *redis.Writes) { w.Increment("count", 1) }

func TestEveryWriteKeepsTextAsText(t *testing.T) {
	const text = "'\"]]\r\nFLUSHALL\r\n\x00\xff*"
	url := startRedis(t)
	client, out := connect(t, url), output(t, 1, func(w *redis.Writes) {
		w.Set(text, []byte(text))
		w.Expire(text, time.Hour)
		w.Set("empty", nil)
		w.Set("gone", nil)
		w.SetFields("hash", redis.Field{Name: text, Value: text}, redis.Field{Name: "gone"})
		w.SetScore("ranks", text, 1.5)
		w.SetScore("ranks", "gone", 1)
	}, func(*redis.Writes) {}, func(w *redis.Writes) {
		w.Delete("gone")
		w.DeleteField("hash", "gone")
		w.DeleteMember("ranks", "gone")
		w.Increment("large", 1<<53+1)
		w.IncrementFloat("float", 0.25)
		w.IncrementField("hash", "n", -3)
		w.IncrementFieldFloat("hash", "f", 0.5)
		w.IncrementScore("ranks", text, 2)
		w.AddToStream("stream", 10, redis.Field{Name: "MAXLEN", Value: text})
	})
	for range 2 {
		testkit.Must(t, open(t, url, 1).Commit(t.Context(), out))
	}
	want(t, client, "["+text+"  <nil> 9007199254740993 0.25]", "MGET", text, "empty", "gone", "large", "float")
	want(t, client, "["+text+" <nil> -3 0.5]", "HMGET", "hash", text, "gone", "n", "f")
	want(t, client, "3.5", "ZSCORE", "ranks", text)
	want(t, client, "1", "ZCARD", "ranks")
	want(t, client, "1", "XLEN", "stream")
	if left := client.TTL(t.Context(), text).Val(); left <= 30*time.Minute || left > time.Hour {
		t.Errorf("the key expires in %v, want about an hour", left)
	}
}

func TestManyRefusalsCostARoundForEachChunkAndRepeatNothing(t *testing.T) {
	for _, checkpoint := range []int64{0, 1} {
		url := startRedis(t)
		scripts := slices.Repeat([]script{count, func(w *redis.Writes) { w.SetScore("count", "m", 1) }}, 1250)
		if refused, rounds := commit(t, open(t, url, 0), output(t, checkpoint, scripts...)); len(refused) != 1250 || rounds != 3 {
			t.Errorf("%d records were refused in %d rounds, want 1250 in 3", len(refused), rounds)
		}
		want(t, connect(t, url), "1250", "GET", "count")
	}
}

func TestANewOwnerGoesOnInsideACommit(t *testing.T) {
	url := startRedis(t)
	client, out := connect(t, url), output(t, 1, append(slices.Repeat([]script{count}, 1200), func(w *redis.Writes) { w.Increment("name", 1) })...)
	client.Set(t.Context(), "name", "Ada", 0)
	refusals, _ := errors.AsType[sink.Refusals](open(t, url, 0).Commit(t.Context(), out))
	testkit.WantError(t, refusals, `INCRBY on the Redis key "name"`, "not an integer")
	if refusals[0].Record != `[["INCRBY","name","1"]]` {
		t.Errorf("the dead letter is %s", refusals[0].Record)
	}
	want(t, client, "1200", "GET", "count")
	client.Del(t.Context(), "name")
	testkit.Must(t, open(t, url, 1).Commit(t.Context(), out))
	want(t, client, "[1200 1]", "MGET", "count", "name")
}

func TestAMarkerThatCannotBeFollowedStopsTheJob(t *testing.T) {
	url := startRedis(t)
	early, target := open(t, url, 0), scripted(redis.Config{URL: url})
	testkit.Must(t, open(t, url, 0).Commit(t.Context(), output(t, math.MaxInt64, count)))
	_, err := target.Open(t.Context(), taskAt(math.MaxInt64-1), nil)
	wantPermanent(t, err, "has gone back", markerKey)
	wantPermanent(t, early.Commit(t.Context(), output(t, 1, count)), "has gone back")

	replaced, fenced := taskAt(1), errors.New("fenced")
	replaced.Held = func(context.Context) error { return fenced }
	if _, err := target.Open(t.Context(), replaced, nil); !errors.Is(err, fenced) {
		t.Errorf("an owner that has been replaced got %v", err)
	}
	connect(t, url).Set(t.Context(), markerKey, "v2", 0)
	_, err = target.Open(t.Context(), taskAt(1), nil)
	wantPermanent(t, err, "newer Sluice")
	wantPermanent(t, early.Commit(t.Context(), sink.Output{Records: [][]byte{{2}}}), "newer Sluice")
}

func TestEncodeFailsOnWhatRedisCouldNeverTake(t *testing.T) {
	for reason, s := range map[string]script{
		"key is empty": func(w *redis.Writes) { w.Delete("") },
		"markers":      func(w *redis.Writes) { w.Delete(markerKey) },
		"checkpoints":  func(w *redis.Writes) { w.Delete("sluice:{job-1}:job") },
		"not NaN":      func(w *redis.Writes) { w.SetScore("k", "m", math.NaN()) },
		"not +Inf":     func(w *redis.Writes) { w.IncrementFloat("k", math.Inf(1)) },
		"not 0":        func(w *redis.Writes) { w.SetFields("k") },
		"not 3001":     func(w *redis.Writes) { w.AddToStream("k", 0, make([]redis.Field, 3001)...) },
		"at least 1ms": func(w *redis.Writes) { w.Expire("k", 0) },
	} {
		_, err := scripted(redis.Config{}).Encode(nil, s)
		testkit.WantError(t, err, reason)
	}
}

func TestBadURLsKeepTheirPasswords(t *testing.T) {
	for url, reason := range map[string]string{
		"redis://user:hunter2/x@127.0.0.1:6379":         "malformed",
		"redis://user:hunter2%zz@127.0.0.1":             "malformed",
		"http://user:hunter2@127.0.0.1":                 "must begin with",
		"redis://user:hunter2@127.0.0.1?colour=red":     "colour",
		"redis+cluster://user:hunter2@127.0.0.1:6379/0": "does not support Redis Cluster",
	} {
		_, err := scripted(redis.Config{URL: url}).Describe()
		testkit.WantError(t, err, reason)
		if strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the password is in: %v", err)
		}
	}
}
