package lab

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
)

// Broker is one master. It keeps its address and its messages when restarted.
type Broker struct {
	Name, Addr string

	cluster   *Cluster
	withProxy bool

	mu      sync.Mutex
	process *process // nil while stopped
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
	return c.addBroker(ctx, name, false, settings)
}

func (c *Cluster) addBroker(ctx context.Context, name string, withProxy bool, settings []string) (*Broker, error) {
	// A broker also listens two below its port, and one above for replication.
	first, err := c.ports.pick(4)
	if err != nil {
		return nil, err
	}
	port := first + 2
	if err := c.configureBroker(name, port, settings); err != nil {
		return nil, err
	}
	broker := &Broker{Name: name, Addr: address(port), cluster: c, withProxy: withProxy}
	c.mu.Lock()
	c.brokers = append(c.brokers, broker)
	c.mu.Unlock()
	if err = broker.Restart(ctx); err == nil && c.options.ACL && !isV4(c.options.Version) {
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
	running := b.process
	if running == nil {
		return nil
	}
	b.process = nil
	if err := running.terminate(ctx); err != nil {
		return fmt.Errorf("lab: stopping %s: %w", b.Name, err)
	}
	return nil
}

// Kill ends the broker with SIGKILL. Recovery can then make Restart take a minute or more.
func (b *Broker) Kill() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.process != nil {
		b.process.kill()
		b.process = nil
	}
}

// Restart stops the broker if it is running, starts it, and returns once the name server lists it.
func (b *Broker) Restart(ctx context.Context) (err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.stop(ctx); err != nil {
		return err
	}
	c := b.cluster
	conf := c.conf(b.Name + ".conf")
	if b.withProxy {
		b.process, err = c.boot(ctx, b.Name, "proxy.ProxyStartup", "-pm", "local", "-pc", c.conf("proxy.json"), "-bc", conf)
	} else {
		b.process, err = c.boot(ctx, b.Name, "broker.BrokerStartup", "-c", conf)
	}
	if err != nil {
		return err
	}
	// The first registration can be lost, and the next comes 10 s later.
	return c.awaitRegistration(ctx, b)
}

// PID returns the broker's process id, for measuring it or freezing it with SIGSTOP.
func (b *Broker) PID() (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.process == nil {
		return 0, errors.New("lab: " + b.Name + " is stopped")
	}
	return b.process.cmd.Process.Pid, nil
}
