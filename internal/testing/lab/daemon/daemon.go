// Package daemon runs servers and other child processes for tests and benchmarks. On Linux they die with their parent.
package daemon

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/backoff"
)

// A Process is a command that has been started.
type Process struct {
	*os.Process
	// Done is closed once the process has ended, and State and EndedAt are set.
	Done    chan struct{}
	State   *os.ProcessState
	EndedAt time.Time
}

// Launch starts a process that dies with this one.
func Launch(cmd *exec.Cmd) (*Process, error) {
	dieWithParent(cmd)
	p, started := &Process{Done: make(chan struct{})}, make(chan error)
	go func() {
		// For the kernel the parent is this thread, so it must last as long as the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(p.Done)
		err := cmd.Start()
		p.Process = cmd.Process
		started <- err
		_ = cmd.Wait() // Callers look at State.
		p.State, p.EndedAt = cmd.ProcessState, time.Now()
	}()
	return p, <-started
}

// Ended says whether the process has ended.
func (p *Process) Ended() bool {
	select {
	case <-p.Done:
		return true
	default:
		return false
	}
}

// Wait returns once the process has ended, and kills it if the context ends first.
func (p *Process) Wait(ctx context.Context) error {
	select {
	case <-p.Done:
		return nil
	case <-ctx.Done():
		p.Kill()
		return ctx.Err()
	}
}

// Kill ends the process with SIGKILL and waits for it. It does nothing to a process that is nil or has ended.
func (p *Process) Kill() {
	if p != nil {
		_ = p.Process.Kill() // It fails only if the process has ended.
		<-p.Done
	}
}

// patience allows for a broker that recovers from a kill on a busy machine.
const patience = 4 * time.Minute

// A Daemon is a server that can be killed and started again. Its methods are for one goroutine.
type Daemon struct {
	// Command makes the command line anew for each start.
	Command func() *exec.Cmd
	// Ready returns nil once the server answers.
	Ready func(ctx context.Context) error
	// Log is the file for its output.
	Log string
	// Running is the process of the last start.
	Running *Process
}

// Restart kills the server if it is up, starts it and waits until it is ready.
func (d *Daemon) Restart(ctx context.Context) error {
	d.Kill()
	log, err := os.Create(d.Log)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := d.Command()
	cmd.Stdout, cmd.Stderr = log, log
	process, err := Launch(cmd)
	if err != nil {
		return fmt.Errorf("%w; .ci/run installs the servers that tests need", err)
	}
	d.Running = process
	if err := d.await(ctx); err != nil {
		d.Kill()
		output, _ := os.ReadFile(d.Log)
		return fmt.Errorf("%s: %w; %s ends:\n%s", cmd.Path, err, d.Log, output[max(len(output)-4096, 0):])
	}
	return nil
}

func (d *Daemon) await(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		err := d.Ready(ctx)
		if d.Running.Ended() {
			return fmt.Errorf("it has ended with %v", d.Running.State)
		}
		if err == nil || backoff.Sleep(ctx, 20*time.Millisecond) != nil {
			return err
		}
	}
}

// Kill ends the server at once, if it is up, and waits for it.
func (d *Daemon) Kill() { d.Running.Kill() }

// Logged returns an error until a log holds a text.
func Logged(log, text string) error {
	output, err := os.ReadFile(log)
	if err == nil && !bytes.Contains(output, []byte(text)) {
		return fmt.Errorf("it has not logged %q", text)
	}
	return err
}

// Address returns a port's address on loopback.
func Address(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

// These ports are below the range for outgoing connections, one of which could otherwise take a
// server's port while it is down. They are handed out in turn, so parallel tests never get the same.
const lowestPort, portCount = 12000, 20000

var (
	portMu   sync.Mutex
	nextPort = rand.IntN(portCount)
)

// FreePorts returns the first of count free loopback ports in a row.
func FreePorts(count int) (int, error) {
	portMu.Lock()
	defer portMu.Unlock()
	for range 100 {
		first := lowestPort + nextPort%portCount
		nextPort += count
		if areFree(first, count) {
			return first, nil
		}
	}
	return 0, errors.New("found no free port: is the loopback interface up?")
}

func areFree(first, count int) bool {
	for port := first; port < first+count; port++ {
		listener, err := net.Listen("tcp", Address(port))
		if err != nil {
			return false
		}
		listener.Close()
	}
	return true
}
