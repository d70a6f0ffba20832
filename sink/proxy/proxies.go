package proxy

import (
	"context"
	"fmt"
	"sync"

	v2 "github.com/apache/rocketmq-clients/golang/v5/protocol/v2"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/internal/mq/proxywire"
)

// proxies is the connection that a sink's writers share.
type proxies struct {
	Config
	topics, addresses []string
	invalid           error
	caller            proxywire.Caller
	slots             chan struct{}

	mu    sync.Mutex
	users int
	conn  *grpc.ClientConn // nil until it is needed, and after it has failed
	turn  int
}

func (p *proxies) acquire() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.users++
}

func (p *proxies) release() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.users--
	if p.users == 0 && p.conn != nil {
		p.hangUp()
	}
}

func (p *proxies) hangUp() {
	_ = p.conn.Close() // It fails only if it is closed already.
	p.conn = nil
}

func (p *proxies) connect() (conn *grpc.ClientConn, address string, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	address = p.addresses[p.turn%len(p.addresses)]
	if p.conn == nil {
		p.conn, err = p.caller.Dial(address)
	}
	return p.conn, address, err
}

// call makes one signed request. If there is no answer, the next goes to the next address.
func (p *proxies) call(ctx context.Context, do func(context.Context, v2.MessagingServiceClient) error) error {
	select {
	case p.slots <- struct{}{}:
		defer func() { <-p.slots }()
	case <-ctx.Done():
		return ctx.Err()
	}
	conn, address, err := p.connect()
	if err != nil {
		return err
	}
	request, cancel := context.WithTimeout(p.caller.Signed(ctx), p.Timeout)
	defer cancel()
	if err = do(request, v2.NewMessagingServiceClient(conn)); status.Code(err) == codes.Unknown || err == nil || ctx.Err() != nil {
		return err
	}
	if status.Code(err) == codes.DeadlineExceeded {
		err = fmt.Errorf("%w; %s", err, backoff.TimeoutHint(p.Timeout))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.conn == conn {
		p.hangUp()
		p.turn++
	}
	return fmt.Errorf("no proxy answers at %s (%w): check that this is its gRPC port, and the TLS settings", address, err)
}
