//go:build integration

package sqltest

import (
	"io"
	"net"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/sluice/sluice/internal/testkit"
)

// relay returns another URL for a server. After freeze, the server hears nothing more through it, not
// even that a client has gone.
func relay(t *testing.T, serverURL string) (_ string, freeze func()) {
	address, err := url.Parse(serverURL)
	testkit.Must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	var frozen atomic.Bool
	serve := func(client net.Conn) {
		defer client.Close()
		server, err := net.Dial("tcp", address.Host)
		if err != nil {
			return
		}
		defer server.Close()
		go io.Copy(client, server) //nolint:errcheck // It ends when either is closed.
		for buffer := make([]byte, 4096); err == nil; {
			var n int
			if n, err = client.Read(buffer); frozen.Load() {
				<-t.Context().Done()
				return
			}
			_, _ = server.Write(buffer[:n])
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go serve(client)
		}
	}()
	relayed := *address
	relayed.Host = listener.Addr().String()
	return relayed.String(), func() { frozen.Store(true) }
}
