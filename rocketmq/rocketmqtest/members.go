package rocketmqtest

import (
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/mq/remoting"
)

// consumers are the members of one group. A heartbeat overwrites everything but the other members.
type consumers struct {
	members       map[*conn]string // client ids
	latest        consumerData
	subscriptions map[string]subscription
}

type consumerData struct {
	GroupName, ConsumeType, MessageModel, ConsumeFromWhere string
	SubscriptionDataSet                                    []subscription
}

type heartbeat struct {
	ClientID        string
	ConsumerDataSet []consumerData
}

func (g *consumers) clientIDs() []string {
	if g == nil {
		return nil
	}
	return slices.Sorted(maps.Values(g.members))
}

func (b *Broker) heartbeat(c *call, body heartbeat) *remoting.Command {
	for _, data := range body.ConsumerDataSet {
		// A real broker says nothing of a group that it refuses. A held request may have lost its connection.
		if b.useGroup(data.GroupName) && !isClosed(c.conn.done) {
			b.join(c.conn, body.ClientID, data)
		}
	}
	return c.ok()
}

func (b *Broker) join(member *conn, clientID string, data consumerData) {
	if retry := retryPrefix + data.GroupName; b.topics[retry] == nil {
		b.setTopic(retry, 1, 1, permReadWrite)
	}
	g := b.consumers[data.GroupName]
	if g == nil {
		g = &consumers{members: map[*conn]string{}}
		b.consumers[data.GroupName] = g
	}
	subscriptions := map[string]subscription{}
	for _, s := range data.SubscriptionDataSet {
		if old, ok := g.subscriptions[s.Topic]; ok && old.Version >= s.Version {
			s = old
		}
		subscriptions[s.Topic] = s
	}
	_, known := g.members[member]
	sameTopics := maps.EqualFunc(subscriptions, g.subscriptions, func(_, _ subscription) bool { return true })
	g.members[member], g.latest, g.subscriptions = clientID, data, subscriptions
	if !known || !sameTopics {
		g.notify()
	}
}

func (g *consumers) notify() {
	if g.latest.MessageModel == "BROADCASTING" {
		return
	}
	for member := range g.members {
		member.send(&remoting.Command{
			Code: remoting.NotifyConsumersChanged, Version: remoting.Version, Flag: remoting.FlagOneWay,
			Fields: remoting.Pairs("consumerGroup", g.latest.GroupName),
		})
	}
}

func (b *Broker) leave(member *conn, group string) {
	g := b.consumers[group]
	if g == nil {
		return
	}
	if _, known := g.members[member]; !known {
		return
	}
	delete(g.members, member)
	g.notify()
	if len(g.members) == 0 {
		delete(b.consumers, group)
	}
}

func (b *Broker) hungUp(member *conn) {
	for group := range b.consumers {
		b.leave(member, group)
	}
}

func (b *Broker) unregister(c *call) *remoting.Command {
	b.leave(c.conn, c.group())
	return c.ok()
}

func (b *Broker) consumerList(c *call) *remoting.Command {
	ids := b.consumers[c.group()].clientIDs()
	if ids == nil {
		return c.refuse(remoting.SystemError, "no consumer for this group, %s", c.group())
	}
	return c.okJSON(object{"consumerIdList": ids})
}

func (b *Broker) consumerConnections(c *call) *remoting.Command {
	g := b.consumers[c.group()]
	if g == nil {
		return c.refuse(remoting.ConsumerNotOnline, "the consumer group[%s] not online", c.group())
	}
	// The frame reader does not keep a client's language.
	var connections []object
	for member, id := range g.members {
		connections = append(connections, object{"clientId": id, "clientAddr": member.remote, "language": "GO", "version": remoting.Version})
	}
	return c.okJSON(object{
		"connectionSet": connections, "subscriptionTable": g.subscriptions,
		"consumeType": g.latest.ConsumeType, "messageModel": g.latest.MessageModel, "consumeFromWhere": g.latest.ConsumeFromWhere,
	})
}

func (b *Broker) subscription(c *call) *remoting.Command {
	found := object{"group": c.text("group"), "topic": c.text("topic")}
	if g := b.consumers[c.text("group")]; g != nil {
		if s, ok := g.subscriptions[c.text("topic")]; ok {
			found["subscriptionData"] = s
		}
	}
	// A pop leaves its time as the version of a subscription to the group's retry topic.
	for key, activity := range b.pops {
		if key.group == c.text("group") && c.text("topic") == retryPrefix+key.group+"_"+key.topic {
			found["subscriptionData"] = subscription{Topic: c.text("topic"), Expression: "*", Type: "TAG", Version: activity.latest.UnixMilli()}
		}
	}
	return c.okJSON(found)
}

// pollingInfo counts held pop requests.
func (b *Broker) pollingInfo(c *call) *remoting.Command {
	var held int64
	if activity := b.pops[groupTopic{c.group(), c.text("topic")}]; activity != nil {
		held = activity.held
	}
	return c.ok("pollingNum", decimal(held))
}

const lockLifetime = time.Minute

type messageQueue struct {
	Topic      string `json:"topic"`
	BrokerName string `json:"brokerName"`
	QueueID    int    `json:"queueId"`
}

type lockKey struct {
	group string
	queue messageQueue
}

type lock struct {
	clientID string
	granted  time.Time
}

type lockRequest struct {
	ConsumerGroup, ClientID string
	MQSet                   []messageQueue
}

func (b *Broker) lockQueues(c *call, body lockRequest) *remoting.Command {
	granted := []messageQueue{}
	for _, queue := range body.MQSet {
		key := lockKey{body.ConsumerGroup, queue}
		if held := b.locks[key]; held.clientID == body.ClientID || time.Since(held.granted) > lockLifetime {
			b.locks[key] = lock{body.ClientID, time.Now()}
			granted = append(granted, queue)
		}
	}
	return c.okJSON(object{"lockOKMQSet": granted})
}

func (b *Broker) unlockQueues(c *call, body lockRequest) *remoting.Command {
	for _, queue := range body.MQSet {
		if key := (lockKey{body.ConsumerGroup, queue}); b.locks[key].clientID == body.ClientID {
			delete(b.locks, key)
		}
	}
	return c.ok()
}
