package http

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/backoff"
)

// An endpoint is what a sink's writers share: the connections, the bound on requests, and the pause that the server asked for.
type endpoint struct {
	Config
	address   address
	header    http.Header
	secrets   *regexp.Regexp
	transport *http.Transport
	inFlight  chan struct{}

	mu        sync.Mutex
	writers   int
	notBefore time.Time
}

func newEndpoint(c Config, slots []slot) (_ *endpoint, err error) {
	e := &endpoint{Config: c, inFlight: make(chan struct{}, max(c.Concurrency, 1))}
	if e.address, err = parseAddress(c.URL, slots); err != nil {
		return e, err
	}
	if e.header, err = fixedHeaders(c, e.address.origin.User, slots); err != nil {
		return e, err
	}
	if c.TLS != nil && e.address.origin.Scheme != "https" {
		return e, errors.New("there are TLS settings, but the URL begins with http://; use https://")
	}
	if len(c.RefusalStatuses) == 0 {
		e.RefusalStatuses = []int{http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity}
		for _, s := range slots {
			e.RefusalStatuses = append(e.RefusalStatuses, tooLong[s.kind])
		}
	}
	e.secrets = secretsOf(e.address, e.header)
	e.transport = &http.Transport{
		Proxy: http.ProxyFromEnvironment, TLSClientConfig: c.TLS.Clone(), ForceAttemptHTTP2: true,
		DialContext: (&net.Dialer{Timeout: c.Timeout}).DialContext, TLSHandshakeTimeout: c.Timeout,
		MaxIdleConnsPerHost: c.Concurrency, IdleConnTimeout: time.Minute,
		// Without pings, every retry would time out on the same dead connection.
		HTTP2: &http.HTTP2Config{SendPingTimeout: c.Timeout},
	}
	return e, nil
}

var tooLong = map[byte]int{paramPart: http.StatusRequestURITooLong, headerPart: http.StatusRequestHeaderFieldsTooLarge}

// join counts a writer. The last to leave closes the connections.
func (e *endpoint) join() (leave func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.writers++
	return sync.OnceFunc(func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.writers--
		if e.writers == 0 {
			e.transport.CloseIdleConnections()
		}
	})
}

// reach only connects, since an endpoint may act on any request, whatever its method.
func (e *endpoint) reach(ctx context.Context) error {
	origin := e.address.origin
	if proxy, _ := e.transport.Proxy(&http.Request{URL: origin}); proxy != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, e.Timeout)
	defer cancel()
	dial := e.transport.DialContext
	if origin.Scheme == "https" {
		dial = (&tls.Dialer{Config: e.TLS}).DialContext
	}
	conn, err := dial(ctx, "tcp", net.JoinHostPort(origin.Hostname(), cmp.Or(origin.Port(), origin.Scheme)))
	if err == nil {
		_ = conn.Close()
		return nil
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return permanent(fmt.Errorf("%v: %w; name the server's authority in the TLS settings, or mend its certificate", e.address, err))
	}
	if _, plain := errors.AsType[tls.RecordHeaderError](err); plain {
		return permanent(fmt.Errorf("%v does not speak TLS; check the port, or use http://", e.address))
	}
	return fmt.Errorf("cannot connect to %v: %w", e.address, err)
}

// admit waits until a request may be sent.
func (e *endpoint) admit(ctx context.Context) (done func(), _ error) {
	select {
	case e.inFlight <- struct{}{}:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	done = func() { <-e.inFlight }
	for wait := e.pause(0); wait > 0; wait = e.pause(0) {
		if err := backoff.Sleep(ctx, wait); err != nil {
			done()
			return nil, err
		}
	}
	return done, nil
}

// pause holds all requests back for at least so long, and returns how long they are held.
func (e *endpoint) pause(length time.Duration) time.Duration {
	e.mu.Lock()
	defer e.mu.Unlock()
	now := time.Now()
	if until := now.Add(length); until.After(e.notBefore) {
		e.notBefore = until
	}
	return e.notBefore.Sub(now)
}
