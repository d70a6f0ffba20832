//go:build integration

package pull_test

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/checkpoint/memory"
	"github.com/sluice/sluice/internal/testing/lab"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/source/pull"
)

func TestAShuffleStaysInTheClustersOfItsSource(t *testing.T) {
	t.Parallel()
	cluster := lab.StartFor(t, lab.Options{})
	testkit.Must(t, cluster.CreateTopic(t.Context(), "numbers", 1))
	foreign, err := cluster.AddBroker(t.Context(), "foreign", "brokerClusterName=other")
	testkit.Must(t, err)
	client := cluster.Client(t)
	sender, err := client.NewProducer(rocketmq.ProducerConfig{})
	testkit.Must(t, err)
	for _, n := range span(0, 100) {
		_, err := sender.Send(t.Context(), rocketmq.Outgoing{Topic: "numbers", Body: fmt.Append(nil, n)})
		testkit.Must(t, err)
	}
	topicOf := func(group string) string {
		hash := sha256.Sum256([]byte(group + "\x00每秒"))
		return fmt.Sprintf("sluice-%s-_-%x", group, hash[:4])
	}
	// brokersUsedBy runs a job until its rows are out, and returns the brokers of its queues.
	brokersUsedBy := func(group string) []string {
		f := &fixture{t: t, source: pull.Config{NameServers: []string{cluster.NameServer}, Topic: "numbers", Group: group}}
		f.job = pipelines.Config{Name: group, Store: memory.New(), Interval: 20 * time.Millisecond, Logger: f.log.Logger()}
		p := f.shuffling()
		run := testkit.Start(t, p.Run)
		f.awaitRows(99)
		used := map[string]bool{}
		for _, queue := range p.Health().Queues {
			used[strings.Split(queue.Queue, ", ")[1]] = true
		}
		testkit.Must(t, run.Stop())
		f.want(span(0, 99))
		return slices.Sorted(maps.Keys(used))
	}

	// The other cluster may well have a job with the same group and stage.
	testkit.Must(t, foreign.CreateTopic(t.Context(), topicOf("shared"), 16))
	for _, group := range []string{"new", "shared"} {
		if used := brokersUsedBy(group); !slices.Equal(used, []string{"broker broker-a"}) {
			t.Errorf("the job %s uses %v, want only its source's broker", group, used)
		}
	}
	queues, err := client.Queues(t.Context(), topicOf("new"))
	testkit.Must(t, err)
	if len(queues) != 16 {
		t.Errorf("the shuffle's topic has %d queues, want 16 on one broker", len(queues))
	}
}

func TestAJobGrowsTo128Partitions(t *testing.T) {
	t.Parallel()
	cluster := lab.StartFor(t, lab.Options{})
	testkit.Must(t, cluster.CreateTopic(t.Context(), "widened", 1))
	sender, err := cluster.Client(t).NewProducer(rocketmq.ProducerConfig{})
	testkit.Must(t, err)
	send := func(from, to int) {
		for _, n := range span(from, to) {
			_, err := sender.Send(t.Context(), rocketmq.Outgoing{Topic: "widened", Body: fmt.Append(nil, n)})
			testkit.Must(t, err)
		}
	}
	f := &fixture{t: t, source: pull.Config{NameServers: []string{cluster.NameServer}, Topic: "widened", Group: "widened"}}
	f.job = pipelines.Config{Name: "widened", Store: memory.New(), Interval: 200 * time.Millisecond, Logger: f.log.Logger()}
	send(0, 100)
	f.runOn(99, 1+16)

	f.job.ShufflePartitions = 128
	testkit.Must(t, f.restore())
	var workers []*pipelines.Pipeline
	var runs []*testkit.Run
	for range 8 {
		p := f.shuffling()
		workers, runs = append(workers, p), append(runs, testkit.Start(t, p.Run))
	}
	send(100, 1000)
	testkit.Await(t, "each worker has its share", func() bool {
		return !slices.ContainsFunc(workers, func(p *pipelines.Pipeline) bool { return len(p.Health().Queues) < 128/len(workers) })
	})
	testkit.Must(t, runs[0].Stop())
	send(1000, 2000)
	f.awaitRows(1999)
	for _, run := range runs {
		run.Cancel()
	}
	for _, run := range runs[1:] {
		testkit.Must(t, run.Wait())
	}
	f.want(span(0, 1999))
}
