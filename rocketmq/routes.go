package rocketmq

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/mq/remoting"
)

const (
	masterID           = "0"
	maxQueuesPerBroker = 1 << 16
	maxQueuesPerTopic  = 1 << 20
)

// A route is where a topic's queues are. Only takesKeyless changes once it is published.
type route struct {
	readable []Queue
	writable []Queue // only on brokers that have a master
	// masters keeps the last address of a broker that has left the route, since
	// it may be back before the name servers know.
	masters map[string]string
	// clusters holds the cluster of each broker in the route.
	clusters map[string]string
	viaProxy bool
	// takesKeyless says that the topic has taken a message with no key, so it is not compacted. Each route
	// learns that anew, since a topic can be deleted and made again.
	takesKeyless atomic.Bool
}

// topicRoutes holds the latest route of one topic.
type topicRoutes struct {
	latest atomic.Pointer[route]
	turn   chan struct{} // held during a lookup, so that many failing queues cause few
	// The last lookup, guarded by turn.
	started time.Time
	err     error
}

type brokerData struct {
	Cluster     string
	BrokerName  string
	BrokerAddrs map[string]string
}

// Queues returns the readable queues of a topic, from a fresh route, sorted by broker and id.
func (c *Client) Queues(ctx context.Context, topic string) ([]Queue, error) {
	if err := c.checkTopic(topic); err != nil {
		return nil, err
	}
	r, err := c.freshRoute(ctx, topic)
	if err != nil {
		return nil, err
	}
	return slices.Clone(r.readable), nil
}

// Clusters maps each broker that has the topic to its cluster, from a fresh route. Several clusters can share name servers.
func (c *Client) Clusters(ctx context.Context, topic string) (map[string]string, error) {
	if err := c.checkTopic(topic); err != nil {
		return nil, err
	}
	r, err := c.freshRoute(ctx, topic)
	if err != nil {
		return nil, err
	}
	return maps.Clone(r.clusters), nil
}

// WritableQueues returns the queues that take messages and have a master, sorted by broker and id. They come
// from the last route, unless that has none, so renew it with [Client.Queues] after a failed send.
func (c *Client) WritableQueues(ctx context.Context, topic string) ([]Queue, error) {
	return c.writableQueues(ctx, topic, cached)
}

func (c *Client) writableQueues(ctx context.Context, topic string, fresh bool) ([]Queue, error) {
	if err := c.checkTopic(topic); err != nil {
		return nil, err
	}
	r, err := c.route(ctx, topic, fresh)
	if err == nil && len(r.writable) == 0 && !fresh {
		r, err = c.route(ctx, topic, refreshed)
	}
	if err != nil {
		return nil, err
	}
	if len(r.writable) == 0 {
		return nil, noWritableQueue(topic)
	}
	return slices.Clone(r.writable), nil
}

func noWritableQueue(topic string) error {
	return fmt.Errorf("topic %s has no writable queue: check its perm, and that its masters are running", topic)
}

func (c *Client) routesOf(topic string) *topicRoutes {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := c.topics[topic]
	if t == nil {
		t = &topicRoutes{turn: make(chan struct{}, 1)}
		c.topics[topic] = t
	}
	if !c.closed {
		c.refresher.Do(func() { c.running.Go(c.refreshRoutes) })
	}
	return t
}

// freshRoute returns the outcome of a lookup that started after the call did.
func (c *Client) freshRoute(ctx context.Context, topic string) (*route, error) {
	t, wanted := c.routesOf(topic), time.Now()
	select {
	case t.turn <- struct{}{}:
		defer func() { <-t.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if !t.started.After(wanted) {
		started := time.Now()
		r, err := c.lookUp(ctx, topic, t.latest.Load())
		if err != nil && ctx.Err() != nil {
			return nil, err
		}
		t.started, t.err = started, err
		if err == nil {
			t.latest.Store(r)
		}
	}
	if t.err != nil {
		return nil, t.err
	}
	return t.latest.Load(), nil
}

// A route is either the cached one or, after a failure, refreshed. That looks for a newer one, but does not depend on the name servers.
const cached, refreshed = false, true

func (c *Client) route(ctx context.Context, topic string, refresh bool) (*route, error) {
	known := c.routesOf(topic).latest.Load()
	if known != nil && !refresh {
		return known, nil
	}
	r, err := c.freshRoute(ctx, topic)
	if err != nil && known != nil {
		return known, nil // Brokers serve without name servers.
	}
	return r, err
}

func (c *Client) lookUp(ctx context.Context, topic string, old *route) (*route, error) {
	reply, err := c.askNameServers(ctx, newRequest(remoting.GetRoute, "topic", c.qualify(topic)))
	if errors.Is(err, ErrTopicNotFound) {
		return nil, c.topicNotFound(topic)
	}
	if err != nil {
		return nil, err
	}
	r, err := parseRoute(topic, reply.Body, old)
	if err != nil {
		return nil, fmt.Errorf("the route of topic %s: %w", topic, err)
	}
	// A proxy adds this field to every reply, and a name server to none.
	r.viaProxy = reply.Fields.Get("TRACE_ON") != ""
	return r, nil
}

func parseRoute(topic string, body []byte, old *route) (*route, error) {
	data, err := remoting.UnmarshalBody[struct {
		BrokerDatas []brokerData
		QueueDatas  []struct {
			BrokerName                          string
			ReadQueueNums, WriteQueueNums, Perm int
		}
		TopicQueueMappingByBroker map[string]struct{}
	}](body)
	if err != nil {
		return nil, err
	}
	if len(data.TopicQueueMappingByBroker) > 0 {
		return nil, errorOf(ErrUnsupported, "it is a static topic, and only ordinary topics are supported")
	}
	present, err := mastersOf(data.BrokerDatas)
	if err != nil {
		return nil, err
	}
	r := &route{masters: map[string]string{}, clusters: map[string]string{}}
	for _, broker := range data.BrokerDatas {
		r.clusters[broker.BrokerName] = broker.Cluster
	}
	if old != nil {
		maps.Copy(r.masters, old.masters)
	}
	maps.Copy(r.masters, present)
	for _, d := range data.QueueDatas {
		count := max(d.ReadQueueNums, d.WriteQueueNums)
		if count > maxQueuesPerBroker || max(len(r.readable), len(r.writable))+count > maxQueuesPerTopic {
			return nil, errorOf(ErrUnsupported, "broker %s claims %d queues, and the limits are %d for a broker and %d for a topic",
				d.BrokerName, count, maxQueuesPerBroker, maxQueuesPerTopic)
		}
		for id := range count {
			if d.Perm&remoting.PermRead != 0 && id < d.ReadQueueNums {
				r.readable = append(r.readable, Queue{topic, d.BrokerName, id})
			}
			if d.Perm&remoting.PermWrite != 0 && id < d.WriteQueueNums && present[d.BrokerName] != "" {
				r.writable = append(r.writable, Queue{topic, d.BrokerName, id})
			}
		}
	}
	slices.SortFunc(r.readable, compareQueues)
	slices.SortFunc(r.writable, compareQueues)
	return r, nil
}

// mastersOf maps the names of the brokers that have a master to its address.
func mastersOf(brokers []brokerData) (map[string]string, error) {
	masters := map[string]string{}
	for _, broker := range brokers {
		advertised, ok := broker.BrokerAddrs[masterID]
		if !ok {
			continue
		}
		if masters[broker.BrokerName], ok = parseAddress(advertised); !ok {
			return nil, fmt.Errorf("broker %s advertises %.100q, which is not host:port: check its brokerIP1", broker.BrokerName, advertised)
		}
	}
	return masters, nil
}

// link names the connection that carries one kind of a queue's traffic.
func (r *route) link(q Queue, kind traffic) (linkKey, error) {
	key := linkKey{address: r.masters[q.Broker], traffic: kind}
	if key.address == "" {
		return key, errors.New("the route has no master for this broker: check that it is running")
	}
	// A proxy drops replies while 64 KiB are waiting on their connection.
	if r.viaProxy && kind != controlTraffic {
		key.queue = q
	}
	return key, nil
}

func (c *Client) locate(ctx context.Context, q Queue, kind traffic, refresh bool) (linkKey, error) {
	r, err := c.route(ctx, q.Topic, refresh)
	if err != nil {
		return linkKey{}, err
	}
	return r.link(q, kind)
}

func (c *Client) routedTopics() (topics []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for topic, t := range c.topics {
		if t.latest.Load() != nil {
			topics = append(topics, topic)
		}
	}
	return topics
}

func (c *Client) refreshRoutes() {
	ticker := time.NewTicker(c.config.RouteRefresh)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-c.lifetime.Done():
			return
		}
		for _, topic := range c.routedTopics() {
			if _, err := c.freshRoute(c.lifetime, topic); err != nil && !errors.Is(err, ErrClosed) && c.lifetime.Err() == nil {
				c.config.Logger.Warn("cannot refresh a route, so the last one stays in use", "topic", topic, "error", err)
			}
		}
	}
}
