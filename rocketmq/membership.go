package rocketmq

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/mq/remoting"
	"github.com/sluice/sluice/internal/mq/stored"
)

const (
	// A broker drops a member after 120 s without a heartbeat.
	heartbeatInterval = 30 * time.Second
	leaveTimeout      = time.Second
	consumeType       = "CONSUME_ACTIVELY"
)

// A membership lasts as long as the connection that carried the heartbeat.
type membership struct {
	conn    *remoting.Conn
	renewed time.Time
}

type subscription struct {
	Topic          string   `json:"topic"`
	SubString      string   `json:"subString"`
	ExpressionType string   `json:"expressionType"`
	TagsSet        []string `json:"tagsSet"`
	CodeSet        []int32  `json:"codeSet"`
	SubVersion     int64    `json:"subVersion"`
}

// enrol lists a consumer with its client, and reports whether it is the only one of its group there.
func (c *Client) enrol(consumer *PullConsumer) (alone bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return false, ErrClosed
	}
	if slices.ContainsFunc(c.consumers, func(other *PullConsumer) bool { return other.group == consumer.group && other.subscribed() }) {
		return false, sharedIdentity(consumer.group)
	}
	alone = !c.hasGroup(consumer.group)
	c.consumers = append(c.consumers, consumer)
	return alone, nil
}

// withdraw undoes enrol.
func (c *Client) withdraw(consumer *PullConsumer) (wasAlone bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.consumers = slices.DeleteFunc(c.consumers, func(other *PullConsumer) bool { return other == consumer })
	return !c.hasGroup(consumer.group)
}

// hasGroup needs c.mu.
func (c *Client) hasGroup(group string) bool {
	return slices.ContainsFunc(c.consumers, func(consumer *PullConsumer) bool { return consumer.group == group })
}

func (c *Client) openConsumers() []*PullConsumer {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.consumers)
}

// subscriptions covers all of the client's consumers in a group, which are one member to a broker.
func (c *Client) subscriptions(group string) []subscription {
	filters := map[string]*filter{}
	for _, consumer := range c.openConsumers() {
		if consumer.group == group {
			maps.Copy(filters, consumer.filters)
		}
	}
	all := []subscription{}
	for topic, f := range filters {
		s := subscription{
			Topic: c.qualify(topic), SubString: f.expression, ExpressionType: f.kind,
			TagsSet: []string{}, CodeSet: []int32{}, SubVersion: c.created.UnixMilli(),
		}
		for tag := range f.tags {
			s.TagsSet, s.CodeSet = append(s.TagsSet, tag), append(s.CodeSet, stored.TagHash(tag))
		}
		all = append(all, s)
	}
	return all
}

// membersAt returns one broker's list of the group's members.
func (c *Client) membersAt(ctx context.Context, address, group string) ([]string, error) {
	request := newRequest(remoting.GetConsumerList, "consumerGroup", group)
	reply, err := c.call(ctx, linkKey{address: address}, request, remoting.SystemError)
	if err != nil || reply.Code == remoting.SystemError { // That is how an empty group is reported.
		return nil, err
	}
	members, err := remoting.UnmarshalBody[struct{ ConsumerIDList []string }](reply.Body)
	return members.ConsumerIDList, err
}

// checkIdentity refuses a client id that is already in the group.
func (c *PullConsumer) checkIdentity(ctx context.Context, address string) error {
	members, err := c.client.membersAt(ctx, address, c.group)
	if err == nil && slices.Contains(members, c.client.id) {
		return errorOf(ErrInvalid, "group %s already has a member with the client id %q: give each process its own, or leave it empty", c.group, c.client.id)
	}
	return err
}

// heartbeat joins the group at each address where that is due. It also makes the
// broker create the group's retry topic, through which mqadmin finds the group.
// Outages are left for the pulls to show.
func (c *PullConsumer) heartbeat(ctx context.Context, addresses map[string]bool) error {
	var due []string
	for address := range addresses {
		if m, ok := c.joined[address]; !ok || isDone(m.conn.Done()) || time.Since(m.renewed) > heartbeatInterval {
			due = append(due, address)
		}
	}
	if len(due) == 0 {
		return nil
	}
	body, err := json.Marshal(map[string]any{
		"clientID": c.client.id, "producerDataSet": []any{},
		"consumerDataSet": []any{map[string]any{
			"groupName": c.group, "consumeType": consumeType, "messageModel": "CLUSTERING",
			"consumeFromWhere": "CONSUME_FROM_LAST_OFFSET", "subscriptionDataSet": c.client.subscriptions(c.group),
		}},
	})
	if err != nil {
		return err
	}
	var mu sync.Mutex
	errs := each(due, func(address string) error {
		key := linkKey{address: address}
		conn, err := c.client.connect(ctx, key)
		if err != nil {
			return err
		}
		// Noted first, since a heartbeat that is cut short may still arrive and must be undone.
		m := membership{conn: conn}
		if _, err = c.client.call(ctx, key, &remoting.Command{Code: remoting.Heartbeat, Body: body}); !isOutage(err) {
			m.renewed = time.Now()
		}
		mu.Lock()
		defer mu.Unlock()
		c.joined[address] = m
		return err
	})
	for _, err := range errs {
		if err != nil && !isOutage(err) {
			return err
		}
	}
	return nil
}

func (c *PullConsumer) stayJoined() {
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-c.lifetime.Done():
			return
		}
		if err := c.heartbeat(c.lifetime, c.masters()); err != nil && c.lifetime.Err() == nil {
			c.client.config.Logger.Warn("a broker refuses the heartbeat", "group", c.config.Group, "error", err)
		}
	}
}

// masters returns the addresses at which the consumer's topics can be read.
func (c *PullConsumer) masters() map[string]bool {
	addresses := map[string]bool{}
	for _, r := range c.routes() {
		for _, q := range r.readable {
			if address := r.masters[q.Broker]; address != "" {
				addresses[address] = true
			}
		}
	}
	return addresses
}

// leave does its best. A broker that misses it drops the member with the connection, or after two minutes.
func (c *PullConsumer) leave() {
	if !c.client.withdraw(c) {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
	defer cancel()
	request := newRequest(remoting.UnregisterClient, "clientID", c.client.id, "consumerGroup", c.group)
	each(slices.Collect(maps.Keys(c.joined)), func(address string) (err error) {
		if conn := c.client.connected(linkKey{address: address}); conn != nil {
			_, err = conn.Call(ctx, request, c.client.config.Timeout)
		}
		return err
	})
}

// serve answers the requests that brokers send to members.
func (c *Client) serve(request *remoting.Command) *remoting.Command {
	switch request.Code {
	case remoting.NotifyConsumersChanged:
		for _, consumer := range c.openConsumers() {
			if b := consumer.balancer.Load(); b != nil && consumer.group == request.Fields.Get("consumerGroup") {
				signal(b.wake)
			}
		}
	case remoting.ResetClientOffset:
		c.serveReset(request)
	case remoting.GetConsumerRunningInfo:
		body, err := json.Marshal(map[string]any{
			"properties":      map[string]string{"PROP_CONSUME_TYPE": consumeType, "PROP_CONSUMER_START_TIMESTAMP": formatInt(c.created.UnixMilli())},
			"subscriptionSet": c.subscriptions(request.Fields.Get("consumerGroup")),
		})
		if err != nil {
			return request.Reply(remoting.SystemError, err.Error())
		}
		reply := request.Reply(remoting.Success, "")
		reply.Body = body
		return reply
	}
	return nil
}
