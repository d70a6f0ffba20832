// Package proxytest puts a RocketMQ 5.x gRPC proxy in front of an embedded cluster, so that push and simple
// consumers can be tested with only Go. It stands apart from package rocketmqtest because it links gRPC.
//
// It answers as a proxy of Apache RocketMQ 5.5.0 in cluster mode does, and one test suite runs against both to keep it
// so. It serves routes, settings, receives, acknowledgements, invisible times, dead letters and plain sends, with the
// cluster's users and TLS. It renews no lease by itself, and a message returns the moment that its invisible time ends.
package proxytest

import (
	"fmt"
	"net"
	"strconv"
	"sync"

	v2 "github.com/apache/rocketmq-clients/golang/v5/protocol/v2"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/sluice/sluice/internal/mq/embedded"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
)

// Config describes a proxy. The zero value is valid.
type Config struct {
	// Port is the gRPC port, on the cluster's host. By default it takes a free one.
	Port uint16
}

// A Proxy is a running one. Its methods are safe for concurrent use.
type Proxy struct {
	cluster  *rocketmqtest.Cluster
	endpoint string

	mu     sync.Mutex
	server *grpc.Server
	served sync.WaitGroup
}

// maxRequestBytes leaves room around the largest body.
const maxRequestBytes = 2 * maxBodyBytes

// Start returns a proxy that is listening.
func Start(cluster *rocketmqtest.Cluster, config Config) (*Proxy, error) {
	p := &Proxy{cluster: cluster}
	host, _, _ := (*embedded.Of(cluster)).Access()
	port, err := p.listen(net.JoinHostPort(host, strconv.Itoa(int(config.Port))))
	if err != nil {
		return nil, err
	}
	p.endpoint = net.JoinHostPort(host, strconv.Itoa(port))
	return p, nil
}

func (p *Proxy) listen(address string) (port int, _ error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return 0, fmt.Errorf("proxytest: %w", err)
	}
	brokers := *embedded.Of(p.cluster)
	options := []grpc.ServerOption{grpc.WaitForHandlers(true), grpc.MaxRecvMsgSize(maxRequestBytes)}
	_, config, users := brokers.Access()
	if config != nil {
		options = append(options, grpc.Creds(credentials.NewTLS(config)))
	}
	server := grpc.NewServer(options...)
	v2.RegisterMessagingServiceServer(server, &service{cluster: p.cluster, brokers: brokers, users: users})
	p.server = server
	p.served.Go(func() { _ = server.Serve(listener) }) // It ends when the server is stopped.
	return listener.Addr().(*net.TCPAddr).Port, nil
}

// Endpoint returns the proxy's address, as host:port.
func (p *Proxy) Endpoint() string { return p.endpoint }

// Close cuts every call off, as a kill would. The error is always nil.
func (p *Proxy) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stop()
	return nil
}

func (p *Proxy) stop() {
	p.server.Stop()
	p.served.Wait()
}

// Restart closes the proxy if it is running, and starts it at the same address. It forgets its clients, and the brokers keep their leases.
func (p *Proxy) Restart() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stop()
	_, err := p.listen(p.endpoint)
	return err
}
