package rocketmqtest_test

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/sluice/sluice/internal/mq/remoting"
	"github.com/sluice/sluice/internal/mq/stored"
)

func queueOffsets(c *client) {
	search := func(millis int64, fields ...string) *remoting.Command {
		return c.ask(remoting.SearchOffset, append(fields, "timestamp", strconv.FormatInt(millis, 10))...)
	}
	c.ok(c.ask(remoting.GetMaxOffset), "offset", "0")
	c.ok(c.ask(remoting.GetMinOffset), "offset", "0")
	c.ok(search(1), "offset", "0")

	c.createTopic()
	var times []int64
	for i := range 3 {
		c.fill("order", tagged("a", 3)...)
		times = append(times, c.records(c.pull(3 * i))[0].StoreTime)
		c.eventually("the clock", func() bool { return time.Now().UnixMilli() > times[i]+1 })
	}
	c.ok(c.ask(remoting.GetMinOffset), "offset", "0")
	c.ok(c.ask(remoting.GetMaxOffset), "offset", "9")
	c.ok(c.ask(remoting.GetMaxOffset, "queueId", "99"), "offset", "0")
	c.ok(search(1), "offset", "0")
	if c.v4 { // which finds the nearest message
		c.ok(search(times[2]+1000), "offset", "8")
		return
	}
	c.ok(search(times[1]-1), "offset", "3")
	c.ok(search(times[1]), "offset", "3")
	c.ok(search(times[1]+1), "offset", "6")
	c.ok(search(times[2]+1), "offset", "9")
	c.ok(search(times[1], "boundaryType", "UPPER"), "offset", "5")
	c.ok(search(times[1]+1, "boundaryType", "UPPER"), "offset", "5")
	c.ok(search(times[2]+1, "boundaryType", "UPPER"), "offset", "8")
	c.ok(search(1, "boundaryType", "UPPER"), "offset", "0")
}

func groupOffsets(c *client) {
	update := func(offset string, fields ...string) *remoting.Command {
		return c.ask(remoting.UpdateConsumerOffset, append(fields, "commitOffset", offset)...)
	}
	c.createTopic()
	c.want(c.ask(remoting.QueryConsumerOffset), c.differs(remoting.QueryNotFound, remoting.Success))
	c.fill("order", tagged("a", 5)...)
	c.ok(c.ask(remoting.QueryConsumerOffset), "offset", "0")
	c.want(c.ask(remoting.QueryConsumerOffset, "setZeroIfNotFound", "false"), c.differs(remoting.QueryNotFound, remoting.Success))

	c.want(update("1"), c.differs(remoting.GroupNotExist, remoting.Success))
	c.ok(c.pull(0)) // which creates the group
	c.want(update("1", "topic", "unknown"), c.differs(remoting.TopicNotExist, remoting.Success))
	for _, offset := range []string{"4", "2", "1000"} {
		c.ok(update(offset))
		c.ok(c.ask(remoting.QueryConsumerOffset, "setZeroIfNotFound", "false"), "offset", offset)
	}
	c.ok(c.pull(0, "commitOffset", "1"))
	c.ok(c.ask(remoting.QueryConsumerOffset), "offset", "1000")
	c.ok(c.pull(0, "sysFlag", "5", "commitOffset", "3"))
	c.ok(c.ask(remoting.QueryConsumerOffset), "offset", "3")
	c.ok(c.ask(remoting.QueryConsumerOffset, "consumerGroup", c.group+"-other"), "offset", "0")
}

func offsetReset(c *client) {
	reset := func(fields ...string) *remoting.Command {
		return c.ask(remoting.InvokeResetOffset, append([]string{"timestamp", "-1", "isForce", "true"}, fields...)...)
	}
	c.createTopic()
	c.fill("order", tagged("a", 5)...)
	c.ok(c.createGroup())
	if c.v4 { // which leaves a reset to the group's members
		c.want(reset(), remoting.SystemError)
		return
	}
	c.want(reset("group", c.group+"-other", "consumerGroup", ""), remoting.GroupNotExist)
	c.want(reset("offset", "7"), remoting.SystemError)

	table := bodyOf[struct{ OffsetTable map[string]int }](c, reset("offset", "2")).OffsetTable
	equal(c, "table", table, map[string]int{fmt.Sprintf(`{"brokerName":"broker-a","queueId":0,"topic":%q}`, c.topic): 2})
	c.ok(c.ask(remoting.UpdateConsumerOffset, "commitOffset", "4"))
	c.ok(c.ask(remoting.QueryConsumerOffset), "offset", "2")
	c.want(c.pull(4), remoting.PullOffsetMoved, "remark", "OFFSET_RESET", "nextBeginOffset", "2", "minOffset", "0", "maxOffset", "5")
	c.wantOffsets(c.pull(4), 5, 4)
	c.ok(c.ask(remoting.QueryConsumerOffset), "offset", "2")
	c.ok(c.ask(remoting.UpdateConsumerOffset, "commitOffset", "4"))
	c.ok(c.ask(remoting.QueryConsumerOffset), "offset", "4")

	c.ok(reset("queueId", ""))
	c.want(c.pull(0), remoting.PullOffsetMoved, "remark", "OFFSET_RESET", "nextBeginOffset", "5")
	c.want(c.pull(0, "queueId", "1"), remoting.PullOffsetMoved, "remark", "OFFSET_RESET", "nextBeginOffset", "0")
	c.ok(reset("timestamp", "1"))
	c.ok(c.ask(remoting.QueryConsumerOffset), "offset", "0")
}

func tagSubscription(topic, tag string, version int) string {
	return fmt.Sprintf(`{"topic":%q,"subString":%q,"expressionType":"TAG","tagsSet":[%[2]q],"codeSet":[%d],"subVersion":%d}`,
		topic, tag, stored.TagHash(tag), version)
}

func (c *client) heartbeat(clientID, subscriptions string) *remoting.Command {
	c.Helper()
	return c.post(remoting.Heartbeat, `{"clientID":%q,"producerDataSet":[],"consumerDataSet":[{"groupName":%q,"consumeType":"CONSUME_ACTIVELY",
		"messageModel":"CLUSTERING","consumeFromWhere":"CONSUME_FROM_LAST_OFFSET","subscriptionDataSet":[%s]}]}`, clientID, c.group, subscriptions)
}

func (c *client) members() []string {
	c.Helper()
	ids := bodyOf[struct{ ConsumerIDList []string }](c, c.ask(remoting.GetConsumerList)).ConsumerIDList
	slices.Sort(ids)
	return ids
}

func (c *client) awaitNotice(cause string) {
	c.Helper()
	c.eventually("word of "+cause, func() bool { return len(c.notices) > 0 })
	equal(c, "the group in the notice", <-c.notices, c.group)
}

func membership(c *client) {
	c.createTopic()
	c.want(c.ask(remoting.GetConsumerList), remoting.SystemError)
	c.want(c.ask(remoting.GetConsumerConns), remoting.ConsumerNotOnline)
	subscription := tagSubscription(c.topic, "a", 1)
	c.ok(c.heartbeat("one", subscription))
	c.awaitNotice("its own joining")

	twin, other := c.as("", ""), c.as("", "")
	c.ok(twin.heartbeat("one", subscription))
	c.awaitNotice("the twin")
	c.ok(other.heartbeat("two", subscription))
	c.awaitNotice("the other")
	equal(c, "members", c.members(), []string{"one", "one", "two"})

	twin.conn.Close()
	c.awaitNotice("the lost connection")
	equal(c, "members", c.members(), []string{"one", "two"})
	c.ok(other.heartbeat("two", tagSubscription("elsewhere", "b", 1)))
	c.awaitNotice("the change of topics")
	c.ok(other.ask(remoting.UnregisterClient, "clientID", "two"))
	c.awaitNotice("the leaving")

	type connections struct {
		ConnectionSet             []struct{ ClientID, Language string }
		SubscriptionTable         map[string]struct{ SubString string }
		ConsumeType, MessageModel string
	}
	equal(c, "connections", bodyOf[connections](c, c.ask(remoting.GetConsumerConns)), connections{
		[]struct{ ClientID, Language string }{{"one", "GO"}}, map[string]struct{ SubString string }{"elsewhere": {"b"}},
		"CONSUME_ACTIVELY", "CLUSTERING",
	})
	c.ok(c.ask(remoting.UnregisterClient, "clientID", "one"))
	c.want(c.ask(remoting.GetConsumerList), remoting.SystemError)

	c.topic = "%RETRY%" + c.group
	c.awaitRoute(1, 1, 6)
}

func locks(c *client) {
	post := func(from *client, code int, clientID string) *remoting.Command {
		return from.post(code, `{"consumerGroup":%q,"clientId":%q,"mqSet":[{"topic":%q,"brokerName":"broker-a","queueId":-1}]}`, c.group, clientID, c.topic)
	}
	granted := func(from *client, clientID string) bool {
		return len(bodyOf[struct{ LockOKMQSet []struct{} }](c, post(from, remoting.LockQueues, clientID)).LockOKMQSet) == 1
	}
	holder := c.as("", "")
	equal(c, "first grant", granted(holder, "one"), true)
	holder.conn.Close()
	equal(c, "a rival's grant", granted(c, "two"), false)
	equal(c, "renewal from another connection", granted(c, "one"), true)
	c.ok(post(c, remoting.UnlockQueues, "two"))
	equal(c, "grant after the rival's unlock", granted(c, "two"), false)
	c.ok(post(c, remoting.UnlockQueues, "one"))
	c.eventually("the lock to be free", func() bool { return granted(c, "two") })
}
