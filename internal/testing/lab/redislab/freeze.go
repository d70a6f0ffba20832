//go:build unix

package redislab

import (
	"fmt"
	"os"
	"strings"
	"syscall"
)

// Freeze stops the process with SIGSTOP. Its connections stay open and get no answer.
func (s *Server) Freeze() {
	s.t.Helper()
	s.must(s.process.Signal(syscall.SIGSTOP))
	// On a busy machine, silence alone does not show that the signal has arrived.
	Await(s.t, "redis-server to stop", func() bool {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", s.process.Pid))
		return (err != nil || strings.Contains(string(stat), ") T ")) && !s.answers()
	})
}

// Thaw resumes a frozen process.
func (s *Server) Thaw() {
	s.t.Helper()
	s.must(s.process.Signal(syscall.SIGCONT))
}
