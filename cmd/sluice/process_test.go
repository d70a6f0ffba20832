package main

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/sluice/sluice/internal/cli/orders"
	"github.com/sluice/sluice/internal/testing/lab"
	"github.com/sluice/sluice/internal/testing/lab/daemon"
	"github.com/sluice/sluice/internal/testing/testkit"
)

// The test binary stands in for sluice when this variable is set.
const actAsSluice = "SLUICE_TEST_MAIN"

const (
	exitFailure = 1
	exitUsage   = 2
)

func TestMain(m *testing.M) {
	if os.Getenv(actAsSluice) != "" {
		main()
		return
	}
	testkit.RunAtOnce(4)
	os.Exit(lab.Run(m))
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
	*daemon.Process
	stdout, stderr testkit.Log
}

func (s *site) start(args ...string) *process {
	self, err := os.Executable()
	testkit.Must(s.t, err)
	p, cmd := new(process), exec.Command(cmp.Or(s.program, self), args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = s.folder, &p.stdout, &p.stderr
	cmd.Env = append(append(os.Environ(), actAsSluice+"=1", "GORACE=atexit_sleep_ms=0"), s.env...)
	p.Process, err = daemon.Launch(cmd)
	testkit.Must(s.t, err)
	s.t.Cleanup(func() {
		p.Kill()
		if s.t.Failed() {
			s.t.Logf("process %d:\n%s", p.Pid, &p.stderr)
		}
	})
	return p
}

// wantExit waits for the process, and checks its exit code and its log.
func (p *process) wantExit(t *testing.T, code int, parts ...string) {
	t.Helper()
	<-p.Done
	if got := p.State.ExitCode(); got != code || p.stderr.Has("goroutine ") {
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

func (s *site) wantAnswer(want orders.Answer) {
	s.t.Helper()
	if got, err := orders.Found(filepath.Join(s.folder, "out")); err != nil || got != want {
		s.t.Fatalf("got %v, %v, want %v", got, err, want)
	}
	if staged, _ := filepath.Glob(filepath.Join(s.folder, "out", ".*")); len(staged) != 1 {
		s.t.Errorf("got hidden files %v, want only the job's marker", staged)
	}
}
