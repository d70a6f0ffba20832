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
	var frozen atomic.Bool
	address.Host = testkit.Relay(t, "127.0.0.1:0", address.Host, func(client, server net.Conn) {
		go io.Copy(client, server) //nolint:errcheck // It ends when either is closed.
		var err error
		var sent []byte
		for buffer := make([]byte, 4096); err == nil && !frozen.Load(); {
			var n int
			n, err = client.Read(buffer)
			before, _, found := bytes.Cut(append(sent, buffer[:n]...), []byte(freezeAt))
			_, _ = server.Write(before[min(len(sent), len(before)):])
			sent = before
			if found {
				frozen.Store(true)
			}
		}
		if frozen.Load() {
			<-t.Context().Done()
		}
	})
	return address.String(), frozen.Load
}
