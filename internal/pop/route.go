package pop

import (
	"context"
	"net"
	"slices"
	"strconv"
	"time"

	v2 "github.com/apache/rocketmq-clients/golang/v5/protocol/v2"
)

// A broker is where some of the topic's messages are received from.
type broker struct {
	// queue stands for all of the broker's queues.
	queue   *v2.MessageQueue
	link    *link
	subject string // names it in health
	stop    context.CancelFunc
}

// queryRoute returns the readable queues of masters, and at least one.
func (c *consumer) queryRoute(ctx context.Context, proxy v2.MessagingServiceClient) ([]*v2.MessageQueue, error) {
	reply, err := proxy.QueryRoute(ctx, &v2.QueryRouteRequest{Topic: c.topic, Endpoints: endpointsOf(c.endpoint)})
	if err := outcome(reply, err); err != nil {
		return nil, err
	}
	queues := slices.DeleteFunc(reply.GetMessageQueues(), func(q *v2.MessageQueue) bool {
		return q.GetBroker().GetId() != 0 || q.GetPermission() != v2.Permission_READ && q.GetPermission() != v2.Permission_READ_WRITE
	})
	if len(queues) == 0 {
		return nil, &refusal{v2.Code_NOT_FOUND, "topic " + c.Topic + " has no readable queue on a master; check it with `mqadmin topicRoute`"}
	}
	return queues, nil
}

func (c *consumer) followRoutes(home *link) {
	ticker := time.NewTicker(routeInterval)
	defer ticker.Stop()
	for {
		select {
		case <-c.receiving.Done():
			return
		case <-ticker.C:
		}
		// The last route stays in use after an error, and its receives show the trouble.
		_ = c.call(c.receiving, home, func(ctx context.Context, s *session) error {
			route, err := c.queryRoute(ctx, s)
			if err == nil {
				c.follow(route)
			}
			return err
		})
	}
}

// follow receives from the brokers of a route, and from no other.
func (c *consumer) follow(route []*v2.MessageQueue) {
	present := map[string]bool{}
	for _, q := range route {
		name, l := q.GetBroker().GetName(), c.linkTo(c.proxiesOf(q.GetBroker()), nil)
		present[name] = true
		if old := c.brokers[name]; old != nil && old.link == l {
			continue
		} else if old != nil {
			old.stop()
		}
		ctx, stop := context.WithCancel(c.receiving)
		b := &broker{queue: &v2.MessageQueue{Topic: c.topic, Id: -1, Broker: q.GetBroker()}, link: l, subject: "broker " + name, stop: stop}
		c.brokers[name] = b
		for range c.Receives {
			c.receivers.Go(func() { c.receiveFrom(ctx, b) })
		}
	}
	for name, b := range c.brokers {
		if !present[name] {
			b.stop()
			delete(c.brokers, name)
		}
	}
}

// proxiesOf prefers the endpoint to the route where they name the same hosts. A proxy puts its own
// port in the route, which is wrong behind a load balancer or a container's port mapping.
func (c *consumer) proxiesOf(b *v2.Broker) []string {
	var addresses []string
	foreign := false
	for _, a := range b.GetEndpoints().GetAddresses() {
		addresses = append(addresses, net.JoinHostPort(a.GetHost(), strconv.Itoa(int(a.GetPort()))))
		foreign = foreign || !slices.ContainsFunc(endpointsOf(c.endpoint).GetAddresses(), func(own *v2.Address) bool { return own.GetHost() == a.GetHost() })
	}
	if !foreign {
		return c.endpoint
	}
	return addresses
}
