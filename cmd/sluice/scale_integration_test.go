//go:build integration

package main

import (
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testing/lab/redislab"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq"
)

// A pacedWorker is throttled by a part that can change. No part freezes it, and the whole frees it.
type pacedWorker struct {
	*process
	part atomic.Int64
}

const (
	wholePace = 100 * time.Millisecond
	// slowPace must leave a worker the time to renew its lease on a busy machine.
	slowPace = 4 * time.Millisecond
)

func startPaced(s *site) *pacedWorker {
	w := &pacedWorker{process: s.start("run", totalsFile(s.t))}
	w.pace(slowPace)
	go func() {
		for !w.Ended() {
			part := time.Duration(w.part.Load())
			if part > 0 {
				_ = w.Signal(syscall.SIGCONT)
				<-time.After(part)
			}
			if part < wholePace {
				_ = w.Signal(syscall.SIGSTOP)
				<-time.After(wholePace - part)
			}
		}
	}()
	return w
}

func (w *pacedWorker) pace(part time.Duration) { w.part.Store(int64(part)) }

// logsNext returns a condition: that one of the workers has logged a text since this call.
func logsNext(text string, workers ...*pacedWorker) func() bool {
	count := func() (n int) {
		for _, w := range workers {
			n += strings.Count(w.stderr.String(), text)
		}
		return n
	}
	before := count()
	return func() bool { return count() > before }
}

// awaitEveryQueue returns once each queue has been saved at a further offset, or is at its end.
func awaitEveryQueue(t *testing.T, client *rocketmq.Client, group, topic string) {
	queues, err := client.Queues(t.Context(), topic)
	testkit.Must(t, err)
	saved := func(queue rocketmq.Queue) int64 {
		offset, _, err := client.GroupOffset(t.Context(), group, queue)
		testkit.Must(t, err)
		return offset
	}
	before := map[rocketmq.Queue]int64{}
	for _, queue := range queues {
		before[queue] = saved(queue)
	}
	for queue, offset := range before {
		testkit.Await(t, "the job goes on in "+queue.String(), func() bool { return saved(queue) > offset || offset == manyOrders/int64(len(queues)) })
	}
}

func TestTotalsAreExactWhileWorkersComeAndGo(t *testing.T) {
	t.Parallel()
	cluster, client := withManyOrders(t)
	site := newSite(t, "NAMESRV="+cluster.NameServer, "GROUP=scale", "STORE="+redislab.Start(t).URL(), "SHUFFLE=topic")

	var saved int64
	// inMidWork waits until a change has taken effect and the job has gone on, and wants work to be left.
	inMidWork := func(change string, tookEffect func() bool) {
		t.Helper()
		testkit.Await(t, change, tookEffect)
		before := saved
		testkit.Await(t, "the job goes on after "+change, func() bool {
			saved = progress(t, client, "scale", "orders")
			return saved > before
		})
		t.Logf("%s: %d orders are saved", change, saved)
		if saved == manyOrders {
			t.Fatalf("the work was over before %s", change)
		}
	}
	haveTasks := func(workers ...*pacedWorker) func() bool {
		return func() bool {
			return !slices.ContainsFunc(workers, func(w *pacedWorker) bool { return !w.stderr.Has(" tasks=") })
		}
	}

	a := startPaced(site)
	a.pace(wholePace / 4)
	inMidWork("one worker has closed some windows", func() bool { return progress(t, client, "scale", "orders") >= manyOrders/25 })
	a.pace(slowPace)
	b, c := startPaced(site), startPaced(site)
	inMidWork("three workers share the tasks", haveTasks(b, c))

	a.Kill()
	awaitEveryQueue(t, client, "scale", "orders")
	inMidWork("two workers take over from a killed one", func() bool { return b.stderr.Has("workers=2") || c.stderr.Has("workers=2") })
	d, e := startPaced(site), startPaced(site)
	inMidWork("four workers share the tasks", haveTasks(d, e))

	takenOver := logsNext("workers=3", c, d, e)
	b.pace(0)
	inMidWork("three workers take over from a frozen one", takenOver)
	// A worker that wakes before its tasks are acquired simply keeps them.
	awaitEveryQueue(t, client, "scale", "orders")
	fenced, rejoined := logsNext("the lease lapsed", b), logsNext(" tasks=", b)
	b.pace(slowPace)
	inMidWork("the woken worker is fenced and rejoins", func() bool { return fenced() && rejoined() })

	for _, w := range []*pacedWorker{b, c, d, e} {
		w.pace(wholePace)
	}
	for _, w := range []*pacedWorker{b, c, d, e} {
		w.wantExit(t, 0, "msg=finished")
	}
	site.wantAnswer(expectedOfMany())
}
