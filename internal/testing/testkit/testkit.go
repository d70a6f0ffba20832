// Package testkit holds the few helpers that tests of several packages share.
package testkit

import (
	"bytes"
	"context"
	"flag"
	"io"
	"log/slog"
	"net"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// Await polls until a condition holds, and fails the test after a minute.
func Await(t testing.TB, what string, condition func() bool) {
	t.Helper()
	ticker := time.NewTicker(10 * time.Millisecond)
	defer ticker.Stop()
	for deadline := time.Now().Add(time.Minute); !condition(); <-ticker.C {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

// Must fails the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Open returns what open makes of a config, and closes it when the test ends.
func Open[C any, T io.Closer](t testing.TB, open func(C) (T, error), config C) T {
	t.Helper()
	opened, err := open(config)
	Must(t, err)
	t.Cleanup(func() { _ = opened.Close() })
	return opened
}

// Size picks the size of a long test: the first with -short, as make race and make integration run it.
func Size[T any](short, full T) T {
	if testing.Short() {
		return short
	}
	return full
}

// WantError fails the test unless the error's text holds every part.
func WantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("got no error, want one with %q", parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("the error lacks %q: %v", part, err)
		}
	}
}

// A Log is a buffer that can be read while it is written.
type Log struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// Has says whether the log holds a text.
func (l *Log) Has(text string) bool { return strings.Contains(l.String(), text) }

// Logger returns a logger that writes to the log.
func (l *Log) Logger() *slog.Logger { return slog.New(slog.NewTextHandler(l, nil)) }

// A Run is a function that runs in the background until it returns or the test ends.
type Run struct {
	cancel context.CancelFunc
	done   chan struct{}
	err    error
}

// Start calls run in the background.
func Start(t testing.TB, run func(context.Context) error) *Run {
	ctx, cancel := context.WithCancel(t.Context())
	r := &Run{cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(r.done)
		r.err = run(ctx)
	}()
	t.Cleanup(func() { _ = r.Stop() })
	return r
}

// Ended says whether the function has returned.
func (r *Run) Ended() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

// waitLimit makes a job that should have ended fail its test. In a bubble it would tick for ever.
const waitLimit = 30 * time.Minute

// Wait returns the function's result.
func (r *Run) Wait() error {
	select {
	case <-r.done:
		return r.err
	case <-time.After(waitLimit):
		panic("the function is still running after " + waitLimit.String())
	}
}

// Cancel ends the function's context.
func (r *Run) Cancel() { r.cancel() }

// Stop cancels and waits.
func (r *Run) Stop() error {
	r.cancel()
	return r.Wait()
}

// RunAtOnce lets at least so many parallel tests run, unless -parallel says otherwise. It is for the TestMain of tests that mostly wait.
func RunAtOnce(tests int) {
	_ = flag.Set("test.parallel", strconv.Itoa(max(tests, runtime.GOMAXPROCS(0)))) // a number is valid
}

// Together runs subtests all at once, however few cores there are. It is for tests that mostly wait for a server.
func Together[T any](t *testing.T, cases map[string]T, test func(*testing.T, T)) {
	var all sync.WaitGroup
	for name, c := range cases {
		all.Go(func() { t.Run(name, func(t *testing.T) { test(t, c) }) })
	}
	all.Wait()
}

// Relay listens at an address until the test ends, and lets serve stand between each client and a server.
func Relay(t testing.TB, address, server string, serve func(client, server net.Conn)) string {
	listener, err := net.Listen("tcp", address)
	Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go func() {
				defer client.Close()
				if upstream, err := net.Dial("tcp", server); err == nil {
					defer upstream.Close()
					serve(client, upstream)
				}
			}()
		}
	}()
	return listener.Addr().String()
}

// Pipe copies what one connection receives to another, which it then closes.
func Pipe(to, from net.Conn) {
	_, _ = io.Copy(to, from) // The two ends see a failure.
	_ = to.Close()
}
