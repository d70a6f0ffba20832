package file_test

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/checkpoint/checkpointtest"
	"github.com/sluice/sluice/checkpoint/file"
	"github.com/sluice/sluice/internal/testing/testkit"
)

func TestConformance(t *testing.T) {
	checkpointtest.RunExclusive(t, file.New(filepath.Join(t.TempDir(), "new", "folder", "job.db")))
}

func expectError(t *testing.T, err, want error, words string) {
	t.Helper()
	if !errors.Is(err, want) || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %v, want %q with the words %q", err, want, words)
	}
}

func open(t *testing.T, path string) checkpoint.Session {
	t.Helper()
	session, err := file.New(path).Open(t.Context(), checkpoint.Job{Key: "job"})
	testkit.Must(t, err)
	t.Cleanup(func() { session.Close() })
	return session
}

func acquire(t *testing.T, session checkpoint.Session, task string) (checkpoint.Lease, checkpoint.Checkpoint) {
	t.Helper()
	member := checkpoint.Member{ID: "worker", Token: fmt.Sprint(os.Getpid()), TTL: time.Hour}
	_, err := session.Renew(t.Context(), member)
	testkit.Must(t, err)
	lease, last, err := session.Acquire(t.Context(), member, task)
	testkit.Must(t, err)
	return lease, last
}

func numbered(number int64) checkpoint.Checkpoint {
	return checkpoint.Checkpoint{Number: number, Data: bytes.Repeat(fmt.Append(nil, number, " "), int(number%7)*500)}
}

const workerPath = "SLUICE_TEST_WORKER_PATH"

// commitUntilKilled is the other process. It prints the number of each checkpoint that it has stored.
func commitUntilKilled(t *testing.T, path string) {
	session := open(t, path)
	lease, last := acquire(t, session, "task")
	for number := last.Number + 1; ; number++ {
		testkit.Must(t, session.Commit(t.Context(), lease, numbered(number)))
		fmt.Println(number)
	}
}

func TestSecondProcessAndKill(t *testing.T) {
	if path := os.Getenv(workerPath); path != "" {
		commitUntilKilled(t, path)
	}
	path := filepath.Join(t.TempDir(), "job.db")
	for round := range int64(5) {
		worker := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		worker.Env = append(os.Environ(), workerPath+"="+path)
		pipe, err := worker.StdoutPipe()
		testkit.Must(t, err)
		testkit.Must(t, worker.Start())
		output := bufio.NewReader(pipe)
		var acknowledged int64
		for range 1 + 3*round {
			_, err := fmt.Fscanln(output, &acknowledged)
			testkit.Must(t, err)
		}
		if round == 0 {
			_, err := file.New(path).Open(t.Context(), checkpoint.Job{Key: "job"})
			expectError(t, err, checkpoint.ErrUnusable, "redis://")
		}
		testkit.Must(t, worker.Process.Kill())
		for err == nil {
			_, err = fmt.Fscanln(output, &acknowledged)
		}
		_, _ = io.Copy(io.Discard, output)
		_ = worker.Wait()

		// The dead worker asked to be present for an hour.
		session := open(t, path)
		lease, last := acquire(t, session, "task")
		if lease.Epoch != 2*round+2 || last.Number < acknowledged || !bytes.Equal(last.Data, numbered(last.Number).Data) {
			t.Fatalf("round %d: epoch %d and checkpoint %d of %d bytes, after %d was acknowledged", round, lease.Epoch, last.Number, len(last.Data), acknowledged)
		}
		testkit.Must(t, session.Close())
	}
}

func TestRacingCreatorsGetOneSession(t *testing.T) {
	store := file.New(filepath.Join(t.TempDir(), "job.db"))
	var errs [4]error
	var race sync.WaitGroup
	for i := range errs {
		race.Go(func() {
			var session checkpoint.Session
			session, errs[i] = store.Open(t.Context(), checkpoint.Job{Key: "job"})
			if errs[i] == nil {
				t.Cleanup(func() { session.Close() })
			}
		})
	}
	race.Wait()
	opened := 0
	for _, err := range errs {
		if err == nil {
			opened++
		} else {
			expectError(t, err, checkpoint.ErrUnusable, "another process")
		}
	}
	if opened != 1 {
		t.Fatalf("%d sessions are open", opened)
	}
}

func TestConcurrentCommitsAreAllKept(t *testing.T) {
	path := filepath.Join(t.TempDir(), "job.db")
	session := open(t, path)
	var tasks sync.WaitGroup
	for i := range 16 {
		lease, _ := acquire(t, session, fmt.Sprint(i))
		tasks.Go(func() {
			for number := range int64(10) {
				if err := session.Commit(t.Context(), lease, numbered(number+1)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	tasks.Wait()
	testkit.Must(t, session.Close())
	session = open(t, path)
	for i := range 16 {
		if _, last := acquire(t, session, fmt.Sprint(i)); last.Number != 10 || !bytes.Equal(last.Data, numbered(10).Data) {
			t.Errorf("task %d is at checkpoint %d", i, last.Number)
		}
	}
}

func TestUnusablePath(t *testing.T) {
	folder := t.TempDir()
	testkit.Must(t, os.WriteFile(filepath.Join(folder, "file"), nil, 0o600))
	for _, path := range []string{"", folder, filepath.Join(folder, "file", "job.db")} {
		_, err := file.New(path).Open(t.Context(), checkpoint.Job{Key: "job"})
		expectError(t, err, checkpoint.ErrUnusable, "check its path")
	}
}
