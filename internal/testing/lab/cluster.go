// Package lab runs throwaway Apache RocketMQ clusters for integration tests and benchmarks.
//
// It needs Linux, a JDK (17 or later) and the jars that [Fetch] downloads with Maven. Each server is a JVM of its own, on
// free ports, and is killed when the process that started it ends, however that happens.
//
// The replication and proxy listeners of RocketMQ bind every interface, and no setting changes that. So the lab starts
// nothing outside a network namespace with only loopback, which the script isolate in this folder provides:
//
//	go run ./internal/testing/lab/cmd/lab fetch
//	internal/testing/lab/isolate go test -tags integration ./rocketmq/...
//
// The tests of this package, of rocketmqtest, of interop and TestTotalsWithACLAndTLS use the release in LAB_VERSION, if set:
//
//	go run ./internal/testing/lab/cmd/lab fetch 5.3.3
//	LAB_VERSION=5.3.3 make integration PACKAGES=./rocketmq/rocketmqtest
package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// The releases of RocketMQ that the integration tests use.
const (
	V5 = "5.5.0"
	V4 = "4.9.7"
)

// ClusterName is the name under which every broker registers.
const ClusterName = "lab"

// Proxy is a way to deploy RocketMQ's proxy.
type Proxy string

// A local proxy lives inside the first broker and serves only gRPC. A cluster proxy also forwards Remoting.
const (
	NoProxy      Proxy = ""
	LocalProxy   Proxy = "local"
	ClusterProxy Proxy = "cluster"
)

// Options describe a cluster. The zero value is a 5.5.0 name server and one broker, "broker-a", with SQL92 filters on.
type Options struct {
	// Version is any release that [Fetch] has downloaded, such as [V4] or "5.3.3".
	Version string
	Proxy   Proxy
	// ACL makes brokers and proxy demand a login: ACL 2.0 on 5.x and ACL 1.0 on 4.x. See [Cluster.Admin].
	ACL bool
	// TLS gives every server a certificate signed by [Cluster.Certificates]. They still accept plaintext.
	TLS bool
	// ClientCertificates makes name server and brokers refuse a TLS client that has no certificate. It implies TLS.
	ClientCertificates bool
	// Stock leaves the brokers' settings as released, for benchmarks: SQL92 filters are off and files have their full size.
	Stock bool
	// Settings are key=value lines for every broker.conf. A broker ignores a misspelt key.
	Settings []string
}

// ManagedCloud describes what a vendor's instance looks like. Connect to [Cluster.ProxyRemoting] as [Cluster.User], after
// [Cluster.CreateTopic] and [Cluster.CreateGroup].
func ManagedCloud() Options {
	return Options{
		Proxy:    ClusterProxy,
		ACL:      true,
		Settings: []string{"autoCreateTopicEnable=false", "autoCreateSubscriptionGroup=false"},
	}
}

// Login is an account on a cluster with ACL.
type Login struct{ AccessKey, SecretKey string }

// Cluster is a running name server with its brokers and its proxy.
type Cluster struct {
	// Addresses are host:port. Those of a proxy are empty if there is none.
	NameServer, ProxyGRPC, ProxyRemoting string
	// With ACL, Admin is the super user, and User has only PUB, SUB and GET on topics and groups.
	Admin, User Login
	// Certificates is nil without TLS.
	Certificates *Certificates

	options Options
	dir     string
	ports   portPicker

	mu      sync.Mutex
	servers []*process // name server and cluster proxy
	brokers []*Broker
}

// Start returns once the cluster serves requests, which takes 5 to 20 s. The context bounds only the start.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	options.Version = cmp.Or(options.Version, V5)
	if !slices.Contains([]Proxy{NoProxy, LocalProxy, ClusterProxy}, options.Proxy) {
		return nil, fmt.Errorf("lab: unknown proxy mode %q: use local or cluster", options.Proxy)
	}
	if options.Proxy != NoProxy && isV4(options.Version) {
		return nil, fmt.Errorf("lab: RocketMQ %s has no proxy", options.Version)
	}
	dir, err := os.MkdirTemp("", "sluice-lab-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{options: options, dir: dir}
	if err := c.start(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("starting RocketMQ %s: %w", options.Version, err), c.Close())
	}
	return c, nil
}

func isV4(version string) bool { return strings.HasPrefix(version, "4.") }

func (c *Cluster) start(ctx context.Context) (err error) {
	if err := checkIsolation(); err != nil {
		return err
	}
	port, err := c.ports.pick(3)
	if err != nil {
		return err
	}
	c.NameServer = address(port)
	if c.options.Proxy != NoProxy {
		c.ProxyGRPC, c.ProxyRemoting = address(port+1), address(port+2)
	}
	if c.options.ACL {
		c.Admin, c.User = Login{"lab-admin", "lab-admin-secret"}, Login{"lab-user", "lab-user-secret"}
	}
	if c.options.TLS || c.options.ClientCertificates {
		if c.Certificates, err = NewCertificates(); err != nil {
			return err
		}
	}
	if err := c.configure(port); err != nil {
		return err
	}
	if err := c.startServer(ctx, "namesrv", "namesrv.NamesrvStartup", "-c", c.conf("namesrv.conf")); err != nil {
		return err
	}
	if _, err := c.addBroker(ctx, "broker-a", c.options.Proxy == LocalProxy, nil); err != nil {
		return err
	}
	if c.options.Proxy == ClusterProxy {
		return c.startProxy(ctx)
	}
	return nil
}

func (c *Cluster) startProxy(ctx context.Context) error {
	return c.startServer(ctx, "proxy", "proxy.ProxyStartup", "-pm", "cluster", "-pc", c.conf("proxy.json"))
}

// RestartProxy kills a cluster proxy and starts it again.
func (c *Cluster) RestartProxy(ctx context.Context) error {
	if c.options.Proxy != ClusterProxy {
		return errors.New("lab: only a cluster proxy can be restarted on its own")
	}
	c.mu.Lock()
	proxy := c.servers[len(c.servers)-1]
	c.mu.Unlock()
	proxy.kill()
	return c.startProxy(ctx)
}

func (c *Cluster) startServer(ctx context.Context, name, class string, args ...string) error {
	server, err := c.boot(ctx, name, class, args...)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.servers = append(c.servers, server)
	return nil
}

func (c *Cluster) conf(name string) string { return filepath.Join(c.dir, "conf", name) }

// Dir is the folder with the settings, the stores and a NAME.log for each server. Close removes it.
func (c *Cluster) Dir() string { return c.dir }

// Close kills every server and removes its data.
func (c *Cluster) Close() error {
	for _, broker := range c.Brokers() {
		broker.Kill()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, server := range c.servers {
		server.kill()
	}
	return os.RemoveAll(c.dir)
}
