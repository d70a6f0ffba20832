package pop

import (
	"cmp"
	"context"
	"net"
	"slices"
	"strconv"
	"time"

	v2 "github.com/apache/rocketmq-clients/golang/v5/protocol/v2"

	"github.com/sluice/sluice/internal/mq/proxywire"
)

// routes hold the readable queues of each topic.
type routes map[*subscription][]*v2.MessageQueue

type brokerKey struct {
	topic *subscription
	name  string
}

// A broker is where some of one topic's messages are received from.
type broker struct {
	topic *subscription
	// queue stands for all of the broker's queues.
	queue   *v2.MessageQueue
	link    *link
	subject string // names it in health
	stop    context.CancelFunc
	// original says that the job started with it, so that a refusal shows a wrong setting.
	original bool
}

// queryRoute returns the readable queues of masters, and at least one.
func (c *consumer) queryRoute(ctx context.Context, proxy v2.MessagingServiceClient, topic *subscription) ([]*v2.MessageQueue, error) {
	reply, err := proxy.QueryRoute(ctx, &v2.QueryRouteRequest{Topic: topic.resource, Endpoints: proxywire.Endpoints(c.endpoint)})
	if err := proxywire.Outcome(reply, err); err != nil {
		return nil, err
	}
	queues := slices.DeleteFunc(reply.GetMessageQueues(), func(q *v2.MessageQueue) bool {
		return q.GetBroker().GetId() != 0 || q.GetPermission() != v2.Permission_READ && q.GetPermission() != v2.Permission_READ_WRITE
	})
	if len(queues) == 0 {
		return nil, &proxywire.Refusal{Code: v2.Code_NOT_FOUND, Message: "topic " + topic.name + " has no readable queue on a master; check it with `mqadmin topicRoute`"}
	}
	return queues, nil
}

func (c *consumer) followRoutes(known routes) {
	ticker := time.NewTicker(cmp.Or(c.RouteRefresh, routeInterval))
	defer ticker.Stop()
	for {
		select {
		case <-c.receiving.Done():
			return
		case <-ticker.C:
		}
		for _, topic := range c.topics {
			// The last route stays in use after an error, and its receives show the trouble.
			_ = c.call(c.receiving, c.home, func(ctx context.Context, s *session) error {
				route, err := c.queryRoute(ctx, s, topic)
				if err == nil {
					known[topic] = route
				}
				return err
			})
		}
		c.follow(known)
	}
}

// follow receives from the brokers of the routes, and from no other.
func (c *consumer) follow(all routes) {
	present, used, original := map[brokerKey]bool{}, map[*link]bool{c.home: true}, len(c.brokers) == 0
	for topic, route := range all {
		for _, q := range route {
			key, l := brokerKey{topic, q.GetBroker().GetName()}, c.linkTo(c.proxiesOf(q.GetBroker()), nil)
			present[key], used[l] = true, true
			if old := c.brokers[key]; old != nil && old.link == l {
				continue
			} else if old != nil {
				old.stop()
			}
			ctx, stop := context.WithCancel(c.receiving)
			b := &broker{
				topic: topic, queue: &v2.MessageQueue{Topic: topic.resource, Id: -1, Broker: q.GetBroker()},
				link: l, subject: "broker " + key.name, stop: stop, original: original,
			}
			if len(all) > 1 {
				b.subject += ", topic " + topic.name
			}
			c.brokers[key] = b
			for range c.Receives {
				l.use(&c.receivers, func() { c.receiveFrom(ctx, b) })
			}
		}
	}
	for key, b := range c.brokers {
		if !present[key] {
			b.stop()
			delete(c.brokers, key)
		}
	}
	for name, l := range c.links {
		if !used[l] {
			delete(c.links, name)
			c.linked.Go(l.retire)
		}
	}
}

// proxiesOf takes the endpoint's own entry for a host that the route names. A proxy puts its own
// port in the route, which is wrong behind a load balancer or a container's port mapping.
func (c *consumer) proxiesOf(b *v2.Broker) []string {
	routed := b.GetEndpoints().GetAddresses()
	addresses := slices.DeleteFunc(slices.Clone(c.endpoint), func(own string) bool {
		host, _, _ := net.SplitHostPort(own) // It has been checked.
		return !slices.ContainsFunc(routed, func(a *v2.Address) bool { return a.GetHost() == host })
	})
	switch {
	case len(routed) == 0:
		return c.endpoint
	case len(addresses) > 0:
		return addresses
	}
	for _, a := range routed {
		addresses = append(addresses, net.JoinHostPort(a.GetHost(), strconv.Itoa(int(a.GetPort()))))
	}
	return addresses
}
