package stdout_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/sinktest"
	"github.com/sluice/sluice/sink/stdout"
)

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func commit(ctx context.Context, s sink.Sink[string], values ...string) error {
	var output sink.Output
	for _, value := range values {
		record, err := s.Encode(nil, value)
		if err != nil {
			return err
		}
		output.Records = append(output.Records, record)
	}
	w, err := s.Open(ctx, sink.Task{}, nil)
	if err != nil {
		return err
	}
	return errors.Join(w.Commit(ctx, output), w.Close())
}

func TestConformance(t *testing.T) {
	sinktest.Run(t, func(t *testing.T) sinktest.Target {
		var out bytes.Buffer
		return sinktest.Target{
			Sink: stdout.NewWriter(&out, codec.JSON[sinktest.Record]()),
			Visible: func() (records []sinktest.Record) {
				for line := range bytes.Lines(out.Bytes()) {
					var record sinktest.Record
					if err := json.Unmarshal(line, &record); err != nil {
						t.Fatalf("line %q: %v", line, err)
					}
					records = append(records, record)
				}
				return records
			},
		}
	})
}

func TestRecordIsOneLine(t *testing.T) {
	got, err := stdout.New(codec.String()).Encode([]byte("earlier\n"), "a\nb\n")
	if want := "earlier\n" + `a\nb\n` + "\n"; err != nil || string(got) != want {
		t.Fatalf("got %q, %v; want %q", got, err, want)
	}
}

func TestLinesOfTasksDoNotMix(t *testing.T) {
	var out []byte
	s := stdout.NewWriter(writerFunc(func(p []byte) (int, error) {
		for _, b := range p {
			out = append(out, b)
			runtime.Gosched()
		}
		return len(p), nil
	}), codec.String())
	var tasks sync.WaitGroup
	lines := []string{"aaaaaaaa", "bbbbbbbb", "cccccccc"}
	for _, line := range lines {
		tasks.Go(func() {
			for range 50 {
				if err := commit(t.Context(), s, line); err != nil {
					t.Error(err)
				}
			}
		})
	}
	tasks.Wait()
	for _, line := range lines {
		if n := strings.Count(string(out), line+"\n"); n != 50 {
			t.Errorf("%d whole lines of %s, want 50", n, line)
		}
	}
}

func TestFailedWriteLeavesNoBrokenLine(t *testing.T) {
	var out bytes.Buffer
	room := []int{6, 0, 1, 100}
	s := stdout.NewWriter(writerFunc(func(p []byte) (int, error) {
		n, _ := out.Write(p[:min(len(p), room[0])])
		room = room[1:]
		if n < len(p) {
			return n, syscall.ENOSPC
		}
		return n, nil
	}), codec.String())
	for range 3 {
		if err := commit(t.Context(), s, "one", "three"); err == nil || errors.Is(err, sink.ErrPermanent) {
			t.Fatalf("a full disk gave %v, want an error to retry", err)
		}
	}
	if err := commit(t.Context(), s, "one", "three"); err != nil || out.String() != "one\nthree\none\nthree\n" {
		t.Fatalf("got %q, %v", &out, err)
	}
}

func TestClosedPipeIsPermanent(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	r.Close()
	if err := commit(t.Context(), stdout.NewWriter(w, codec.String()), "x"); !errors.Is(err, sink.ErrPermanent) {
		t.Fatalf("got %v", err)
	}
}

func TestStuckReaderDoesNotOutlastTheContext(t *testing.T) {
	r, w := io.Pipe()
	defer r.Close()
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, _ = r.Read(make([]byte, 1))
		cancel()
	}()
	s := stdout.NewWriter(w, codec.String())
	for range 2 { // while writing, and while waiting for that write
		if err := commit(ctx, s, "more than a byte"); !errors.Is(err, context.Canceled) {
			t.Fatalf("got %v", err)
		}
	}
}
