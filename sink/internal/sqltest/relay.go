//go:build integration

package sqltest

import (
	"bytes"
	"io"
	"net"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/sluice/sluice/internal/testing/testkit"
)

// relay returns another URL for a server. Once a client has sent the given text, the server hears
// nothing more through it, not even that a client has gone.
func relay(t *testing.T, serverURL, freezeAt string) (_ string, isFrozen func() bool) {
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
		var sent []byte
		for buffer := make([]byte, 4096); err == nil && !frozen.Load(); {
			var n int
			n, err = client.Read(buffer)
			before, _, found := bytes.Cut(append(sent, buffer[:n]...), []byte(freezeAt))
			_, _ = server.Write(before[min(len(sent), len(before)):])
			if sent = before; found {
				frozen.Store(true)
			}
		}
		if frozen.Load() {
			<-t.Context().Done()
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go serve(client)
		}
	}()
	relayed := *address
	relayed.Host = listener.Addr().String()
	return relayed.String(), frozen.Load
}
