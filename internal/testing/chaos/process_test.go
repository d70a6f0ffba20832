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

	"github.com/sluice/sluice/internal/testing/testkit"
)

// A process is a worker as the test sees it.
type process struct {
	cmd   *exec.Cmd
	log   testkit.Log
	began time.Time
	// stopped is when it got SIGTERM, and wakes is when it is due to thaw. Either may be zero.
	stopped, wakes time.Time
	killed         bool

	exited chan struct{}
	ended  time.Time // set before exited is closed
}

func startProcess(t *testing.T, j job) *process {
	self, err := os.Executable()
	testkit.Must(t, err)
	encoded, err := json.Marshal(j)
	testkit.Must(t, err)
	p := &process{cmd: exec.CommandContext(t.Context(), self), began: time.Now(), exited: make(chan struct{})}
	p.cmd.Env = append(os.Environ(), jobVariable+"="+string(encoded), "GORACE=atexit_sleep_ms=0")
	p.cmd.Stderr, p.cmd.SysProcAttr = &p.log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	testkit.Must(t, p.cmd.Start())
	go func() {
		defer close(p.exited)
		_ = p.cmd.Wait() // the round looks at the exit code
		p.ended = time.Now()
	}()
	t.Cleanup(func() { <-p.exited })
	return p
}

func (p *process) pid() int { return p.cmd.Process.Pid }

// signal does nothing to a process that has ended, which the round judges later.
func (p *process) signal(signal syscall.Signal) { _ = p.cmd.Process.Signal(signal) }

func (p *process) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// stays says that the process runs and has not been told to end.
func (p *process) stays() bool { return !p.killed && p.stopped.IsZero() && !p.hasExited() }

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
