//go:build integration && linux

package chaos

import (
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testing/lab/daemon"
	"github.com/sluice/sluice/internal/testing/testkit"
)

// A process is a worker as the test sees it.
type process struct {
	*daemon.Process
	log   testkit.Log
	began time.Time
	// stopped is when it got SIGTERM, and wakes is when it is due to thaw. Either may be zero.
	stopped, wakes time.Time
	killed         bool
}

func startProcess(t *testing.T, j job) *process {
	self, err := os.Executable()
	testkit.Must(t, err)
	encoded, err := json.Marshal(j)
	testkit.Must(t, err)
	p, cmd := &process{began: time.Now()}, exec.Command(self)
	cmd.Env, cmd.Stderr = append(os.Environ(), jobVariable+"="+string(encoded), "GORACE=atexit_sleep_ms=0"), &p.log
	p.Process, err = daemon.Launch(cmd)
	testkit.Must(t, err)
	t.Cleanup(p.Kill)
	return p
}

// signal does nothing to a process that has ended, which the round judges later.
func (p *process) signal(signal syscall.Signal) { _ = p.Signal(signal) }

// stays says that the process runs and has not been told to end.
func (p *process) stays() bool { return !p.killed && p.stopped.IsZero() && !p.Ended() }

func (p *process) hasStarted() bool { return p.log.Has("msg=starting") }

func (p *process) hasTasks() bool {
	log := p.log.String()
	return strings.LastIndex(log, " tasks=") > strings.LastIndex(log, "standing by")
}

func (p *process) stop() {
	p.stopped = time.Now()
	p.signal(syscall.SIGTERM)
}

func (p *process) lastLine() string {
	log := strings.TrimSpace(p.log.String())
	return log[strings.LastIndexByte(log, '\n')+1:]
}
