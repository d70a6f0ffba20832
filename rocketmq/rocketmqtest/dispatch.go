package rocketmqtest

import (
	"slices"
	"strconv"

	"github.com/sluice/sluice/internal/mq/remoting"
)

// A handler serves one request code, under Cluster.mu.
type handler struct {
	serve func(*Broker, *call) *remoting.Command
	// The fields that the request must have.
	texts, numbers []string
	admin          bool
}

var (
	topicOnly     = []string{"topic"}
	queueOnly     = []string{"queueId"}
	groupOnly     = []string{"consumerGroup"}
	topicAndGroup = []string{"topic", "consumerGroup"}

	pullHandler = handler{serve: (*Broker).pull, texts: topicAndGroup, numbers: []string{
		"queueId", "queueOffset", "maxMsgNums", "sysFlag", "commitOffset", "suspendTimeoutMillis", "subVersion",
	}}
	sendHandler = handler{serve: (*Broker).send, texts: topicOnly, numbers: []string{"queueId", "sysFlag", "bornTimestamp", "flag"}}
)

var handlers = map[int]handler{
	remoting.PullMessage:      pullHandler,
	remoting.LitePullMessage:  pullHandler,
	remoting.SendMessage:      sendHandler,
	remoting.SendMessageV2:    sendHandler,
	remoting.SendBatchMessage: sendHandler,

	remoting.GetMinOffset:         {serve: (*Broker).minOffset, texts: topicOnly, numbers: queueOnly},
	remoting.GetMaxOffset:         {serve: (*Broker).maxOffset, texts: topicOnly, numbers: queueOnly},
	remoting.SearchOffset:         {serve: (*Broker).searchOffset, texts: topicOnly, numbers: []string{"queueId", "timestamp"}},
	remoting.QueryConsumerOffset:  {serve: (*Broker).queryOffset, texts: topicAndGroup, numbers: queueOnly},
	remoting.UpdateConsumerOffset: {serve: (*Broker).updateOffset, texts: topicAndGroup, numbers: []string{"queueId", "commitOffset"}},
	remoting.InvokeResetOffset:    {serve: (*Broker).resetOffset, texts: []string{"topic", "group"}, numbers: []string{"timestamp"}, admin: true},

	remoting.Heartbeat:         {serve: withBody((*Broker).heartbeat)},
	remoting.UnregisterClient:  {serve: (*Broker).unregister, texts: []string{"clientID"}},
	remoting.GetConsumerList:   {serve: (*Broker).consumerList, texts: groupOnly},
	remoting.GetConsumerConns:  {serve: (*Broker).consumerConnections, texts: groupOnly},
	remoting.QuerySubscription: {serve: (*Broker).subscription, texts: []string{"group"}},
	remoting.PollingInfo:       {serve: (*Broker).pollingInfo, texts: topicAndGroup, numbers: queueOnly},
	remoting.CheckClientConfig: {serve: withBody((*Broker).checkFilter)},
	remoting.LockQueues:        {serve: withBody((*Broker).lockQueues)},
	remoting.UnlockQueues:      {serve: withBody((*Broker).unlockQueues)},

	remoting.CreateTopic: {
		serve: (*Broker).updateTopic, admin: true,
		texts: []string{"topic", "topicFilterType"}, numbers: []string{"readQueueNums", "writeQueueNums", "perm"},
	},
	remoting.GetBrokerRuntime:    {serve: (*Broker).runtimeFigures},
	remoting.GetTopicConfig:      {serve: (*Broker).topicConfig, texts: topicOnly},
	remoting.DeleteTopicInBroker: {serve: (*Broker).deleteTopic, texts: topicOnly, admin: true},
	remoting.CreateGroup:         {serve: withBody((*Broker).updateGroup), admin: true},
	remoting.GetGroupConfig:      {serve: (*Broker).groupConfig, texts: []string{"group"}},
	remoting.GetAllGroupConfigs:  {serve: (*Broker).allGroupConfigs},
	remoting.DeleteGroup:         {serve: (*Broker).deleteGroup, texts: []string{"groupName"}, admin: true},
}

func (b *Broker) serve(c *call) *remoting.Command {
	if refusal := b.authenticate(c); refusal != nil {
		return refusal
	}
	h, ok := handlers[c.command.Code]
	if !ok {
		return c.unsupported()
	}
	if user := c.command.Fields.Get(remoting.FieldAccessKey); h.admin && slices.Contains(b.cluster.config.Restricted, user) {
		return c.refuse(remoting.NoPermission, "User:%s has no permission to access the resource.", user)
	}
	for _, name := range h.texts {
		if c.text(name) == "" {
			return c.refuse(remoting.SystemError, "the field %s is missing", name)
		}
	}
	for _, name := range h.numbers {
		if _, err := strconv.ParseInt(c.text(name), 10, 64); err != nil {
			return c.refuse(remoting.SystemError, "the field %s is missing or no number", name)
		}
	}
	return h.serve(b, c)
}

func (b *Broker) authenticate(c *call) (refusal *remoting.Command) {
	users := b.cluster.config.Users
	user := c.command.Fields.Get(remoting.FieldAccessKey)
	secret, known := users[user]
	switch {
	case len(users) == 0:
	case user == "":
		return c.refuse(remoting.NoPermission, "username cannot be null.")
	case !known:
		return c.refuse(remoting.NoPermission, "User:%s is not found.", user)
	case !remoting.Verify(c.command, secret):
		return c.refuse(remoting.NoPermission, "check signature failed.")
	}
	return nil
}
