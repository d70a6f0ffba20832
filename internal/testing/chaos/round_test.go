//go:build integration && linux

package chaos

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/testing/lab"
	"github.com/sluice/sluice/internal/testing/lab/redislab"
	"github.com/sluice/sluice/internal/testing/lab/s3lab"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq"
)

const (
	queuesPerBroker = 2
	minWorkers      = 2
	// stallLimit is how long incomplete output may stand still before the rest counts as lost.
	stallLimit = 45 * time.Second
)

// A round is one job from its start to its end. Only the test's goroutine uses it.
type round struct {
	t       *testing.T
	cluster *lab.Cluster
	redis   *redislab.Server
	s3      *s3lab.Server // if the job has a bucket
	client  *rocketmq.Client
	job     job

	// staff is how many workers tend keeps running.
	staff    int
	workers  []*process
	injected map[kind]int
	diary    testkit.Log

	outages      []span
	restart      *testkit.Run // of a broker, while it lasts
	restartBegan time.Time
}

type span struct{ from, to time.Time }

// An outcome is what a round found.
type outcome struct {
	verdict
	// failures describes the workers that ended with no good reason.
	failures []string
	// early counts the messages whose copies were published before the faults ended.
	early int
}

func newRound(t *testing.T, seed uint64, j job) *round {
	r := &round{t: t, cluster: twoBrokers(t), redis: redislab.Start(t), staff: minWorkers, injected: map[kind]int{}}
	j.Name, j.NameServer, j.Store = fmt.Sprintf("chaos-%d-%d", seed, time.Now().UnixMilli()), r.cluster.NameServer, r.redis.URL()
	var err error
	j.Folder, err = os.MkdirTemp("", "sluice-chaos-") //nolint:usetesting // it outlives a round that fails
	testkit.Must(t, err)
	if j.Blobs {
		j.Endpoint = r.startS3()
	}
	r.job = j
	t.Cleanup(r.keepEvidence)
	// The feed keeps its first route. A broker can serve pulls for 10 s before it is listed again, and
	// its queues would go idle.
	r.client = testkit.Open(t, rocketmq.NewClient, rocketmq.Config{NameServers: []string{j.NameServer}, RouteRefresh: time.Hour})
	testkit.Must(t, r.cluster.CreateTopic(t.Context(), j.Name, queuesPerBroker))
	return r
}

func (r *round) play(seed uint64, faults []fault) outcome {
	feed := newFeed(r.t, r.client, r.job.Name)
	feed.start(r.t, seed)
	r.await("the job runs", func() bool { return slices.ContainsFunc(r.workers, (*process).hasTasks) })
	r.injectAll(faults)
	return r.judge(feed)
}

// judge ends the feed and the job, and compares the output with the answer.
func (r *round) judge(feed *feed) (o outcome) {
	o.early = len(published(r.t, r.job).copies)
	feed.end(r.t)

	stored := readBack(r.t, r.client, feed.queues)
	want, late := expected(stored, r.job.Shape)
	if sent := feed.sent.Load(); int64(len(want.copies)) != sent {
		r.t.Fatalf("the brokers confirmed %d messages and hold %d", sent, len(want.copies))
	}
	r.drain(want)
	if r.job.Tables {
		r.checkTables(expectedGroups(stored))
	}
	if !r.job.Unfenced {
		r.checkCounts(want)
	}
	r.stopWorkers()
	o.verdict, o.failures = compare(published(r.t, r.job), want), r.failures()
	if r.job.Blobs {
		r.checkBucket()
	}

	if _, err := os.Stat(filepath.Join(r.job.Folder, "state")); err != nil && r.job.Spills && r.job.Shape != stateless {
		r.t.Errorf("no state went to disk: %v", err)
	}

	fenced := 0
	for _, p := range r.workers {
		fenced += strings.Count(p.log.String(), "the lease lapsed and another worker has taken over")
	}
	r.t.Logf("%s; %s; %d processes, %d tasks fenced; %d messages (%d late, %d published amid the faults), %d totals",
		r.job.Shape, describe(r.injected), len(r.workers), fenced, len(want.copies), late, o.early, len(want.totals))
	return o
}

// drain waits until the output is complete or has stalled.
func (r *round) drain(want answer) {
	r.note("drain")
	for size, moved := 0, time.Now(); time.Since(moved) < stallLimit; r.pause(500 * time.Millisecond) {
		got := published(r.t, r.job)
		if len(got.copies) >= len(want.copies) && len(got.totals) >= len(want.totals) {
			return
		}
		if now := len(got.copies) + len(got.totals); now > size {
			size, moved = now, time.Now()
		}
	}
	r.note("the output has stalled")
	for _, p := range r.workers {
		if p.stays() && !r.job.Unfenced {
			p.signal(syscall.SIGQUIT) // for its stacks
		}
	}
}

// checkTables waits for the table to settle, which it cannot do once a change is lost or repeated.
func (r *round) checkTables(want map[int]total) {
	got, broken := publishedGroups(r.t, r.job)
	for moved := time.Now(); (broken != "" || !maps.Equal(got, want)) && time.Since(moved) < stallLimit; {
		r.pause(500 * time.Millisecond)
		before := got
		if got, broken = publishedGroups(r.t, r.job); !maps.Equal(got, before) {
			moved = time.Now()
		}
	}
	if broken != "" || !maps.Equal(got, want) || len(want) == 0 {
		r.t.Errorf("the table is %v, want %v; %s", got, want, broken)
	}
	r.t.Logf("the table has %d rows", len(got))
}

// checkCounts waits for the counts in Redis, which never come right once one is too high.
func (r *round) checkCounts(want answer) {
	options, err := goredis.ParseURL(r.job.Store)
	testkit.Must(r.t, err)
	client := goredis.NewClient(options)
	defer client.Close()
	wanted := map[string]string{}
	for m, n := range want.copies {
		wanted[strconv.FormatInt(m.Number, 10)] = strconv.FormatInt(n, 10)
	}
	for began := time.Now(); ; r.pause(500 * time.Millisecond) {
		got, err := client.HGetAll(r.t.Context(), countsKey).Result()
		if maps.Equal(got, wanted) {
			return
		} else if time.Since(began) > stallLimit {
			r.t.Errorf("the counts in Redis are wrong: it has %d of %d messages (%v)", len(got), len(wanted), err)
			return
		}
	}
}

// stopWorkers makes the workers publish whatever they still hold.
func (r *round) stopWorkers() {
	r.note("stop every worker")
	for _, p := range r.workers {
		if p.stays() {
			testkit.Await(r.t, "a worker has started", func() bool { return p.hasStarted() || p.Ended() })
			p.stop()
		}
	}
	for _, p := range r.workers {
		testkit.Await(r.t, "a worker has stopped", p.Ended)
	}
}

func (r *round) failures() (failures []string) {
	for _, p := range r.workers {
		code := p.State.ExitCode()
		switch {
		case p.killed && code == -1:
		case !p.stopped.IsZero() && code == 0:
		case !p.stopped.IsZero() && code == exitFailure && r.hadOutage(span{p.stopped, p.EndedAt}):
			r.t.Logf("worker %d gave up while stopping in an outage: %s", p.Pid, p.lastLine())
		case !p.hasStarted() && code == exitFailure && r.hadOutage(span{p.began, p.EndedAt}):
			r.t.Logf("worker %d gave up while starting in an outage: %s", p.Pid, p.lastLine())
		default:
			failures = append(failures, fmt.Sprintf("worker %d ended with %v: %s", p.Pid, p.State, p.lastLine()))
		}
	}
	return failures
}

func (r *round) hadOutage(during span) bool {
	return slices.ContainsFunc(r.outages, func(o span) bool { return o.from.Before(during.to) && during.from.Before(o.to) })
}

// tend wakes the workers that are due, and replaces those that have gone.
func (r *round) tend() {
	staying := 0
	for _, p := range r.workers {
		if !p.wakes.IsZero() && time.Now().After(p.wakes) {
			r.note("wake worker %d", p.Pid)
			p.signal(syscall.SIGCONT)
			p.wakes = time.Time{}
		}
		if p.stays() {
			staying++
		}
	}
	if len(r.workers) > 200 {
		r.t.Fatalf("workers keep failing: %s", r.workers[len(r.workers)-1-minWorkers].lastLine())
	}
	for ; staying < r.staff; staying++ {
		r.addWorker()
	}
}

func (r *round) addWorker() {
	p := startProcess(r.t, r.job)
	r.workers = append(r.workers, p)
	r.note("start worker %d", p.Pid)
}

func (r *round) await(what string, condition func() bool) {
	r.t.Helper()
	testkit.Await(r.t, what, func() bool {
		r.tend()
		return condition()
	})
}

func (r *round) pause(length time.Duration) {
	began := time.Now()
	r.await("a pause is over", func() bool { return time.Since(began) >= length })
}

func (r *round) note(format string, args ...any) {
	r.diary.Logger().Info(fmt.Sprintf(format, args...))
}

// keepEvidence leaves the output of a failed round, with the logs of the test and the workers.
func (r *round) keepEvidence() {
	if !r.t.Failed() {
		testkit.Must(r.t, os.RemoveAll(r.job.Folder))
		return
	}
	logs := map[string]string{"faults.log": r.diary.String()}
	for _, p := range r.workers {
		logs[fmt.Sprintf("worker-%d.log", p.Pid)] = p.log.String()
	}
	for name, text := range logs {
		testkit.Must(r.t, os.WriteFile(filepath.Join(r.job.Folder, name), []byte(text), 0o600))
	}
	r.t.Logf("the output and the logs are in %s", r.job.Folder)
}
