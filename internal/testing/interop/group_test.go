//go:build integration

package interop

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq"
)

// Java's id begins with an address, so these sort before and after it. Of five queues, the first member takes three.
func TestGroupWithJava(t *testing.T) {
	for id, ours := range map[string][]int{"!first": {0, 1, 2}, "~last": {3, 4}} {
		t.Run(id[1:], func(t *testing.T) { newRig(t, v5Lab).shareWithJava(id, ours) })
	}
}

func (r *rig) shareWithJava(id string, ours []int) {
	const queues, each = 5, 20
	topic := r.queue.Topic
	r.must(r.cluster.CreateTopic(r.ctx, topic, queues))
	client := testkit.Open(r.T, rocketmq.NewClient, rocketmq.Config{NameServers: []string{r.cluster.NameServer}, ClientID: id})
	consumer, err := client.NewPullConsumer(r.ctx, rocketmq.PullConfig{Group: r.group, Topics: map[string]rocketmq.Filter{topic: {}}})
	r.must(err)
	r.must(consumer.Subscribe(r.ctx, rocketmq.SubscribeConfig{}))
	awaitShare := func(want []int) {
		for share := []int(nil); !slices.Equal(share, want); r.tick("our share", share) {
			lag, err := consumer.Lag(r.ctx)
			r.must(err)
			share = nil
			for q := range lag {
				share = append(share, q.ID)
			}
			slices.Sort(share)
		}
	}
	all := []int{0, 1, 2, 3, 4}
	awaitShare(all)

	file := filepath.Join(r.TempDir(), "read")
	r.must(os.WriteFile(file, nil, 0o600))
	var java sync.WaitGroup
	defer java.Wait()
	running, kill := context.WithCancel(r.ctx)
	defer kill()
	java.Go(func() {
		if _, err := r.cluster.Java(running, "testdata/Member.java", "", topic, r.group, file); err != nil {
			r.Error(err)
		}
	})
	awaitShare(ours)

	producer, err := r.client.NewProducer(rocketmq.ProducerConfig{})
	r.must(err)
	want := map[bool]map[string]bool{true: {}, false: {}} // by whether it is for us
	for _, q := range all {
		for n := range each {
			_, err := producer.SendTo(r.ctx, rocketmq.Queue{Topic: topic, Broker: r.queue.Broker, ID: q}, message{Body: fmt.Append(nil, n)})
			r.must(err)
			want[slices.Contains(ours, q)][fmt.Sprintln(q, n)] = true
		}
	}
	var got []string
	for len(got) < len(want[true]) {
		batch, err := consumer.Poll(r.ctx)
		r.must(err)
		for _, m := range batch.Messages {
			got = append(got, fmt.Sprintln(batch.Queue.ID, string(m.Body)))
		}
	}
	r.sameLines("Go", got, want[true])
	readByJava := func() []string {
		text, err := os.ReadFile(file)
		r.must(err)
		return slices.Collect(strings.Lines(string(text)))
	}
	for len(readByJava()) < len(want[false]) {
		r.tick("Java's messages", len(readByJava()))
	}
	r.must(os.WriteFile(file+".stop", nil, 0o600))
	java.Wait()
	r.sameLines("Java", readByJava(), want[false])
	awaitShare(all)
}

// tick paces a loop that waits for something, and shows its state if time runs out.
func (r *rig) tick(what string, state any) {
	r.Helper()
	select {
	case <-time.After(20 * time.Millisecond):
	case <-r.ctx.Done():
		r.Fatalf("timed out with %s at %v", what, state)
	}
}

func (r *rig) sameLines(reader string, got []string, want map[string]bool) {
	r.Helper()
	slices.Sort(got)
	if want := slices.Sorted(maps.Keys(want)); !slices.Equal(got, want) {
		r.Fatalf("%s read %q, want %q", reader, got, want)
	}
}
