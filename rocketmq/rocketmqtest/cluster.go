// Package rocketmqtest runs RocketMQ name servers and brokers inside the process, for tests and demonstrations. They
// speak Remoting on loopback ports and keep everything in memory, so they are no use in production.
//
// They answer as Apache RocketMQ 5.5.0 does with SQL92 filters on, down to its cap of 32 messages a pull. One test suite
// runs against both to keep it so. They serve routes, pulls, sends, offsets, group membership, queue locks, and the
// administration of topics and groups. A namespace is just the prefix that a client puts on a name: "ns%orders".
//
// Package proxytest, below this one, adds the gRPC proxy that push and simple consumers need.
//
// Replicas, transactions, delayed messages and the expiry of silent clients are left out. A
// sent message is readable at once, whereas a real broker takes a few milliseconds: see [Broker.HoldIndex].
//
// [Cluster.Intercept] spoils single requests, and [Broker.Stop] and [Broker.Failover] lose a whole broker. All methods
// are safe for concurrent use.
package rocketmqtest

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/mq/embedded"
)

const (
	clusterName = "DefaultCluster"
	maxBrokers  = 26 // one for each letter
)

var errClosed = errors.New("rocketmqtest: the cluster is closed")

// Config describes a cluster. The zero value is one name server and one broker on 127.0.0.1, open to all.
type Config struct {
	// Brokers is the number of masters, which are named broker-a, broker-b and so on.
	Brokers int
	// BrokerPrefix replaces "broker" in those names.
	BrokerPrefix string
	// NameServers is the number of name servers, which are named namesrv-0, namesrv-1 and so on.
	NameServers int
	// Host is the loopback address or name that servers listen on and advertise, such as "::1".
	Host string
	// Port is that of the first name server. By default it takes a free one, as all other servers do.
	Port uint16
	// BareIPv6 makes routes say ::1:10911, as Apache RocketMQ does, instead of [::1]:10911.
	BareIPv6 bool
	// Users maps access keys to secret keys. With any, brokers demand a signature. Name servers never do.
	Users map[string]string
	// Restricted lists the users who may not create or delete a topic or a group, or reset an offset. Creating a group
	// is denied as under ACL 1.0 or through a proxy; a 5.5.0 broker lets any user do it.
	Restricted []string
	// TLS makes every server speak only TLS.
	TLS *tls.Config
	// ManualGroups and ManualTopics stop brokers from creating a group or a topic on its first use.
	ManualGroups, ManualTopics bool
	// QueuesOnLookup, if set, creates a topic with that many queues on each broker as soon as its route is asked for.
	// No real cluster does that.
	QueuesOnLookup int
	// NoSQL turns SQL92 filters off, which is a real broker's default.
	NoSQL bool
	// MaxHold shortens the time for which a pull waits at the end of a queue. With zero, the pull decides.
	MaxHold time.Duration
}

// Cluster is a set of running name servers and brokers.
type Cluster struct {
	handle  //nolint:unused // embedded.Of reaches it through its method
	config  Config
	running sync.WaitGroup

	// mu guards the brokers and servers too. Each request is served whole under it.
	mu          sync.Mutex
	closed      bool
	nameServers []*server
	brokers     []*Broker
	hooks       []*hook // replaced, never changed in place
}

// handle lets package proxytest reach the brokers.
type handle = embedded.Handle //nolint:unused // as above

// Start returns a cluster that is listening and has no topics.
func Start(config Config) (*Cluster, error) {
	if config.Brokers < 0 || config.NameServers < 0 || config.MaxHold < 0 {
		return nil, errors.New("rocketmqtest: Brokers, NameServers and MaxHold cannot be negative")
	}
	config.Host, config.BrokerPrefix = cmp.Or(config.Host, "127.0.0.1"), cmp.Or(config.BrokerPrefix, "broker")
	config.Users, config.Restricted = maps.Clone(config.Users), slices.Clone(config.Restricted)
	c := &Cluster{config: config}
	*embedded.Of(c) = popBrokers{c}
	if err := c.start(); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *Cluster) start() error {
	for range max(c.config.Brokers, 1) {
		if _, err := c.AddBroker(); err != nil {
			return err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	port := c.config.Port
	for i := range max(c.config.NameServers, 1) {
		s := &server{cluster: c, name: fmt.Sprint("namesrv-", i), serve: c.serveName}
		if err := s.listen(port); err != nil {
			return err
		}
		c.nameServers, port = append(c.nameServers, s), 0
	}
	return nil
}

// AddBroker starts the next broker, with no topics or groups.
func (c *Cluster) AddBroker() (*Broker, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.brokers) == maxBrokers {
		return nil, fmt.Errorf("rocketmqtest: a cluster has at most %d brokers", maxBrokers)
	}
	b := newBroker(c, fmt.Sprintf("%s-%c", c.config.BrokerPrefix, 'a'+len(c.brokers)))
	if err := b.server.listen(0); err != nil {
		return nil, err
	}
	c.brokers = append(c.brokers, b)
	return b, nil
}

// NameServers returns the address of each name server, as host:port.
func (c *Cluster) NameServers() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	var addresses []string
	for _, s := range c.nameServers {
		addresses = append(addresses, s.address())
	}
	return addresses
}

// StopNameServer closes the port and the connections of the name server at that index of [Cluster.NameServers].
func (c *Cluster) StopNameServer(index int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.nameServers[index].stop()
}

// RestartNameServer stops a name server if it is running, and starts it at the same address.
func (c *Cluster) RestartNameServer(index int) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.nameServers[index]
	s.stop()
	return s.listen(s.bound.Port())
}

// Broker returns the broker of that name, or nil.
func (c *Cluster) Broker(name string) *Broker {
	for _, b := range c.Brokers() {
		if b.Name() == name {
			return b
		}
	}
	return nil
}

// Brokers lists the brokers by name, stopped ones included.
func (c *Cluster) Brokers() []*Broker {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.brokers)
}

// CreateTopic calls [Broker.CreateTopic] on every broker.
func (c *Cluster) CreateTopic(topic string, queuesPerBroker int) {
	for _, b := range c.Brokers() {
		b.CreateTopic(topic, queuesPerBroker)
	}
}

// CreateGroup creates a consumer group on every broker.
func (c *Cluster) CreateGroup(group string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, b := range c.brokers {
		b.createGroup(group)
	}
}

// CreateFIFOTopic is [Cluster.CreateTopic] for a topic whose messages have message groups.
func (c *Cluster) CreateFIFOTopic(topic string, queuesPerBroker int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, b := range c.brokers {
		b.setTopic(topic, queuesPerBroker, queuesPerBroker, permReadWrite).fifo = true
	}
}

// A Policy is how a group's push and simple consumers get their messages. The zero value is a real broker's default.
type Policy struct {
	// FIFO keeps each queue's messages in order.
	FIFO bool
	// Retries is how often a message that fails is delivered again, 16 by default.
	Retries int
	// Backoff holds the waits before those, and the last one repeats. By default they grow from 1 s to 2 h.
	Backoff []time.Duration
}

// CreateGroupWith is [Cluster.CreateGroup] with a policy.
func (c *Cluster) CreateGroupWith(group string, policy Policy) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, b := range c.brokers {
		b.createGroup(group)
		b.policies[group] = Policy{policy.FIFO, policy.Retries, slices.Clone(policy.Backoff)}
	}
}

// Close stops every server and waits for its goroutines, so a hook must not call it. The error is always nil.
func (c *Cluster) Close() error {
	c.mu.Lock()
	c.closed = true
	for _, s := range c.nameServers {
		s.stop()
	}
	for _, b := range c.brokers {
		b.stop()
	}
	c.mu.Unlock()
	c.running.Wait()
	return nil
}
