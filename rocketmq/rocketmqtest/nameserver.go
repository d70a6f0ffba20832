package rocketmqtest

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/sluice/sluice/internal/mq/remoting"
)

// standardJSONVersion is 4.9.4, the first client to get routes in standard JSON without asking.
const standardJSONVersion = 401

// serveName reads the brokers directly, so routes are never stale.
func (c *Cluster) serveName(call *call) *remoting.Command {
	switch call.command.Code {
	case remoting.GetRoute:
		return c.route(call)
	case remoting.GetClusterInfo:
		return c.clusterInfo(call)
	case remoting.DeleteTopicInNameSrv:
		return call.ok()
	}
	return call.unsupported()
}

func (c *Cluster) route(call *call) *remoting.Command {
	name := call.text("topic")
	c.createOnLookup(name)
	var queues, brokers []object
	for _, b := range c.brokers {
		if t := b.topics[name]; t != nil && b.running() {
			brokers = append(brokers, b.describe())
			queues = append(queues, object{
				"brokerName": b.Name(), "readQueueNums": t.readQueues, "writeQueueNums": t.writeQueues,
				"perm": t.perm, "topicSysFlag": 0,
			})
		}
	}
	if brokers == nil {
		return call.refuse(remoting.TopicNotExist, "No topic route info in name server for the topic: %s", name)
	}
	reply := call.okJSON(object{"brokerDatas": brokers, "queueDatas": queues, "filterServerTable": object{}})
	if call.command.Version < standardJSONVersion && call.text("acceptStandardJsonOnly") != "true" {
		unquoteBrokerIDs(reply)
	}
	return reply
}

// createOnLookup leaves out retry and dead-letter topics, whose existence tells clients about a group.
func (c *Cluster) createOnLookup(topic string) {
	queues := c.config.QueuesOnLookup
	if queues <= 0 || !validName(topic, maxTopicLength) || strings.HasPrefix(topic, "%") {
		return
	}
	for _, b := range c.brokers {
		if b.topics[topic] == nil {
			b.setTopic(topic, queues, queues, permReadWrite)
		}
	}
}

func (c *Cluster) clusterInfo(call *call) *remoting.Command {
	brokers, clusters := object{}, map[string][]string{}
	for _, b := range c.brokers {
		if b.running() {
			brokers[b.Name()] = b.describe()
			clusters[clusterName] = append(clusters[clusterName], b.Name())
		}
	}
	reply := call.okJSON(object{"brokerAddrTable": brokers, "clusterAddrTable": clusters})
	unquoteBrokerIDs(reply)
	return reply
}

func (b *Broker) describe() object {
	address := b.server.address()
	if config := b.cluster.config; config.BareIPv6 {
		address = fmt.Sprintf("%s:%d", config.Host, b.server.bound.Port())
	}
	return object{"cluster": clusterName, "brokerName": b.Name(), "brokerAddrs": object{"0": address}, "enableActingMaster": false}
}

// unquoteBrokerIDs gives a body the bare integer keys that Java writes.
func unquoteBrokerIDs(reply *remoting.Command) {
	reply.Body = bytes.ReplaceAll(reply.Body, []byte(`{"0":`), []byte(`{0:`))
}
