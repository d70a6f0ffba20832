package main

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/sluice/sluice/internal/cli/orders"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq"
)

// The test binary stands in for sluice when this variable is set.
const actAsSluice = "SLUICE_TEST_MAIN"

const (
	exitFailure = 1
	exitUsage   = 2
)

// runTests is replaced by the integration tests, which have servers to stop afterwards.
var runTests = (*testing.M).Run

func TestMain(m *testing.M) {
	if os.Getenv(actAsSluice) != "" {
		main()
		return
	}
	testkit.RunAtOnce(4)
	os.Exit(runTests(m))
}

// A site is a folder and an environment to run sluice in.
type site struct {
	t      *testing.T
	folder string
	env    []string
	// program, if set, is another sluice than this one.
	program string
}

func newSite(t *testing.T, env ...string) *site { return &site{t: t, folder: t.TempDir(), env: env} }

type process struct {
	*exec.Cmd
	stdout, stderr testkit.Log
	exited         chan struct{}
}

func (s *site) start(args ...string) *process {
	self, err := os.Executable()
	testkit.Must(s.t, err)
	p := &process{Cmd: exec.CommandContext(s.t.Context(), cmp.Or(s.program, self), args...), exited: make(chan struct{})}
	p.Dir, p.Stdout, p.Stderr = s.folder, &p.stdout, &p.stderr
	p.Env = append(append(os.Environ(), actAsSluice+"=1", "GORACE=atexit_sleep_ms=0"), s.env...)
	testkit.Must(s.t, p.Start())
	go func() {
		defer close(p.exited)
		_ = p.Wait() // tests look at the exit code
	}()
	s.t.Cleanup(func() {
		if <-p.exited; s.t.Failed() {
			s.t.Logf("process %d:\n%s", p.Process.Pid, &p.stderr)
		}
	})
	return p
}

func (p *process) ended() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

func (p *process) kill() {
	_ = p.Process.Kill() // it may have ended
	<-p.exited
}

// wantExit waits for the process, and checks its exit code and its log.
func (p *process) wantExit(t *testing.T, code int, parts ...string) {
	t.Helper()
	<-p.exited
	if got := p.ProcessState.ExitCode(); got != code || p.stderr.Has("goroutine ") {
		t.Fatalf("got exit code %d, want %d and no stack trace", got, code)
	}
	for _, part := range parts {
		if !p.stderr.Has(part) {
			t.Errorf("the log lacks %q", part)
		}
	}
}

func totalsFile(t *testing.T) string {
	path, err := filepath.Abs("../../examples/totals/totals.yaml")
	testkit.Must(t, err)
	return path
}

func newClient(t *testing.T, config rocketmq.Config) *rocketmq.Client {
	client, err := rocketmq.NewClient(config)
	testkit.Must(t, err)
	t.Cleanup(func() { client.Close() })
	return client
}

func (s *site) wantAnswer(want orders.Answer) {
	s.t.Helper()
	if got, err := orders.Found(filepath.Join(s.folder, "out")); err != nil || got != want {
		s.t.Fatalf("got %v, %v, want %v", got, err, want)
	}
	if staged, _ := filepath.Glob(filepath.Join(s.folder, "out", ".*")); len(staged) != 1 {
		s.t.Errorf("got hidden files %v, want only the job's marker", staged)
	}
}
