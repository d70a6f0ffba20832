package status_test

import (
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testing/fakes"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
)

const unavailable = http.StatusServiceUnavailable

func (w *worker) wantProbe(path string, code int, part string) {
	w.t.Helper()
	if reply := w.get(path); reply.Code != code || !strings.Contains(reply.Body.String(), part) {
		w.t.Fatalf("%s gives %d %q, want %d and %q", path, reply.Code, reply.Body, code, part)
	}
}

func TestAnOutageFailsReadinessAloneAndOnlyWhileItLasts(t *testing.T) {
	for fault, named := range map[string]string{"broker": "queue 1: down", "store": "checkpoint store", "sink": `sink "out"`} {
		t.Run(fault, func(t *testing.T) {
			inBubble(t, func(t *testing.T, r *rig) {
				var toStore, toSink fakes.Wire
				r.config.Store = toStore.Store(r.config.Store)
				r.flow()
				w := r.start(func(in pipelines.Stream[int]) { pipelines.To(in, "out", r.table.Via(&toSink)) })
				elapse(2 * time.Second)
				w.wantProbe("/readyz", http.StatusOK, "running")

				map[string]func(){"broker": func() { r.topic.SetOutage(1, errors.New("down")) }, "store": toStore.Cut, "sink": toSink.Cut}[fault]()
				for range 12 {
					elapse(30 * time.Second)
					w.wantProbe("/readyz", unavailable, named)
					w.wantProbe("/healthz", http.StatusOK, "ok")
				}
				w.wantMetrics(`sluice_ready{sluice_job="test"} 0`)

				r.topic.SetOutage(1, nil)
				toStore.Mend()
				toSink.Mend()
				elapse(10 * time.Second)
				w.wantProbe("/readyz", http.StatusOK, "running")
				if s := w.status(); len(s.Errors) != 1 || fault != "broker" && s.Retries[s.Errors[0].Subject] < 100 {
					t.Errorf("got errors %+v and retries %v", s.Errors, s.Retries)
				}
			})
		})
	}
}

func TestAStuckStageFailsReadinessAndThenLiveness(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		var delay atomic.Int64
		r.flow()
		w := r.start(func(in pipelines.Stream[int]) {
			pipelines.To(in, "out", slowSink{r.table.Via(nil), func() time.Duration { return time.Duration(delay.Swap(0)) }})
		})
		delay.Store(int64(6 * time.Minute))
		elapse(30 * time.Second)
		w.wantProbe("/readyz", unavailable, "held up its checkpoint")
		w.wantProbe("/healthz", http.StatusOK, "ok")
		elapse(5 * time.Minute)
		w.wantProbe("/healthz", unavailable, "held up its checkpoint")
		if age := w.status().Checkpoints.Age; age < 325 {
			t.Errorf("the checkpoint's age is %v s", age)
		}
		elapse(time.Minute)
		w.wantProbe("/healthz", http.StatusOK, "ok")
	})
}

// slowToLoad takes six minutes to come back from a checkpoint.
type slowToLoad struct{}

func (slowToLoad) MarshalBinary() ([]byte, error) { return []byte{1}, nil }

func (*slowToLoad) UnmarshalBinary([]byte) error {
	<-time.After(6 * time.Minute)
	return nil
}

func TestALongLoadOfStateIsNotReadyButLive(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		keyed := func(in pipelines.Stream[int]) {
			keep := operators.Fold(func(s slowToLoad, _ int) (slowToLoad, error) { return s, nil })
			updates := operators.Running(operators.KeyBy(in, func(n int) int { return n }), "keep", keep)
			r.copying(operators.Map(updates, "keys", func(u operators.Update[int, slowToLoad]) (int, error) { return u.Key, nil }))
		}
		r.topic.Append(0, 1)
		first := r.start(keyed)
		elapse(2 * time.Second)
		testkit.Must(t, first.run.Stop())

		w := r.start(keyed)
		elapse(5*time.Minute + 30*time.Second)
		w.wantProbe("/healthz", http.StatusOK, "ok")
		w.wantProbe("/readyz", unavailable, "loading its state")
		elapse(time.Minute)
		w.wantProbe("/readyz", http.StatusOK, "running")
	})
}

func TestAStandbyIsReadyAndAStoppedWorkerIsNot(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		keyed := func(in pipelines.Stream[int]) { r.copying(totals(in, sum)) }
		first := r.start(keyed)
		elapse(time.Second)
		second := r.start(keyed)
		elapse(time.Second)
		second.wantProbe("/readyz", http.StatusOK, "standby")
		testkit.Must(t, first.run.Stop())
		first.wantProbe("/readyz", unavailable, "stopped")
		first.wantProbe("/healthz", http.StatusOK, "ok")
	})
}

func TestAFailedJobIsNotLiveAndKeepsItsSecrets(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.topic.Append(0, 1)
		w := r.start(func(in pipelines.Stream[int]) {
			r.copying(operators.Map(in, "ask", func(int) (int, error) {
				return 0, errors.New(`Get "https://app:hunter2@rates.example/eur?key=hunter2": EOF`)
			}))
		})
		testkit.WantError(t, w.run.Wait(), "hunter2")
		w.wantProbe("/healthz", unavailable, "rates.example/eur")
		for _, path := range []string{"/status", "/healthz", "/readyz", "/metrics"} {
			if body := w.get(path).Body.String(); strings.Contains(body, "hunter2") {
				t.Errorf("%s gives %s", path, body)
			}
		}
	})
}
