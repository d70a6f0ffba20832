//go:build !linux

package redislab

import "os/exec"

// launch starts a process, and closes exited once it has ended.
func launch(cmd *exec.Cmd, exited chan<- struct{}) error {
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	return nil
}
