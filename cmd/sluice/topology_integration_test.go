//go:build integration

package main

import (
	"context"
	"encoding/json"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/checkpoint/redis"
	"github.com/sluice/sluice/internal/cli/orders"
	"github.com/sluice/sluice/internal/testing/lab"
	"github.com/sluice/sluice/internal/testing/lab/redislab"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq"
)

const (
	ordersPerWindow = 10_000
	shuffleTopic    = "sluice-totals-revenue-bf71e297"
)

// A liveJob is totals.yaml with no end. It is fed one window at a time, so that no order is late
// whichever queues are idle.
type liveJob struct {
	*site
	client  *rocketmq.Client
	store   *redislab.Server
	windows int
}

func newLiveJob(t *testing.T, cluster *lab.Cluster) *liveJob {
	store := redislab.Start(t)
	j := &liveJob{
		site:  newSite(t, "NAMESRV="+cluster.NameServer, "STORE="+store.URL(), "SHUFFLE=topic"),
		store: store, client: cluster.Client(t),
	}
	text, err := os.ReadFile(totalsFile(t))
	testkit.Must(t, err)
	live := strings.NewReplacer("stop: latest", "", "format: jsonl", "roll_after: 1ms").Replace(string(text))
	testkit.Must(t, os.WriteFile(filepath.Join(j.folder, "live.yaml"), []byte(live), 0o600))
	return j
}

// send spreads the next window's orders over the queues of some brokers, of which there must be so many.
func (j *liveJob) send(count int, brokers ...string) {
	j.t.Helper()
	queues, err := j.client.Queues(j.t.Context(), "orders")
	testkit.Must(j.t, err)
	queues = slices.DeleteFunc(queues, func(q rocketmq.Queue) bool { return !slices.Contains(brokers, q.Broker) })
	if len(queues) != count {
		j.t.Fatalf("got the queues %v, want %d", queues, count)
	}
	producer, err := j.client.NewProducer(rocketmq.ProducerConfig{Attempts: 1})
	testkit.Must(j.t, err)
	for i, queue := range queues {
		var batch []rocketmq.Outgoing
		for n := i; n < ordersPerWindow; n += count {
			body, err := json.Marshal(orders.Nth(j.windows*ordersPerWindow + n))
			testkit.Must(j.t, err)
			batch = append(batch, rocketmq.Outgoing{Body: body})
		}
		_, err := producer.SendTo(j.t.Context(), queue, batch...)
		testkit.Must(j.t, err)
	}
	j.windows++
}

func (j *liveJob) isExact(want orders.Answer) bool {
	got, err := orders.Found(filepath.Join(j.folder, "out"))
	return err == nil && got == want
}

// closedWindows is the answer for all windows but the last.
func (j *liveJob) closedWindows() orders.Answer {
	return orders.Expected((j.windows - 1) * ordersPerWindow)
}

func (j *liveJob) hasRead(topic string) bool {
	return progress(j.t, j.client, "totals", topic) == sumOverQueues(j.t, j.client, topic, func(ctx context.Context, q rocketmq.Queue) (int64, error) {
		extent, err := j.client.Range(ctx, q)
		return extent.Max, err
	})
}

func (j *liveJob) awaitExact(when string) {
	j.t.Helper()
	want := j.closedWindows()
	testkit.Await(j.t, "the rows are exact "+when, func() bool { return j.isExact(want) && j.hasRead("orders") })
}

// revision returns the number of the job record.
func (j *liveJob) revision() int64 {
	session, err := redis.New(j.store.URL()).Open(j.t.Context(), checkpoint.Job{Key: "totals", Logger: slog.Default()})
	testkit.Must(j.t, err)
	defer session.Close()
	record, err := session.Job(j.t.Context())
	testkit.Must(j.t, err)
	return record.Number
}

func TestARunningJobFollowsItsClusterAndStopsWithoutItsStore(t *testing.T) {
	t.Parallel()
	cluster := lab.StartFor(t, lab.Options{})
	b, err := cluster.AddBroker(t.Context(), "broker-b")
	testkit.Must(t, err)
	testkit.Must(t, cluster.CreateTopic(t.Context(), "orders", 2))
	job := newLiveJob(t, cluster)
	workers := []*process{job.start("run", "live.yaml"), job.start("run", "live.yaml")}
	job.send(4, "broker-a", "broker-b")
	job.awaitExact("at the start")

	testkit.Must(t, cluster.Broker("broker-a").CreateTopic(t.Context(), "orders", 3))
	job.send(5, "broker-a", "broker-b")
	job.awaitExact("with an added queue")

	c, err := cluster.AddBroker(t.Context(), "broker-c")
	testkit.Must(t, err)
	testkit.Must(t, c.CreateTopic(t.Context(), "orders", 2))
	job.send(7, "broker-a", "broker-b", "broker-c")
	job.awaitExact("with an added broker")

	if progress(t, job.client, "totals", shuffleTopic) == 0 {
		t.Fatalf("the job does not shuffle through %s", shuffleTopic)
	}
	testkit.Must(t, b.MakeReadOnly(t.Context(), "orders", 2))
	testkit.Must(t, b.MakeReadOnly(t.Context(), shuffleTopic, 16))
	job.send(5, "broker-a", "broker-c")
	job.awaitExact("with a read-only broker")

	// The broker takes nothing unread with it, so the rows must stay exact.
	testkit.Await(t, "the shuffle is read", func() bool { return job.hasRead(shuffleTopic) })
	testkit.Must(t, b.Stop(t.Context()))
	job.send(5, "broker-a", "broker-c")
	for _, w := range workers {
		testkit.Await(t, "each log names the way out", func() bool { return w.stderr.Has("sluice retire FILE --broker broker-b") })
	}
	revision := job.revision()
	shown := commandsOf(strings.ReplaceAll(testkit.Snippets(t, "docs/scaling.md", "sh")[0], "totals.yaml", "live.yaml"))
	plan := job.start(shown[0]...)
	plan.wantExit(t, 0)
	if !plan.stdout.Has("are never read") || !plan.stdout.Has("waiting output goes to") || !plan.stdout.Has("Nothing was changed") {
		t.Errorf("the plan is:\n%s", &plan.stdout)
	}
	if job.revision() != revision || job.isExact(job.closedWindows()) {
		t.Fatal("the job gave up the broker without --yes")
	}
	job.start(shown[1]...).wantExit(t, 0)
	if job.revision() == revision {
		t.Error("--yes did not change the job record")
	}
	job.awaitExact("after the broker is retired")
	job.send(5, "broker-a", "broker-c")
	job.awaitExact("a window later")

	job.store.Wipe()
	job.store.Restart()
	for _, w := range workers {
		testkit.Await(t, "the job stops without its checkpoints", w.Ended)
		w.wantExit(t, exitFailure, "has lost data that it had acknowledged")
	}
	again := job.start("run", "live.yaml")
	testkit.Await(t, "a restart is refused", again.Ended)
	again.wantExit(t, exitFailure, "the store may have been lost")
	if !job.isExact(job.closedWindows()) {
		t.Error("the output changed after the store was lost")
	}
}
