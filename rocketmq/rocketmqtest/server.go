package rocketmqtest

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"sync"

	"github.com/sluice/sluice/internal/mq/remoting"
)

// A Java server hangs up on a longer frame.
const maxFrameBytes = 16 << 20

// A server is the port of one name server or broker. Its methods need Cluster.mu.
type server struct {
	cluster *Cluster
	name    string
	// serve returns the reply, or nil if it will answer later.
	serve func(*call) *remoting.Command
	// hungUp, if set, learns of each connection that has ended.
	hungUp func(*conn)

	bound netip.AddrPort
	// listener is nil while the server is stopped.
	listener net.Listener
	conns    map[*conn]bool
	// stopped is closed when this run of the server ends.
	stopped chan struct{}
}

func (s *server) address() string {
	return net.JoinHostPort(s.cluster.config.Host, strconv.Itoa(int(s.bound.Port())))
}

// listen picks a free port if given 0.
func (s *server) listen(port uint16) error {
	if s.cluster.closed {
		return errClosed
	}
	host := s.cluster.config.Host
	address, err := net.ResolveTCPAddr("tcp", net.JoinHostPort(host, strconv.Itoa(int(port))))
	if err != nil {
		return fmt.Errorf("rocketmqtest: Host: %w", err)
	}
	if !address.IP.IsLoopback() {
		return fmt.Errorf("rocketmqtest: Host %s is not loopback: use 127.0.0.1, ::1 or localhost", host)
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return fmt.Errorf("rocketmqtest: starting %s: %w", s.name, err)
	}
	s.listener, s.bound = listener, addrPort(listener.Addr())
	s.conns, s.stopped = map[*conn]bool{}, make(chan struct{})
	s.cluster.running.Go(func() { s.accept(listener) })
	return nil
}

func addrPort(address net.Addr) netip.AddrPort {
	a := address.(*net.TCPAddr).AddrPort()
	return netip.AddrPortFrom(a.Addr().Unmap(), a.Port())
}

// stop waits for no goroutine, so that a hook may call it.
func (s *server) stop() {
	if s.listener == nil {
		return
	}
	s.listener.Close()
	s.listener = nil
	close(s.stopped)
	for c := range s.conns {
		c.raw.Close()
	}
}

// accept runs without Cluster.mu.
func (s *server) accept(listener net.Listener) {
	for {
		socket, err := listener.Accept()
		if err != nil {
			return
		}
		s.cluster.mu.Lock()
		if s.listener == listener {
			s.open(socket)
		} else {
			socket.Close()
		}
		s.cluster.mu.Unlock()
	}
}

func (s *server) open(raw net.Conn) {
	c := &conn{
		server: s, serverStopped: s.stopped, raw: raw, socket: raw, remote: addrPort(raw.RemoteAddr()),
		wake: make(chan struct{}, 1), done: make(chan struct{}),
	}
	if config := s.cluster.config.TLS; config != nil {
		c.socket = tls.Server(raw, config)
	}
	s.conns[c] = true
	s.cluster.running.Go(c.write)
	s.cluster.running.Go(func() {
		c.read()
		close(c.done)
		raw.Close()
		s.cluster.mu.Lock()
		defer s.cluster.mu.Unlock()
		delete(s.conns, c)
		if s.hungUp != nil {
			s.hungUp(c)
		}
	})
}

// A conn is one client's connection. Its methods do not need Cluster.mu.
type conn struct {
	server        *server
	raw, socket   net.Conn
	remote        netip.AddrPort
	done          chan struct{}
	serverStopped <-chan struct{}
	wake          chan struct{}

	mu  sync.Mutex
	out []byte
}

func (c *conn) read() {
	reader := remoting.NewReader(c.socket, nil)
	for {
		command := new(remoting.Command)
		if err := reader.Read(command); err != nil || len(command.Body) > maxFrameBytes {
			return
		}
		if !command.IsResponse() && !newCall(c, command).start() {
			return
		}
	}
}

// send never blocks. Like 5.5.0, it always uses the JSON header.
func (c *conn) send(command *remoting.Command) {
	command.Encoding = remoting.JSON
	c.mu.Lock()
	c.out = remoting.AppendFrame(c.out, command)
	c.mu.Unlock()
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

func (c *conn) write() {
	var frames []byte
	for {
		select {
		case <-c.wake:
		case <-c.done:
			return
		}
		c.mu.Lock()
		frames, c.out = c.out, frames[:0]
		c.mu.Unlock()
		if _, err := c.socket.Write(frames); err != nil {
			return // The reader fails too, once it has served what already arrived.
		}
	}
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}
