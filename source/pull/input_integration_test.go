//go:build integration

package pull_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/mq/remoting"
	"github.com/sluice/sluice/internal/mq/stored"
	"github.com/sluice/sluice/internal/testing/lab"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/source"
	"github.com/sluice/sluice/source/pull"
)

// A broker first looks for expired files a minute after its start, so the other tests run meanwhile.
func TestAJobReadsAllOfItsInputOrSaysSo(t *testing.T) {
	t.Parallel()
	var hours []string
	for hour := range 24 {
		hours = append(hours, fmt.Sprintf("%02d", hour))
	}
	cluster := lab.StartFor(t, lab.Options{Proxy: lab.ClusterProxy, Settings: []string{"cleanResourceInterval=3600000"}})
	// This broker deletes every full file of its log, once, and corrects its queues' ranges only in a restart.
	_, err := cluster.AddBroker(t.Context(), "broker-b", "mappedFileSizeCommitLog=1048576", "fileReservedTime=0", "deleteWhen="+strings.Join(hours, ";"))
	testkit.Must(t, err)
	expiring, compacted := newRig(t, cluster), newRig(t, cluster)
	compacted.source.Topic += "-compacted"
	fillAndRoll(expiring, compacted)

	t.Run("a burst", func(t *testing.T) { burst(t, newRig(t, cluster)) })
	t.Run("made anew", func(t *testing.T) { topicMadeAnew(newRig(t, cluster)) })
	t.Run("retries", func(t *testing.T) { delayedRetry(t, newRig(t, cluster)) })
	t.Run("stored batches", func(t *testing.T) { storedBatches(t, newRig(t, cluster)) })
	t.Run("retention", func(t *testing.T) { retention(t, expiring) })
	t.Run("a broker is down", func(t *testing.T) { brokerDown(t, newRig(t, cluster)) })
	t.Run("compaction", func(t *testing.T) { compaction(t, compacted) })
}

func TestATopicThatWasMadeAnewOnRocketMQ4(t *testing.T) {
	t.Parallel()
	topicMadeAnew(newRig(t, lab.StartFor(t, lab.Options{Version: lab.V4})))
}

func burst(t *testing.T, r *rig) {
	const queues, each = 4, 250_000
	r.create("broker-a", queues+1)
	quiet := r.queue("broker-a", queues)
	var markerStored atomic.Pointer[time.Time]
	stored := func() time.Time {
		if at := markerStored.Load(); at != nil {
			return *at
		}
		return time.Time{}
	}
	var watching sync.WaitGroup
	defer watching.Wait()
	var conns []source.Conn[int]
	for way, address := range map[string]string{"direct": r.lab.NameServer, "proxy": r.lab.ProxyRemoting} {
		watcher, planner := r.another(t), r.another(t)
		for j, w := range []*rig{watcher, planner} {
			w.source.NameServers, w.source.Group = []string{address}, fmt.Sprint(w.source.Group, way, j)
			testkit.Must(t, r.lab.CreateGroup(t.Context(), w.source.Group))
		}
		conns = append(conns, planner.open())
		watcher.source.StopAtEnd, watcher.source.Filter.Tags = false, "marker"
		conn := watcher.open()
		for _, id := range []int{0, queues} {
			reader, err := conn.Read(t.Context(), source.Split{ID: fmt.Sprint("broker-a/", id)}, 0)
			testkit.Must(t, err)
			t.Cleanup(func() { reader.Close(t.Context()) })
			if id == queues {
				watching.Go(func() { firstAfter(t, way, reader, stored) })
			}
		}
	}

	var sending sync.WaitGroup
	for id := range queues {
		sending.Go(func() {
			r.send(r.queue("broker-a", id), id*each, (id+1)*each, func(_ int, m *rocketmq.Outgoing) { m.Tag = "bulk" })
		})
	}
	sending.Wait()
	r.send(quiet, queues*each, queues*each+1, func(_ int, m *rocketmq.Outgoing) { m.Tag = "marker" })
	markerStored.Store(new(time.Now()))
	held, err := r.client.Range(t.Context(), r.queue("broker-a", 0))
	testkit.Must(t, err)
	t.Logf("when all was sent, %d of a queue's %d messages could be read", held.Max, each)

	for _, conn := range conns {
		watching.Go(func() {
			splits, err := conn.Plan(t.Context(), true)
			total := int64(0)
			for _, split := range splits {
				total += split.Stop
			}
			if err != nil || total != queues*each+1 {
				t.Errorf("a plan covers %d messages, with the error %v", total, err)
			}
		})
	}
	testkit.Must(t, r.run())
	if got := len(r.out.Rows()); got != queues*each+1 {
		t.Errorf("the job has read %d messages of %d", got, queues*each+1)
	}
	t.Logf("the job had finished after %v", time.Since(stored()))
}

func topicMadeAnew(r *rig) {
	t, q := r.t, r.queue("broker-a", 0)
	remake := func(from, to int) {
		testkit.Must(t, r.client.DeleteTopic(t.Context(), q.Topic))
		r.create("broker-a", 1)
		r.send(q, from, to, nil)
		testkit.Must(t, r.client.AwaitIndex(t.Context(), q))
	}
	r.create("broker-a", 1)
	r.send(q, 0, 1000, nil)
	r.source.StopAtEnd = false
	_, run := r.start()
	r.awaitShown(q, 1000)
	testkit.Must(t, run.Stop())
	remake(1000, 4000)
	r.wantRefusal(3999, "offset 1000", madeAnew, "sluice reset")

	_, err := r.pipeline().Reset(t.Context(), pipelines.Reset{Earliest: true})
	testkit.Must(t, err)
	_, run = r.start()
	r.awaitShown(q, 3000)
	remake(4000, 9000)
	testkit.WantError(t, r.outcome(run, 8999), "offset 3000", madeAnew)
	r.want(span(0, 4000))
}

// delayedRetry hands a message back as Java's push consumer does when its listener fails.
func delayedRetry(t *testing.T, r *rig) {
	const sendBack = 36
	q, old := r.queue("broker-a", 0), "old-"+r.source.Group
	r.create("broker-a", 1)
	r.send(q, 0, 10, nil)
	testkit.Must(t, r.client.AwaitIndex(t.Context(), q))
	testkit.Must(t, r.client.SetGroupOffset(t.Context(), old, q, 7))
	handBack := func(delayLevel string) {
		record, _, err := stored.DecodeRecord(r.pullFrom("broker-a", 3).Body)
		testkit.Must(t, err)
		reply := r.call("broker-a", sendBack, nil, "offset", fmt.Sprint(record.LogOffset), "group", old, "delayLevel", delayLevel, "maxReconsumeTimes", "16")
		if reply.Code != remoting.Success {
			t.Fatal(reply.Remark)
		}
		testkit.Must(t, r.client.AwaitIndex(t.Context(), q))
	}
	r.bothWays(t, func(job *rig) {
		job.source.Start, job.source.Group = pull.GroupOffsets(old, pull.Earliest()), job.source.Group+"-before"
		testkit.Must(job.t, r.lab.CreateGroup(t.Context(), job.source.Group))
		testkit.Must(job.t, job.run())
		job.want(span(7, 10))
	})
	handBack("17") // an hour
	r.bothWays(t, func(job *rig) {
		job.source.Start = pull.GroupOffsets(old, pull.Earliest())
		testkit.WantError(job.t, job.run(), "has 1 messages waiting for a retry")
		job.source.LeaveRetries = true
		testkit.Must(job.t, job.run())
		job.want(span(7, 10))
	})
}

// storedBatches sends a batch with an id of its own, which a BatchCQ topic keeps as one record.
func storedBatches(t *testing.T, r *rig) {
	r.create("broker-a", 1, "+queue.type=BatchCQ")
	var body []byte
	for n := range 6 {
		properties := stored.AppendProperty(nil, stored.PropertyTag, []string{"even", "odd"}[n%2])
		body = stored.AppendEntry(body, stored.Entry{Body: fmt.Append(nil, n), Properties: properties})
	}
	reply := r.call("broker-a", remoting.SendBatchMessage, body, "a", "p", "b", r.source.Topic, "c", "TBW102", "d", "1", "e", "0", "f", "0", "g", "1", "h", "0",
		"i", string(stored.AppendProperty(nil, stored.PropertyID, "batch")), "m", "true")
	if reply.Code != remoting.Success {
		t.Fatal(reply.Remark)
	}
	for name, filter := range map[string]rocketmq.Filter{"tags": {Tags: "odd"}, "SQL": {SQL: "TAGS = 'odd' -- a comment\n"}} {
		t.Run(name, func(t *testing.T) {
			r.bothWays(t, func(job *rig) {
				job.source.Filter = filter
				testkit.Must(job.t, job.run())
				job.want([]int{1, 3, 5})
			})
		})
	}
}

// fillAndRoll leaves the numbers below 100 of both topics in files of the log that are full, and those up to 110 in the last.
func fillAndRoll(expiring, compacted *rig) {
	t, filler := expiring.t, newRig(expiring.t, expiring.lab)
	filler.source.Topic += "-filler"
	expiring.create("broker-b", 1)
	filler.create("broker-b", 1)
	compacted.create("broker-b", 1, "+cleanup.policy=COMPACTION")
	send := func(from, to int) {
		for _, r := range []*rig{expiring, compacted} {
			r.send(r.queue("broker-b", 0), from, to, func(n int, m *rocketmq.Outgoing) {
				m.Keys, m.Tag = []string{fmt.Sprint(n)}, []string{"even", "odd"}[n%2]
			})
		}
	}
	send(0, 100)
	for n := range 5 {
		filler.send(filler.queue("broker-b", 0), n, n+1, func(_ int, m *rocketmq.Outgoing) { m.Body = make([]byte, 600_000) })
	}
	send(100, 110)
	testkit.Must(t, expiring.lab.CreateGroup(t.Context(), "old"))
	testkit.Must(t, expiring.client.SetGroupOffset(t.Context(), "old", expiring.queue("broker-b", 0), 50))
}

func retention(t *testing.T, r *rig) {
	q := r.in(t).queue("broker-b", 0)
	testkit.Await(t, "the log has expired", func() bool {
		reply := r.pullFrom("broker-b", 50)
		record, _, err := stored.DecodeRecord(reply.Body)
		return err == nil && record.QueueOffset == 100 || reply.Code == remoting.PullOffsetMoved
	})
	// The broker looks at its ranges just before it deletes. If the two change places, the result must be the same.
	held, err := r.client.Range(t.Context(), q)
	testkit.Must(t, err)
	t.Logf("the log has expired, and the broker gives the range %v", held)
	for name, test := range map[string]struct {
		filter rocketmq.Filter
		want   []int
	}{"all": {rocketmq.Filter{}, span(100, 110)}, "odd": {rocketmq.Filter{Tags: "odd"}, []int{101, 103, 105, 107, 109}}} {
		t.Run(name, func(t *testing.T) {
			job := r.another(t)
			job.source.Start, job.source.Filter = pull.GroupOffsets("old", pull.Earliest()), test.filter
			testkit.WantError(t, job.run(), "offset 50 is outside the range 100 to 110")
			job.want()
			job.source.OutOfRange = pull.ResetToEarliest
			testkit.Must(t, job.run())
			job.want(test.want)
		})
	}
}

func brokerDown(t *testing.T, r *rig) {
	a, b, old := r.queue("broker-a", 0), r.queue("broker-b", 0), "old-"+r.source.Group
	r.create("broker-a", 1)
	r.create("broker-b", 1)
	r.send(a, 0, 10, nil)
	r.send(b, 100, 110, nil)
	testkit.Must(t, r.client.SetGroupOffset(t.Context(), old, a, 7))
	testkit.Must(t, r.client.SetGroupOffset(t.Context(), old, b, 7))
	testkit.Must(t, r.lab.Broker("broker-b").Stop(t.Context()))

	fromGroup, fromLatest := r.another(t), r.another(t)
	fromGroup.source.Start, fromLatest.source.Start = pull.GroupOffsets(old, pull.Earliest()), pull.Latest()
	for i, job := range []*rig{fromGroup, fromLatest} {
		job.source.Group, job.source.StopAtEnd = fmt.Sprint(job.source.Group, i), false
		job.start()
		job.awaitShown(a, 10)
	}
	testkit.Must(t, r.run())
	r.want(span(0, 10))

	testkit.Must(t, r.lab.Broker("broker-b").Restart(t.Context()))
	testkit.Await(t, "the route has the broker again", func() bool {
		queues, _ := r.client.Queues(t.Context(), b.Topic)
		return len(queues) == 2
	})
	r.send(b, 200, 203, nil)
	fromGroup.awaitShown(b, 13)
	fromLatest.awaitShown(b, 13)
	t.Run("group", func(t *testing.T) { fromGroup.in(t).want(span(7, 10), span(107, 110), span(200, 203)) })
	t.Run("latest", func(t *testing.T) { fromLatest.in(t).want(span(200, 203)) })
	t.Run("stop", func(t *testing.T) { testkit.WantError(t, r.in(t).run(), "broker broker-b, queue 0 holds 10 messages") })
}

// compaction comes after broker-b's restart, which has corrected the ranges.
func compaction(t *testing.T, r *rig) {
	var odd []int
	for n := 1; n < 110; n += 2 {
		odd = append(odd, n)
	}
	for name, test := range map[string]struct {
		start  pull.Start
		filter rocketmq.Filter
		want   []int
	}{
		"earliest": {pull.Earliest(), rocketmq.Filter{}, span(0, 110)},
		"a time":   {pull.AtTime(time.Now().Add(-time.Hour)), rocketmq.Filter{}, span(0, 110)},
		"SQL":      {pull.Earliest(), rocketmq.Filter{SQL: "TAGS = 'odd'"}, odd},
	} {
		t.Run(name, func(t *testing.T) {
			r.bothWays(t, func(job *rig) {
				job.source.Start, job.source.Filter = test.start, test.filter
				testkit.Must(job.t, job.run())
				job.want(test.want)
			})
		})
	}
}

// With FORCE every pull is served by the tier, which gets new messages only every 20 s.
func TestAQueueWhoseTierTrailsIsNotDrained(t *testing.T) {
	r := newRig(t, lab.StartFor(t, lab.Options{Settings: []string{
		"messageStorePlugIn=org.apache.rocketmq.tieredstore.TieredMessageStore", "tieredStorageLevel=FORCE",
	}}))
	q := r.queue("broker-a", 0)
	r.create("broker-a", 1)
	r.send(q, 0, 100, nil)
	testkit.Must(t, r.client.AwaitIndex(t.Context(), q))
	if end := r.pullFrom("broker-a", 0).Fields.Get("maxOffset"); end != "0" {
		t.Fatalf("the tier already ends at %s", end)
	}
	consumer, err := r.client.NewPullConsumer(t.Context(), rocketmq.PullConfig{Group: r.source.Group, Topics: map[string]rocketmq.Filter{q.Topic: {}}})
	testkit.Must(t, err)
	testkit.Must(t, consumer.Assign(t.Context(), q))
	var drained atomic.Bool
	polling := testkit.Start(t, func(ctx context.Context) error {
		batch, err := consumer.PollQueue(ctx, q)
		drained.Store(err == nil && !batch.Drained.IsZero() && batch.Next < 100)
		return nil
	})
	testkit.Await(t, "the consumer has judged the queue", func() bool { return polling.Ended() || consumer.Status(q).End == 100 })
	testkit.Must(t, polling.Stop())
	if drained.Load() {
		t.Error("the queue was called drained before its 100 messages were read")
	}
}
