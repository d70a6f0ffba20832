package redislab

import (
	"os/exec"
	"runtime"
	"syscall"
)

// launch starts a process that dies with this one, and closes exited once it has ended.
func launch(cmd *exec.Cmd, exited chan<- struct{}) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	started := make(chan error)
	go func() {
		// The signal is sent when the starting thread ends, so the thread is kept.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		started <- cmd.Start()
		_ = cmd.Wait()
		close(exited)
	}()
	return <-started
}
