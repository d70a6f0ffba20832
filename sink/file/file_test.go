package file_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testing/bubble"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/file"
)

func glob(t *testing.T, folder, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(folder, pattern))
	testkit.Must(t, err)
	return paths
}

// contents returns the text of each matching file, in the order of their names.
func contents(t *testing.T, folder, pattern string) (texts []string) {
	t.Helper()
	for _, path := range glob(t, folder, pattern) {
		text, err := os.ReadFile(path)
		testkit.Must(t, err)
		texts = append(texts, string(text))
	}
	return texts
}

// A rig is one task of a file sink.
type rig struct {
	t      *testing.T
	folder string
	sink   sink.Sink[int]
	task   sink.Task
	writer sink.Stager
	saved  []byte
}

func newRig(t *testing.T, config file.Config) *rig {
	t.Helper()
	config.Path = t.TempDir()
	r := &rig{t: t, folder: config.Path, sink: file.JSONLines[int](config), task: sink.Task{Job: sink.Job{ID: "job1", Sink: "out", New: true}, Name: "task"}}
	testkit.Must(t, r.sink.Check(t.Context(), r.task.Job))
	testkit.Must(t, r.restart())
	return r
}

// restart opens the next owner's writer and repeats the saved commit.
func (r *rig) restart() error {
	r.task.Epoch++
	w, err := r.sink.Open(r.t.Context(), r.task, r.saved)
	if err != nil {
		return err
	}
	r.t.Cleanup(func() { w.Close() })
	r.writer = w.(sink.Stager)
	return r.commit()
}

func (r *rig) stage(values ...int) {
	r.t.Helper()
	for _, value := range values {
		record, err := r.sink.Encode(nil, value)
		testkit.Must(r.t, err)
		testkit.Must(r.t, r.writer.Stage(r.t.Context(), [][]byte{record}))
	}
}

// save reports whether there was anything new to save.
func (r *rig) save(last bool) bool {
	r.t.Helper()
	prepared, err := r.writer.Prepare(r.t.Context(), last)
	testkit.Must(r.t, err)
	if bytes.Equal(prepared.State, r.saved) {
		return false
	}
	testkit.Must(r.t, prepared.Sync(r.t.Context()))
	r.saved = prepared.State
	return true
}

func (r *rig) commit() error {
	return r.writer.Commit(r.t.Context(), sink.Output{Checkpoint: 1, State: r.saved})
}

func (r *rig) checkpoint(last bool) {
	r.t.Helper()
	if r.save(last) {
		testkit.Must(r.t, r.commit())
	}
}

func (r *rig) expect(pattern string, want ...string) {
	r.t.Helper()
	if got := contents(r.t, r.folder, pattern); !slices.Equal(got, want) {
		r.t.Fatalf("%s holds %q, want %q", pattern, got, want)
	}
}

const published, staged = "*.jsonl", ".*.staged"

func TestRollsBySizeAndNamesSortInOrder(t *testing.T) {
	r := newRig(t, file.Config{RollBytes: 6})
	var want []string
	for i := 10; i < 58; i += 2 {
		r.stage(i, i+1)
		want = append(want, fmt.Sprintf("%d\n%d\n", i, i+1))
		if i > 32 { // so that both the sequence and the epoch pass 9
			r.checkpoint(false)
			testkit.Must(t, r.restart())
		}
	}
	r.checkpoint(true)
	r.expect(published, want...)
	r.expect(staged)
}

func TestRollsByAgeThroughCrashesAndSilence(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		r := newRig(t, file.Config{})
		r.stage(1)
		r.checkpoint(false)
		for range 59 {
			time.Sleep(time.Second)
			testkit.Must(t, r.restart())
			r.checkpoint(false)
		}
		time.Sleep(time.Second - time.Millisecond)
		if r.save(false) {
			t.Fatal("the state changed, though nothing happened")
		}
		r.expect(published)
		time.Sleep(time.Millisecond)
		r.checkpoint(false)
		r.expect(published, "1\n")

		time.Sleep(time.Hour)
		r.checkpoint(false)
		r.checkpoint(true)
		r.expect(published, "1\n")
		r.expect(staged)
	})
}

func TestStageBesideSyncAndCommit(t *testing.T) {
	r := newRig(t, file.Config{RollBytes: 12})
	var want strings.Builder
	done := make(chan error, 1)
	done <- nil
	for i := range 40 {
		r.stage(i, i)
		fmt.Fprintf(&want, "%d\n%d\n", i, i)
		testkit.Must(t, <-done)
		prepared, err := r.writer.Prepare(t.Context(), i == 39)
		testkit.Must(t, err)
		go func() {
			err := prepared.Sync(t.Context())
			if err == nil {
				err = r.writer.Commit(t.Context(), sink.Output{Checkpoint: 1, State: prepared.State})
			}
			done <- err
		}()
	}
	testkit.Must(t, <-done)
	if got := strings.Join(contents(t, r.folder, published), ""); got != want.String() {
		t.Fatalf("got %q", got)
	}
}

func TestJobsAndSinksShareAFolder(t *testing.T) {
	first := newRig(t, file.Config{})
	first.stage(7)
	first.checkpoint(false)
	rigs := []*rig{first}
	for _, task := range []sink.Task{
		{Job: sink.Job{ID: "job11", Sink: "out", New: true}, Name: "task"},
		{Job: sink.Job{ID: "job1", Sink: "outt", New: true}, Name: "ask"},
		{Job: sink.Job{ID: "job1", Sink: "out"}, Name: "../other"},
	} {
		r := &rig{t: t, folder: first.folder, sink: first.sink, task: task}
		testkit.Must(t, r.sink.Check(t.Context(), task.Job))
		testkit.Must(t, r.restart())
		testkit.Must(t, r.restart())
		r.stage(7)
		r.checkpoint(false)
		rigs = append(rigs, r)
	}
	for _, r := range rigs {
		r.checkpoint(true)
	}
	first.expect(published, "7\n", "7\n", "7\n", "7\n")
}

type indented struct{}

func (indented) MarshalJSON() ([]byte, error) {
	return []byte("{\r\n  \"a\": [\n 1,\n \"x\\ny\" ]\n}\n"), nil
}

func TestRecordIsOneLine(t *testing.T) {
	got, err := file.JSONLines[[]any](file.Config{}).Encode([]byte("earlier\n"), []any{indented{}, json.RawMessage("[\n2\n]"), "\n"})
	if want := "earlier\n" + `[{"a":[1,"x\ny"]},[2],"\n"]` + "\n"; err != nil || string(got) != want {
		t.Fatalf("got %q, %v; want %q", got, err, want)
	}
}

func TestDescribeNamesEveryFault(t *testing.T) {
	_, err := file.JSONLines[int](file.Config{RollAfter: -time.Second, RollBytes: -5, Compression: "lz4"}).Describe()
	for _, want := range []string{"no path", "-1s", "-5 bytes", "lz4"} {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%v does not say %q", err, want)
		}
	}
}
