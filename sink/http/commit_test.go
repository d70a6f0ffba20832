package http_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/checkpoint/memory"
	"github.com/sluice/sluice/internal/testing/fakes"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink"
	httpsink "github.com/sluice/sluice/sink/http"
)

func TestWhatEachStatusMeans(t *testing.T) {
	elsewhere := serve(t, nil)
	meaning := func(status int, retryAfter string, refusals ...int) string {
		s := serve(t, func(_ request, h http.Header) (int, string) {
			h["Location"], h["Retry-After"] = []string{elsewhere.URL}, []string{retryAfter}
			return status, ""
		})
		err := commit(t, numbers(httpsink.Config{URL: s.URL, RefusalStatuses: refusals}), 1)
		switch _, refused := errors.AsType[sink.Refusals](err); {
		case err == nil:
			return "accepted"
		case refused:
			return "refused"
		case errors.Is(err, sink.ErrPermanent):
			return "stopped"
		}
		return "retried"
	}
	for want, statuses := range map[string][]int{
		"accepted": {200, 202, 204}, "refused": {400, 413, 422}, "retried": {408, 409, 425, 429, 500, 503},
		"stopped": {301, 302, 307, 401, 403, 404, 405, 414, 415, 431},
	} {
		for _, status := range statuses {
			if got := meaning(status, ""); got != want {
				t.Errorf("status %d: %s, want %s", status, got, want)
			}
		}
	}
	wantEqual(t, []string{meaning(413, "0"), meaning(403, "0"), meaning(409, "", 409), meaning(400, "", 409)}, "retried", "retried", "refused", "stopped")
	wantEqual(t, elsewhere.bodies())
}

func TestRetryAfterHoldsBackEveryTask(t *testing.T) {
	testkit.Together(t, map[string]http.Header{
		"seconds":               {"Retry-After": {"1"}},
		"date on a wrong clock": {"Retry-After": {"Mon, 01 Jan 2001 00:00:01 GMT"}, "Date": {"Mon, 01 Jan 2001 00:00:00 GMT"}},
	}, func(t *testing.T, header http.Header) {
		s := serve(t, func(r request, h http.Header) (int, string) {
			h["Retry-After"], h["Date"] = header["Retry-After"], header["Date"]
			if r.body == "[1]" {
				return http.StatusTooManyRequests, ""
			}
			return http.StatusOK, ""
		})
		to, began := numbers(httpsink.Config{URL: s.URL}), time.Now()
		testkit.WantError(t, commit(t, to, 1), "429", "pause of 1s")
		testkit.Must(t, commit(t, to, 2))
		if time.Since(began) < time.Second {
			t.Errorf("the next request came after %v", time.Since(began))
		}
	})
}

func TestALongPauseIsCappedAndCanBeCancelled(t *testing.T) {
	s := serve(t, func(_ request, h http.Header) (int, string) {
		h.Set("Retry-After", "99999999999999999999")
		return http.StatusServiceUnavailable, ""
	})
	to := numbers(httpsink.Config{URL: s.URL})
	testkit.WantError(t, commit(t, to, 1), "pause of 1h0m0s")
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	testkit.WantError(t, open(t, to, taskNamed("b")).Commit(ctx, output(t, to, 1, 2)), "deadline")
	wantEqual(t, s.bodies(), "[1]")
}

func TestARetrySendsOnlyWhatIsLeft(t *testing.T) {
	for checkpoint := range int64(2) {
		var calls atomic.Int64
		s := serve(t, func(request, http.Header) (int, string) {
			if calls.Add(1) == 2 {
				return http.StatusServiceUnavailable, ""
			}
			return http.StatusOK, ""
		})
		to := numbers(httpsink.Config{URL: s.URL, BatchSize: 2})
		w, out := open(t, to, taskNamed("a")), output(t, to, checkpoint, upTo(5)...)
		testkit.WantError(t, w.Commit(t.Context(), out), "503")
		testkit.Must(t, w.Commit(t.Context(), out))
		wantEqual(t, s.bodies(), "[0,1]", "[2,3]", "[2,3]", "[4]")
		if s.requests()[1].key != s.requests()[2].key {
			t.Error("the retry has another key")
		}
	}
}

func TestKeysSetApartAllButRepeats(t *testing.T) {
	s := serve(t, nil)
	send := func(w sink.Writer, checkpoint int64, values ...int) {
		testkit.Must(t, w.Commit(t.Context(), output(t, numbers(httpsink.Config{}), checkpoint, values...)))
	}
	to, otherJob, otherSink := numbers(httpsink.Config{URL: s.URL, BatchSize: 1}), taskNamed("a"), taskNamed("a")
	otherJob.Job.ID, otherSink.Job.Sink = "other", "other"
	for _, task := range []sink.Task{taskNamed("a"), taskNamed("b"), otherJob, otherSink} {
		send(open(t, to, task), 1, 7, 7)
	}
	w := open(t, to, taskNamed("a"))
	send(w, 1, 8)
	send(w, 2, 7)
	send(w, 0, 7)
	send(w, 0, 7)
	send(open(t, to, taskNamed("a")), 0, 7)
	send(open(t, to, taskNamed("a")), 0, 7)
	send(open(t, numbers(httpsink.Config{URL: s.URL + "?token=new", BatchSize: 1}), taskNamed("a")), 1, 7, 7)
	if got := len(taken[int](t, s)); got != 14 || len(s.requests()) != 16 {
		t.Errorf("%d requests have %d keys, want 16 and 14", len(s.requests()), got)
	}
	// A recovery after an upgrade must give the keys that the last release gave.
	wantEqual(t, []string{s.requests()[0].key}, "89c1003b-4502-8195-8666-7c0b9bf6d23d")
}

func TestRefusalsAreFoundCheaply(t *testing.T) {
	for _, c := range []struct {
		bad                       string
		refused, requests, rounds int
	}{{"777", 1, 22, 2}, {"[", 1000, 1600, 8}} {
		s := serve(t, func(r request, _ http.Header) (int, string) {
			if strings.Contains(r.body, c.bad) {
				return http.StatusBadRequest, ""
			}
			return http.StatusOK, ""
		})
		to := numbers(httpsink.Config{URL: s.URL, BatchSize: 1000})
		w, out, rounds := open(t, to, taskNamed("a")), output(t, to, 1, upTo(1000)...), 1
		for err := w.Commit(t.Context(), out); err != nil; err, rounds = w.Commit(t.Context(), out), rounds+1 {
			refusals, ok := errors.AsType[sink.Refusals](err)
			if !ok || rounds == 1 && len(refusals) > 16 {
				t.Fatal(err)
			}
			for _, r := range refusals {
				wantEqual(t, []string{r.Record}, fmt.Sprint(r.Index))
				out.Records[r.Index] = nil
			}
		}
		if got := len(taken[int](t, s)); got != 1000-c.refused || len(s.requests()) > c.requests || rounds > c.rounds {
			t.Errorf("%d records arrived after %d requests in %d rounds, want %+v", got, len(s.requests()), rounds, c)
		}
	}
}

func TestNothingOvertakesARefusalThatMayStopTheJob(t *testing.T) {
	for _, config := range []httpsink.Config{{Format: httpsink.Single}, {BatchSize: 4}} {
		s := serve(t, func(r request, _ http.Header) (int, string) {
			if strings.Contains(r.body, "1") {
				return http.StatusBadRequest, ""
			}
			return http.StatusOK, ""
		})
		config.URL = s.URL
		testkit.WantError(t, commit(t, numbers(config), upTo(8)...), "refuses 1 of")
		if bodies := s.bodies(); strings.Trim(bodies[len(bodies)-1], "[]") != "1" {
			t.Errorf("the requests are %q, want the refused record last", bodies)
		}
	}
}

func TestConcurrencyIsBoundedAcrossTasks(t *testing.T) {
	for _, c := range []struct {
		tasks, peak int
		unordered   bool
	}{{1, 1, false}, {1, 3, true}, {6, 3, false}, {6, 3, true}} {
		var inFlight atomic.Int64
		filled := make(chan struct{})
		fill := sync.OnceFunc(func() { close(filled) })
		s := serve(t, func(request, http.Header) (int, string) {
			defer inFlight.Add(-1)
			if n := int(inFlight.Add(1)); n > c.peak {
				t.Errorf("%d requests are in flight with %+v", n, c)
			} else if n == c.peak {
				fill()
			}
			<-filled
			return http.StatusOK, ""
		})
		to := numbers(httpsink.Config{URL: s.URL, BatchSize: 1, Concurrency: 3, Unordered: c.unordered})
		var tasks sync.WaitGroup
		for task := range c.tasks {
			w, out := open(t, to, taskNamed(fmt.Sprint(task))), output(t, to, 1, upTo(50)...)
			tasks.Go(func() { _ = w.Commit(t.Context(), out) })
		}
		tasks.Wait()
		if len(taken[int](t, s)) != 50*c.tasks {
			t.Errorf("%d records arrived with %+v", len(taken[int](t, s)), c)
		}
	}
}

// The first worker dies in the middle of a commit, after a refusal has been saved.
func TestACrashedPipelineRepeatsWithTheSameKeys(t *testing.T) {
	const count, bad = 900, 123
	topic, store := fakes.NewTopic[int](1), memory.New()
	topic.Bounded = true
	topic.Append(0, upTo(count)...)
	var recovering atomic.Bool
	s := serve(t, func(r request, _ http.Header) (int, string) {
		switch {
		case strings.Contains(r.body, fmt.Sprint(bad)):
			return http.StatusBadRequest, ""
		case strings.Contains(r.body, "555") && !recovering.Load():
			return http.StatusServiceUnavailable, ""
		}
		return http.StatusOK, ""
	})
	work := func() error {
		p := pipelines.New(pipelines.Config{Name: "test", Store: store, Interval: time.Hour, SkipBadRecords: true, Logger: new(testkit.Log).Logger()})
		pipelines.To(pipelines.From(p, "in", topic), "out", crashing{numbers(httpsink.Config{URL: s.URL, BatchSize: 100})})
		return p.Run(t.Context())
	}
	testkit.WantError(t, work(), "crashed")
	before := len(s.requests())
	recovering.Store(true)
	testkit.Must(t, work())

	if first, again := s.requests()[0], s.requests()[before]; first.key != again.key || first.body != again.body {
		t.Errorf("the recovery began with key %s, want %s", again.key, first.key)
	}
	wantEqual(t, taken[int](t, s), slices.Delete(upTo(count), bad, bad+1)...)
}

// crashing ends its worker at the first outage, with no further checkpoint.
type crashing struct{ sink.Sink[int] }

type crashingWriter struct{ sink.Writer }

func (c crashing) Open(ctx context.Context, task sink.Task, saved []byte) (sink.Writer, error) {
	w, err := c.Sink.Open(ctx, task, saved)
	return crashingWriter{w}, err
}

func (w crashingWriter) Commit(ctx context.Context, out sink.Output) error {
	err := w.Writer.Commit(ctx, out)
	if _, refused := errors.AsType[sink.Refusals](err); err == nil || refused {
		return err
	}
	return fmt.Errorf("%w: crashed", sink.ErrPermanent)
}
