//go:build unix

package redislab

import "syscall"

// Freeze stops the process with SIGSTOP. Its connections stay open and get no answer.
func (s *Server) Freeze() {
	s.t.Helper()
	s.must(s.process.Signal(syscall.SIGSTOP))
	Await(s.t, "redis-server to stop answering", func() bool { return !s.answers() })
}

// Thaw resumes a frozen process.
func (s *Server) Thaw() {
	s.t.Helper()
	s.must(s.process.Signal(syscall.SIGCONT))
}
