// Package daemon runs a server's process for tests and benchmarks. On Linux it dies with its parent.
package daemon

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"time"

	"github.com/sluice/sluice/internal/backoff"
)

const patience = 90 * time.Second

// A Daemon is a server that can be killed and started again. Its methods are for one goroutine.
type Daemon struct {
	// Command makes the command line anew for each start.
	Command func() *exec.Cmd
	// Ready returns nil once the server answers.
	Ready func(ctx context.Context) error
	// Log is the file for its output.
	Log string

	cmd    *exec.Cmd
	exited chan struct{}
}

// Restart kills the server if it is up, starts it and waits until it is ready.
func (d *Daemon) Restart(ctx context.Context) error {
	d.Kill()
	log, err := os.Create(d.Log)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd, exited := d.Command(), make(chan struct{})
	cmd.Stdout, cmd.Stderr = log, log
	if err := Launch(cmd, exited); err != nil {
		return fmt.Errorf("%w; .ci/run installs the servers that tests need", err)
	}
	d.cmd, d.exited = cmd, exited
	if err := d.await(ctx); err != nil {
		d.Kill()
		output, _ := os.ReadFile(d.Log)
		return fmt.Errorf("%s: %w\n%s", cmd.Path, err, output[max(len(output)-4096, 0):])
	}
	return nil
}

func (d *Daemon) await(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		err := d.Ready(ctx)
		select {
		case <-d.exited:
			return fmt.Errorf("it has ended with %v", d.cmd.ProcessState)
		default:
		}
		if err == nil || backoff.Sleep(ctx, 20*time.Millisecond) != nil {
			return err
		}
	}
}

// Kill ends the process at once, if it is up, and waits for it.
func (d *Daemon) Kill() {
	if d.cmd != nil {
		_ = d.cmd.Process.Kill() // It fails only if the process has ended.
		<-d.exited
		d.cmd = nil
	}
}

// Launch starts a process that dies with this one, and closes exited once it has ended.
func Launch(cmd *exec.Cmd, exited chan<- struct{}) error {
	dieWithParent(cmd)
	started := make(chan error)
	go func() {
		// For the kernel the parent is this thread, so it must last as long as the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		started <- cmd.Start()
		_ = cmd.Wait()
		close(exited)
	}()
	return <-started
}

// FreePort picks a loopback port below the range for outgoing connections, one of which could
// otherwise take it while its server is down.
func FreePort() (port int, err error) {
	for range 100 {
		port = 12000 + rand.IntN(18000)
		var listener net.Listener
		if listener, err = net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port)); err == nil {
			return port, listener.Close()
		}
	}
	return 0, fmt.Errorf("find a free port: %w", err)
}
