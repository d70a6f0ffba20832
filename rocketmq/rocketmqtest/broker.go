package rocketmqtest

import (
	"fmt"
	"slices"

	"github.com/sluice/sluice/internal/mq/remoting"
)

// Broker is one master. Its methods work while it is stopped too. Those that take a queue panic if the broker has never
// had it.
type Broker struct {
	cluster *Cluster
	server  *server

	topics    map[string]*topic
	groups    map[string]bool
	offsets   map[groupQueue]int64
	policies  map[string]Policy
	leases    map[groupQueue]*leases
	resets    map[groupQueue]bool // not yet told to a pull
	logOffset int64
	// indexOffset is how far in the log the index has come.
	indexOffset int64
	indexHeld   bool

	// A restart forgets these.
	consumers map[string]*consumers
	locks     map[lockKey]lock
	pops      map[groupTopic]*popActivity
}

// A groupQueue is one group's view of one queue.
type groupQueue struct {
	group, topic string
	queue        int
}

func newBroker(c *Cluster, name string) *Broker {
	b := &Broker{
		cluster: c, topics: map[string]*topic{}, groups: map[string]bool{},
		offsets: map[groupQueue]int64{}, resets: map[groupQueue]bool{},
		consumers: map[string]*consumers{}, locks: map[lockKey]lock{},
		policies: map[string]Policy{}, leases: map[groupQueue]*leases{}, pops: map[groupTopic]*popActivity{},
	}
	b.server = &server{cluster: c, name: name, serve: b.serve, hungUp: b.hungUp}
	if !c.config.ManualTopics {
		b.setTopic(templateTopic, templateQueues, templateQueues, permReadWrite|permInherit)
	}
	return b
}

// lock takes the cluster's lock and returns the way to free it.
func (b *Broker) lock() (unlock func()) {
	b.cluster.mu.Lock()
	return b.cluster.mu.Unlock
}

// Name returns the broker's name in routes.
func (b *Broker) Name() string { return b.server.name }

// Addr returns the broker's address, as host:port.
func (b *Broker) Addr() string {
	defer b.lock()()
	return b.server.address()
}

func (b *Broker) running() bool { return b.server.listener != nil }

// Stop closes the broker's port and connections, and takes it out of all routes. A topic that it alone has is then
// unknown to the name servers. Messages and offsets are kept; members and locks are lost.
func (b *Broker) Stop() {
	defer b.lock()()
	b.stop()
}

func (b *Broker) stop() {
	b.server.stop()
	clear(b.consumers)
	clear(b.locks)
	clear(b.pops)
	clear(b.resets)
}

// Restart stops the broker if it is running, and starts it at the same address.
func (b *Broker) Restart() error {
	defer b.lock()()
	b.stop()
	return b.server.listen(b.server.bound.Port())
}

// Failover stops the broker if it is running, and starts it at a new address, as when a replica takes over. For a
// replica that was behind, call [Broker.Truncate] as well.
func (b *Broker) Failover() error {
	defer b.lock()()
	for old := b.server.bound; b.server.bound == old; {
		b.stop()
		if err := b.server.listen(0); err != nil {
			return err
		}
	}
	return nil
}

// CreateTopic creates a topic on this broker, or changes its number of queues. The messages of a queue that is taken
// away return with it.
func (b *Broker) CreateTopic(topic string, queues int) {
	defer b.lock()()
	b.setTopic(topic, queues, queues, permReadWrite)
}

// SetAccess changes what a topic's route allows on this broker. Like a real broker, it refuses only pulls.
func (b *Broker) SetAccess(topic string, read, write bool) {
	defer b.lock()()
	b.mustFind(topic, 0)
	t := b.topics[topic]
	t.perm = 0
	if read {
		t.perm |= remoting.PermRead
	}
	if write {
		t.perm |= remoting.PermWrite
	}
}

func (b *Broker) mustFind(topic string, id int) *queue {
	t := b.topics[topic]
	if t == nil || id < 0 || id >= t.mostQueues {
		panic(fmt.Sprintf("rocketmqtest: %s has no queue %d of topic %s: call CreateTopic first", b.Name(), id, topic))
	}
	return t.queue(id)
}

// Range returns the offset of a queue's first message, and the offset after its last.
func (b *Broker) Range(topic string, queue int) (minOffset, maxOffset int64) {
	defer b.lock()()
	q := b.mustFind(topic, queue)
	return q.min, q.max()
}

// Trim deletes the messages before an offset, as retention does. An offset past the end deletes them all.
func (b *Broker) Trim(topic string, queue int, minOffset int64) {
	defer b.lock()()
	q := b.mustFind(topic, queue)
	count := q.clamp(minOffset) - q.min
	q.min, q.entries = q.min+count, slices.Clone(q.entries[count:])
}

// Truncate deletes the messages from an offset on. Later messages take their offsets.
func (b *Broker) Truncate(topic string, queue int, maxOffset int64) {
	defer b.lock()()
	q := b.mustFind(topic, queue)
	q.entries, q.unindexed = q.entries[:q.clamp(maxOffset)-q.min], 0
	q.wake()
}

// HoldIndex keeps the messages that are stored from now on from being read or counted, until release is called. So
// does a real broker whose index trails its log.
func (b *Broker) HoldIndex() (release func()) {
	defer b.lock()()
	b.indexHeld = true
	return func() {
		defer b.lock()()
		b.indexHeld, b.indexOffset = false, b.logOffset
		for _, t := range b.topics {
			for _, q := range t.queues {
				q.unindexed = 0
				q.wake()
			}
		}
	}
}

// GroupOffset returns the offset that the broker holds for a group, if it holds one.
func (b *Broker) GroupOffset(group, topic string, queue int) (offset int64, found bool) {
	defer b.lock()()
	b.mustFind(topic, queue)
	offset, found = b.offsets[groupQueue{group, topic, queue}]
	return offset, found
}

// SetGroupOffset stores an offset for a group, and creates the group if need be.
func (b *Broker) SetGroupOffset(group, topic string, queue int, offset int64) {
	defer b.lock()()
	b.mustFind(topic, queue)
	b.createGroup(group)
	b.offsets[groupQueue{group, topic, queue}] = offset
}

// ResetOffset moves a group as an operator does. The group's next pull of the queue is told the new offset instead of
// getting messages. Until then the broker ignores the group's own updates.
func (b *Broker) ResetOffset(group, topic string, queue int, offset int64) {
	defer b.lock()()
	b.mustFind(topic, queue)
	b.createGroup(group)
	b.reset(groupQueue{group, topic, queue}, offset)
}

// Members returns, sorted, the client id of each connection that has joined a group by a heartbeat.
func (b *Broker) Members(group string) []string {
	defer b.lock()()
	return b.consumers[group].clientIDs()
}
