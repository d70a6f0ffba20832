//go:build unix

package redislab

import (
	"fmt"
	"os"
	"strings"
	"syscall"

	"github.com/sluice/sluice/internal/testing/testkit"
)

// Freeze stops the process with SIGSTOP. Its connections stay open and get no answer.
func (s *Server) Freeze() {
	s.t.Helper()
	testkit.Must(s.t, s.daemon.Running.Signal(syscall.SIGSTOP))
	// On a busy machine, silence alone does not show that the signal has arrived.
	testkit.Await(s.t, "redis-server has stopped", func() bool {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", s.daemon.Running.Pid))
		return (err != nil || strings.Contains(string(stat), ") T ")) && s.ping() != nil
	})
}

// Thaw resumes a frozen process.
func (s *Server) Thaw() {
	s.t.Helper()
	testkit.Must(s.t, s.daemon.Running.Signal(syscall.SIGCONT))
}
