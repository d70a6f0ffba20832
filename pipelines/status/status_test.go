package status_test

import (
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/ThreeDotsLabs/watermill/pubsub/gochannel"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/pipelines/status"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
	"github.com/sluice/sluice/source/pull"
	"github.com/sluice/sluice/source/subscriber"
)

func (w *worker) wantMetrics(lines ...string) {
	w.t.Helper()
	text := w.get("/metrics").Body.String()
	for _, line := range lines {
		if !strings.Contains(text, "\n"+line+"\n") {
			w.t.Errorf("/metrics lacks %s:\n%s", line, text[max(strings.Index(text, "# HELP sluice"), 0):])
		}
	}
}

func TestTheHandlerIsReadOnlyAndServesBeforeTheRun(t *testing.T) {
	r := newRig(t)
	handler, err := status.Handler(r.build(r.copying))
	testkit.Must(t, err)
	w := &worker{t: t, handler: handler}
	w.wantProbe("/", http.StatusOK, "page.js")
	w.wantProbe("/status", http.StatusOK, `"stages":[]`)
	w.wantProbe("/readyz", unavailable, "stopped")
	w.wantProbe("/other", http.StatusNotFound, "")
	if policy := w.get("/").Header().Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
		t.Errorf("got the policy %q", policy)
	}
	reply := httptest.NewRecorder()
	handler.ServeHTTP(reply, httptest.NewRequest(http.MethodPost, "/status", nil))
	if reply.Code != http.StatusMethodNotAllowed {
		t.Errorf("a POST gives %d", reply.Code)
	}
}

func TestAHandlerThatComesTooLateIsRefused(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		p := r.build(r.copying)
		testkit.Start(t, p.Run)
		elapse(time.Second)
		_, err := status.Handler(p)
		testkit.WantError(t, err, "before calling Run")
		_, err = status.Handler(nil)
		testkit.WantError(t, err, "pipelines.New")
	})
}

func TestAJobThatAcknowledgesEachMessageHasStagesAndNoCheckpoints(t *testing.T) {
	bus := gochannel.NewGoChannel(gochannel.Config{Persistent: true}, nil)
	defer bus.Close()
	for _, body := range []string{"1", "2", "4"} {
		testkit.Must(t, bus.Publish("numbers", message.NewMessage(body, []byte(body))))
	}
	p := pipelines.New(pipelines.Config{Name: "test", Logger: slog.New(slog.DiscardHandler)})
	in := pipelines.From(p, "in", subscriber.New(subscriber.Config{Subscriber: bus, Topic: "numbers"}, codec.JSON[int]()))
	var failed atomic.Bool
	newRig(t).copying(operators.Filter(in, "even", func(n int) (bool, error) {
		if !failed.Swap(true) {
			return false, errors.New("the first try fails")
		}
		return n%2 == 0, nil
	}))
	w := startWatched(t, p)
	testkit.Await(t, "all is written", func() bool { s := w.status(); return s.Read == 3 && s.Written == 2 && s.Stages[2].Out == 2 })
	w.wantStages("source in from []: 4 in, 4 out", "stateless even from [in]: 4 in, 2 out", "sink out from [even]: 2 in, 2 out")
	w.wantMetrics(`sluice_stage_records_failed_total{sluice_job="test",sluice_outcome="redelivered",sluice_stage="even"} 1`)
	w.wantProbe("/readyz", http.StatusOK, "running")
	if strings.Contains(w.get("/metrics").Body.String(), "sluice_checkpoint") {
		t.Error("/metrics has checkpoints")
	}
	testkit.Must(t, bus.Publish("numbers", message.NewMessage("x", []byte("x"))))
	testkit.Await(t, "the bad message is counted", func() bool { return w.stage("in").Failed > 0 })
}

func TestFailedPullsCountAsRetries(t *testing.T) {
	t.Parallel()
	cluster := testkit.Open(t, rocketmqtest.Start, rocketmqtest.Config{})
	cluster.CreateTopic("numbers", 1)
	cluster.Brokers()[0].Append("numbers", 0, rocketmqtest.Message{Body: []byte("1")})
	var pulls atomic.Int64
	cluster.Intercept(func(r rocketmqtest.Request) (none rocketmqtest.Fault) {
		// The checks at the start pull single messages.
		if r.Kind == rocketmqtest.Pull && r.Fields["maxMsgNums"] != "1" && pulls.Add(1) <= 3 {
			return rocketmqtest.Fail(1, "not now")
		}
		return none
	})
	r := newRig(t)
	p := pipelines.New(r.config)
	r.copying(pipelines.From(p, "in", pull.New(pull.Config{NameServers: cluster.NameServers(), Topic: "numbers", Group: "copy", StopAtEnd: true}, codec.JSON[int]())))
	w := startWatched(t, p)
	testkit.Must(t, w.run.Wait())
	w.wantMetrics(`sluice_retries_total{sluice_job="test",sluice_subject="reading in"} 3`)
}

func TestAnIntruderFailsReadiness(t *testing.T) {
	t.Parallel()
	cluster := testkit.Open(t, rocketmqtest.Start, rocketmqtest.Config{})
	cluster.CreateTopic("numbers", 1)
	r := newRig(t)
	p := pipelines.New(r.config)
	r.copying(pipelines.From(p, "in", pull.New(pull.Config{NameServers: cluster.NameServers(), Topic: "numbers", Group: "copy"}, codec.JSON[int]())))
	w := startWatched(t, p)
	testkit.Await(t, "the job is ready", func() bool { return w.status().Ready })
	w.wantMetrics(`sluice_guard_violations{sluice_job="test"} 0`)

	client := testkit.Open(t, rocketmq.NewClient, rocketmq.Config{NameServers: cluster.NameServers(), ClientID: "intruder"})
	_, err := client.NewPullConsumer(t.Context(), rocketmq.PullConfig{Group: "copy", Topics: map[string]rocketmq.Filter{"numbers": {}}, Guard: rocketmq.GuardOff})
	testkit.Must(t, err)
	testkit.Await(t, "the guard sees it", func() bool { return !w.status().Ready })
	w.wantProbe("/readyz", unavailable, `"intruder"`)
	w.wantProbe("/healthz", http.StatusOK, "ok")
	w.wantMetrics(`sluice_guard_violations{sluice_job="test"} 1`)
}
