//go:build integration

package manual

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testing/lab/redislab"
	"github.com/sluice/sluice/internal/testing/release/manual/mysink"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink/redis"
	"github.com/sluice/sluice/sink/sinktest"
)

func TestTheRedisSink(t *testing.T) {
	server := redislab.Start(t)
	forward(t, "6379", server.Addr())
	p, orders := jobOf(t, first, first)

	out := redis.New(redis.Config{URL: "redis://localhost:6379/0"}, func(o Order, to *redis.Writes) error {
		to.SetFields("order:"+o.ID, redis.Field{Name: "status", Value: o.Status})
		to.Expire("order:"+o.ID, 24*time.Hour)
		to.IncrementScore("top-shops", o.Shop, float64(o.Cents))
		return nil
	})
	pipelines.To(orders, "redis", out)

	testkit.Must(t, p.Run(t.Context()))
	client := server.Client()
	want(t, client.HGet(t.Context(), "order:a", "status").Val(), "paid")
	want(t, client.TTL(t.Context(), "order:a").Val().Round(time.Hour), 24*time.Hour)
	want(t, client.ZScore(t.Context(), "top-shops", "east").Val(), 2500)
}

type emptyTable struct {
	t      *testing.T
	URL    string
	server *redislab.Server
}

func newEmptyTable(t *testing.T) emptyTable {
	server := redislab.Start(t)
	return emptyTable{t, server.URL(), server}
}

func (e emptyTable) ReadAll() []sinktest.Record { return readAll[sinktest.Record](e) }

func readAll[T any](e emptyTable) (values []T) {
	entries, err := e.server.Client().XRange(e.t.Context(), mysink.Name, "-", "+").Result()
	testkit.Must(e.t, err)
	for _, entry := range entries {
		var value T
		testkit.Must(e.t, json.Unmarshal([]byte(entry.Values[mysink.Name].(string)), &value))
		values = append(values, value)
	}
	return values
}

func TestConformance(t *testing.T) {
	sinktest.Run(t, func(t *testing.T) sinktest.Target {
		table := newEmptyTable(t)
		return sinktest.Target{Sink: mysink.New[sinktest.Record](table.URL), Visible: table.ReadAll}
	})
}

func TestABinaryWithASinkOfItsOwn(t *testing.T) {
	binary, table := filepath.Join(t.TempDir(), "ownbinary"), newEmptyTable(t)
	run := func(program string, args ...string) {
		if out, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", program, err, out)
		}
	}
	run("go", "build", "-o", binary, "./ownbinary")
	jobWithFiles(t, first)
	testkit.Must(t, os.WriteFile("job.yaml", []byte("name: own\nsource: {file: {path: in/orders.jsonl}}\nsink: {mysink: {url: '"+table.URL+"'}}\n"), 0o600))
	run(binary, "run", "job.yaml")
	want(t, readAll[Order](table), []Order{{ID: "a", Shop: "east"}})
}
