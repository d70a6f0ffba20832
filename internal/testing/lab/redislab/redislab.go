// Package redislab runs real Redis servers for tests.
//
// Each server listens on a free loopback port, keeps its files in a temporary folder and is killed
// when its test ends, or on Linux when the test process dies. If redis-server is not installed,
// the test fails. Call everything here from the test's own goroutine.
package redislab

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testing/lab/daemon"
)

const (
	host     = "127.0.0.1"
	patience = 30 * time.Second
	durable  = "appendonly yes\nappendfsync always\nsave \"\"\nrepl-diskless-sync-delay 0\n"
)

// A Server is one redis-server process.
type Server struct {
	t      testing.TB
	folder string
	port   int
	config string
	args   []string

	process *os.Process
	exited  chan struct{}
}

// Start runs a server and waits until it answers. By default it syncs every write to its
// append-only file. The arguments are redis-server's and override that, as in "--appendonly", "no".
func Start(t testing.TB, args ...string) *Server {
	t.Helper()
	return start(t, durable, args)
}

func start(t testing.TB, config string, args []string) *Server {
	t.Helper()
	s := &Server{t: t, folder: t.TempDir(), port: freePort(t), config: config, args: args}
	t.Cleanup(s.Kill)
	s.Wipe()
	s.Restart()
	return s
}

// Addr returns the server's host and port.
func (s *Server) Addr() string { return net.JoinHostPort(host, strconv.Itoa(s.port)) }

// URL returns the server's address as a redis:// URL.
func (s *Server) URL() string { return "redis://" + s.Addr() }

// Kill ends the process with SIGKILL and waits for it. It does nothing if the server is down.
func (s *Server) Kill() {
	if s.process != nil {
		_ = s.process.Kill()
		<-s.exited
		s.process = nil
	}
}

// Wipe kills the server and deletes its data, so that Restart brings it back empty.
func (s *Server) Wipe() {
	s.t.Helper()
	s.Kill()
	s.must(os.RemoveAll(s.folder))
	s.must(os.Mkdir(s.folder, 0o700))
	config := fmt.Sprintf("bind %s\nport %d\n%s", host, s.port, s.config)
	s.must(os.WriteFile(filepath.Join(s.folder, "redis.conf"), []byte(config), 0o600))
}

// Restart kills the server if it is up, starts it on the same port and files, and waits until it
// has loaded its data.
func (s *Server) Restart() {
	s.t.Helper()
	s.Kill()
	logPath := filepath.Join(s.folder, "redis.log")
	log, err := os.Create(logPath)
	s.must(err)
	defer log.Close()

	cmd := exec.Command("redis-server", append([]string{filepath.Join(s.folder, "redis.conf")}, s.args...)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = s.folder, log, log
	exited := make(chan struct{})
	if err := daemon.Launch(cmd, exited); err != nil {
		s.t.Fatalf("start redis-server (is it installed?): %v", err)
	}
	s.process, s.exited = cmd.Process, exited

	Await(s.t, "redis-server to answer on "+s.Addr(), func() bool {
		output, _ := os.ReadFile(logPath)
		select {
		case <-exited:
			s.t.Fatalf("redis-server exited:\n%s", output)
		default:
		}
		// The log shows that the port is this process's, before anything is sent to it.
		listening := strings.Contains(string(output), "Ready to accept") || strings.Contains(string(output), "Sentinel ID")
		return listening && s.answers()
	})
}

func (s *Server) answers() bool {
	conn, err := net.DialTimeout("tcp", s.Addr(), time.Second)
	if err != nil {
		return false
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Second))
	_, _ = conn.Write([]byte("PING\r\n"))
	reply, err := bufio.NewReader(conn).ReadString('\n')
	return err == nil && !strings.HasPrefix(reply, "-LOADING")
}

func (s *Server) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatalf("redis-server on %s: %v", s.Addr(), err)
	}
}

// Await polls until the condition holds, and fails the test after 30 seconds.
func Await(t testing.TB, what string, condition func() bool) {
	t.Helper()
	tick, deadline := time.NewTicker(10*time.Millisecond), time.Now().Add(patience)
	defer tick.Stop()
	for !condition() {
		if (<-tick.C).After(deadline) {
			t.Fatalf("waited %v for %s", patience, what)
		}
	}
}

func freePort(t testing.TB) int {
	t.Helper()
	port, err := daemon.FreePort()
	if err != nil {
		t.Fatal(err)
	}
	return port
}
