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

	"github.com/sluice/sluice/internal/testing/lab/daemon"
	"github.com/sluice/sluice/rocketmq"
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
	// Stock is for benchmarks. It leaves the JVMs their optimizing compiler, and the brokers their settings as released.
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
type Login = rocketmq.Credentials

// Cluster is a running name server with its brokers and its proxy.
type Cluster struct {
	// Addresses are host:port. Those of a proxy are empty if there is none.
	NameServer, ProxyGRPC, ProxyRemoting string
	// With ACL, Admin is the super user, and User has only PUB, SUB and GET on topics and groups.
	Admin, User Login
	// Certificates is nil without TLS.
	Certificates *Certificates

	options        Options
	dir, classpath string
	proxy          *daemon.Daemon // nil unless it is a cluster proxy

	mu      sync.Mutex
	servers []*daemon.Daemon // all but the brokers
	brokers []*Broker
}

// Start returns once the cluster serves requests, which takes a few seconds. The context bounds only the start.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	options.Version = cmp.Or(options.Version, V5)
	if !slices.Contains([]Proxy{NoProxy, LocalProxy, ClusterProxy}, options.Proxy) {
		return nil, fmt.Errorf("lab: unknown proxy mode %q: use local or cluster", options.Proxy)
	}
	if options.Proxy != NoProxy && isV4(options.Version) {
		return nil, fmt.Errorf("lab: RocketMQ %s has no proxy", options.Version)
	}
	classpath, err := Classpath(options.Version)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "sluice-lab-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{options: options, dir: dir, classpath: classpath}
	if err := c.start(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("starting RocketMQ %s: %w", options.Version, err), c.Close())
	}
	return c, nil
}

func isV4(version string) bool { return strings.HasPrefix(version, "4.") }

func (c *Cluster) start(ctx context.Context) error {
	if err := checkIsolation(); err != nil {
		return err
	}
	port, err := daemon.FreePorts(3)
	if err != nil {
		return err
	}
	c.NameServer = daemon.Address(port)
	if c.options.Proxy != NoProxy {
		c.ProxyGRPC, c.ProxyRemoting = daemon.Address(port+1), daemon.Address(port+2)
	}
	if c.options.ACL {
		c.Admin, c.User = Login{AccessKey: "lab-admin", SecretKey: "lab-admin-secret"}, Login{AccessKey: "lab-user", SecretKey: "lab-user-secret"}
	}
	certificates, err := NewCertificates()
	if err != nil {
		return err
	}
	if c.options.TLS || c.options.ClientCertificates {
		c.Certificates = certificates
	}
	if err := c.configure(port, certificates); err != nil {
		return err
	}
	if err := c.startServer(ctx, c.server("namesrv", "namesrv.NamesrvStartup", "-c", c.conf("namesrv.conf"))); err != nil {
		return err
	}
	first := c.brokerServer("broker-a")
	if c.options.Proxy == LocalProxy {
		first = c.server("broker-a", "proxy.ProxyStartup", "-pm", "local", "-pc", c.conf("proxy.json"), "-bc", c.conf("broker-a.conf"))
	}
	if _, err := c.addBroker(ctx, "broker-a", first, nil); err != nil || c.options.Proxy != ClusterProxy {
		return err
	}
	c.proxy = c.server("proxy", "proxy.ProxyStartup", "-pm", "cluster", "-pc", c.conf("proxy.json"))
	return c.startServer(ctx, c.proxy)
}

// RestartProxy kills a cluster proxy and starts it again.
func (c *Cluster) RestartProxy(ctx context.Context) error {
	if c.proxy == nil {
		return errors.New("lab: only a cluster proxy can be restarted on its own")
	}
	return c.proxy.Restart(ctx)
}

func (c *Cluster) startServer(ctx context.Context, server *daemon.Daemon) error {
	c.mu.Lock()
	c.servers = append(c.servers, server)
	c.mu.Unlock()
	return server.Restart(ctx)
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
		server.Kill()
	}
	return os.RemoveAll(c.dir)
}
