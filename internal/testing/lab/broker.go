package lab

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"syscall"

	"github.com/sluice/sluice/internal/testing/lab/daemon"
)

// Broker is one master. It keeps its address and its messages when restarted.
type Broker struct {
	Name, Addr string

	cluster *Cluster

	mu     sync.Mutex
	server *daemon.Daemon
}

// Broker returns the broker of that name, or nil.
func (c *Cluster) Broker(name string) *Broker {
	for _, broker := range c.Brokers() {
		if broker.Name == name {
			return broker
		}
	}
	return nil
}

// Brokers lists the brokers, stopped ones included, in the order in which they joined.
func (c *Cluster) Brokers() []*Broker {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.brokers)
}

// AddBroker starts another master, with no topics. Its settings come after those of the cluster.
func (c *Cluster) AddBroker(ctx context.Context, name string, settings ...string) (*Broker, error) {
	if c.Broker(name) != nil {
		return nil, fmt.Errorf("lab: there is already a broker %s", name)
	}
	return c.addBroker(ctx, name, c.brokerServer(name), settings)
}

func (c *Cluster) brokerServer(name string) *daemon.Daemon {
	return c.server(name, "broker.BrokerStartup", "-c", c.conf(name+".conf"))
}

func (c *Cluster) addBroker(ctx context.Context, name string, server *daemon.Daemon, settings []string) (*Broker, error) {
	addr, err := c.configureBroker(name, settings)
	if err != nil {
		return nil, err
	}
	broker := &Broker{Name: name, Addr: addr, cluster: c, server: server}
	c.mu.Lock()
	c.brokers = append(c.brokers, broker)
	c.mu.Unlock()
	err = broker.Restart(ctx)
	if err == nil && c.options.ACL && !isV4(c.options.Version) {
		err = broker.createUser(ctx)
	}
	return broker, err
}

// Stop shuts the broker down cleanly. If the context ends first, it kills the broker and says so.
func (b *Broker) Stop(ctx context.Context) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.stop(ctx)
}

func (b *Broker) stop(ctx context.Context) error {
	running := b.server.Running
	if running == nil {
		return nil
	}
	_ = running.Signal(syscall.SIGTERM) // It fails only if the process has ended.
	if err := running.Wait(ctx); err != nil {
		return fmt.Errorf("lab: stopping %s: %w", b.Name, err)
	}
	return nil
}

// Kill ends the broker with SIGKILL. Recovery can then make Restart take a minute or more.
func (b *Broker) Kill() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.server.Kill()
}

// Restart stops the broker if it is running, starts it, and returns once the name server lists it.
func (b *Broker) Restart(ctx context.Context) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.stop(ctx); err != nil {
		return err
	}
	if err := b.server.Restart(ctx); err != nil {
		return err
	}
	// The first registration can be lost, and the next comes 10 s later.
	return b.cluster.awaitRegistration(ctx, b)
}

// PID returns the broker's process id, for measuring it or freezing it with SIGSTOP.
func (b *Broker) PID() (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.server.Running.Ended() {
		return 0, errors.New("lab: " + b.Name + " is stopped")
	}
	return b.server.Running.Pid, nil
}
