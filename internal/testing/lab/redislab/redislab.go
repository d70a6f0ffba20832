// Package redislab runs real Redis servers for tests.
//
// Each server listens on a free loopback port, keeps its files in a temporary folder and is killed
// when its test ends, or on Linux when the test process dies. If redis-server is not installed,
// the test fails. Call everything here from the test's own goroutine.
package redislab

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testing/lab/daemon"
	"github.com/sluice/sluice/internal/testing/testkit"
)

const (
	host    = "127.0.0.1"
	durable = "appendonly yes\nappendfsync always\nsave \"\"\nrepl-diskless-sync-delay 0\n"
)

// A Server is one redis-server process.
type Server struct {
	t      testing.TB
	daemon daemon.Daemon
	folder string
	port   int
	config string
}

// Start runs a server and waits until it answers. By default it syncs every write to its
// append-only file. The arguments are redis-server's and override that, as in "--appendonly", "no".
func Start(t testing.TB, args ...string) *Server {
	t.Helper()
	return start(t, durable, args)
}

func start(t testing.TB, config string, args []string) *Server {
	t.Helper()
	s, err := newServer(t.TempDir(), config, args)
	testkit.Must(t, err)
	s.t = t
	t.Cleanup(s.Kill)
	s.Restart()
	return s
}

// Serve is [Start] for a program that is not a test. The caller kills the server.
func Serve(ctx context.Context, folder string) (_ *daemon.Daemon, url string, _ error) {
	s, err := newServer(folder, durable, nil)
	if err != nil {
		return nil, "", err
	}
	return &s.daemon, s.URL(), s.daemon.Restart(ctx)
}

func newServer(folder, config string, args []string) (*Server, error) {
	port, err := daemon.FreePorts(1)
	if err != nil {
		return nil, err
	}
	s := &Server{folder: folder, port: port, config: fmt.Sprintf("bind %s\nport %d\n%s", host, port, config)}
	s.daemon = daemon.Daemon{Log: filepath.Join(folder, "redis.log"), Ready: s.ready, Command: func() *exec.Cmd {
		cmd := exec.Command("redis-server", append([]string{filepath.Join(folder, "redis.conf")}, args...)...)
		cmd.Dir = folder
		return cmd
	}}
	return s, s.configure()
}

func (s *Server) configure() error {
	return os.WriteFile(filepath.Join(s.folder, "redis.conf"), []byte(s.config), 0o600)
}

// Addr returns the server's host and port.
func (s *Server) Addr() string { return daemon.Address(s.port) }

// URL returns the server's address as a redis:// URL.
func (s *Server) URL() string { return "redis://" + s.Addr() }

// Kill ends the process with SIGKILL and waits for it. It does nothing if the server is down.
func (s *Server) Kill() { s.daemon.Kill() }

// Wipe kills the server and deletes its data, so that Restart brings it back empty.
func (s *Server) Wipe() {
	s.t.Helper()
	s.Kill()
	testkit.Must(s.t, errors.Join(os.RemoveAll(s.folder), os.Mkdir(s.folder, 0o700), s.configure()))
}

// Restart kills the server if it is up, starts it on the same port and files, and waits until it
// has loaded its data.
func (s *Server) Restart() {
	s.t.Helper()
	testkit.Must(s.t, s.daemon.Restart(s.t.Context()))
}

// ready reads the log first, which shows that the port is this process's before anything is sent to it.
func (s *Server) ready(context.Context) error {
	if err := daemon.Logged(s.daemon.Log, "Ready to accept"); err != nil && daemon.Logged(s.daemon.Log, "Sentinel ID") != nil {
		return err
	}
	return s.ping()
}

func (s *Server) ping() error {
	conn, err := net.DialTimeout("tcp", s.Addr(), time.Second)
	if err != nil {
		return err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Second))
	_, _ = conn.Write([]byte("PING\r\n"))
	reply, err := bufio.NewReader(conn).ReadString('\n')
	if strings.HasPrefix(reply, "-LOADING") {
		return errors.New(reply)
	}
	return err
}
