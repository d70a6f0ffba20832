package http_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/sink"
	httpsink "github.com/sluice/sluice/sink/http"
)

type request struct {
	*http.Request
	key, body string
	status    int
}

// A server notes each request with the status that it got.
type server struct {
	*httptest.Server
	mu   sync.Mutex
	seen []request
}

// serve takes a function that gives the status and the body of a response.
func serve(t *testing.T, respond func(request, http.Header) (int, string)) *server {
	s := new(server)
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		got, reply := request{r, r.Header.Get("Idempotency-Key"), string(body), http.StatusOK}, ""
		if respond != nil {
			got.status, reply = respond(got, w.Header())
		}
		s.mu.Lock()
		s.seen = append(s.seen, got)
		s.mu.Unlock()
		w.WriteHeader(got.status)
		_, _ = io.WriteString(w, reply)
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *server) requests() []request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.seen)
}

func (s *server) bodies() (bodies []string) {
	for _, r := range s.requests() {
		bodies = append(bodies, r.body)
	}
	return bodies
}

// taken returns the elements of the accepted arrays, as a server that remembers keys would keep them.
func taken[T any](t *testing.T, s *server) (all []T) {
	bodies := map[string]string{}
	for _, r := range s.requests() {
		if body, known := bodies[r.key]; known && body != r.body {
			t.Errorf("the key %s stands for both %s and %s", r.key, body, r.body)
		} else if !known && r.status == http.StatusOK {
			var batch []T
			testkit.Must(t, json.Unmarshal([]byte(r.body), &batch))
			all, bodies[r.key] = append(all, batch...), r.body
		}
	}
	return all
}

func taskNamed(name string) sink.Task {
	return sink.Task{Job: sink.Job{ID: "job", Sink: "out"}, Name: name, Held: context.Cause}
}

func open[T any](t *testing.T, to sink.Sink[T], task sink.Task) sink.Writer {
	t.Helper()
	_, err := to.Describe()
	testkit.Must(t, err)
	w, err := to.Open(t.Context(), task, nil)
	testkit.Must(t, err)
	t.Cleanup(func() { _ = w.Close() })
	return w
}

func output[T any](t *testing.T, to sink.Sink[T], checkpoint int64, values ...T) sink.Output {
	t.Helper()
	out := sink.Output{Checkpoint: checkpoint}
	for _, value := range values {
		record, err := to.Encode(nil, value)
		testkit.Must(t, err)
		out.Records = append(out.Records, record)
	}
	return out
}

func commit[T any](t *testing.T, to sink.Sink[T], values ...T) error {
	t.Helper()
	return open(t, to, taskNamed("a")).Commit(t.Context(), output(t, to, 1, values...))
}

func numbers(config httpsink.Config) sink.Sink[int] { return httpsink.New(config, codec.JSON[int]()) }

func upTo(n int) []int {
	list := make([]int, n)
	for i := range list {
		list[i] = i
	}
	return list
}

func wantEqual[T comparable](t *testing.T, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
