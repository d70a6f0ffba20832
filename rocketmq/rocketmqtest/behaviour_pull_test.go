package rocketmqtest_test

import (
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/mq/remoting"
)

func pullCaps(c *client) {
	c.createTopic()
	c.fill("small", tagged("a", 100)...)
	c.wantOffsets(c.ok(c.pull(0, "maxMsgNums", "1000"), "minOffset", "0", "maxOffset", "100", "suggestWhichBrokerId", "0"), 32, span(0, 32)...)
	c.wantOffsets(c.pull(10, "maxMsgNums", "3", "maxMsgBytes", "1"), 13, 10, 11, 12)
	c.wantOffsets(c.pull(98), 100, 98, 99)

	c.fill(strings.Repeat("x", 100<<10), tagged("a", 3)...)
	c.fill(strings.Repeat("x", 300<<10), tagged("a", 2)...)
	c.wantOffsets(c.pull(100), 102, 100, 101)
	c.wantOffsets(c.pull(102), 103, 102)
	c.wantOffsets(c.pull(103), 104, 103)

	lite := c.pullRequest(104)
	lite.Code = remoting.LitePullMessage
	c.want(c.call(lite), c.differs(remoting.Success, remoting.NotSupported))
}

func pullOutOfRange(c *client) {
	c.createTopic()
	c.want(c.pull(0), remoting.PullNotFound, "remark", "NO_MESSAGE_IN_QUEUE", "nextBeginOffset", "0", "maxOffset", "0")
	c.want(c.pull(5), remoting.PullOffsetMoved, "remark", "NO_MESSAGE_IN_QUEUE", "nextBeginOffset", "0")
	c.fill("order", tagged("a", 3)...)
	c.want(c.pull(3), remoting.PullNotFound, "remark", "OFFSET_OVERFLOW_ONE", "nextBeginOffset", "3", "maxOffset", "3")
	c.want(c.pull(4), remoting.PullOffsetMoved, "remark", "OFFSET_OVERFLOW_BADLY", "nextBeginOffset", "3", "minOffset", "0", "maxOffset", "3")
	c.want(c.pull(-1), remoting.PullOffsetMoved, "remark", "OFFSET_TOO_SMALL", "nextBeginOffset", "0")
}

func pullRefusals(c *client) {
	c.want(c.pull(0), remoting.TopicNotExist)
	c.createTopic()
	c.fill("order", "")
	invalid := c.differs(remoting.InvalidParameter, remoting.SystemError)
	c.want(c.pull(0, "queueId", "2"), invalid)
	c.want(c.pull(0, "queueId", "-1"), invalid)

	c.ok(c.updateTopic("perm", "2"))
	reply := c.want(c.pull(0), remoting.NoPermission)
	if !c.v4 {
		c.want(reply, remoting.NoPermission, "forbiddenType", "3")
	}

	// A queue that is taken away returns with its messages.
	c.ok(c.send("order", "e", "1"))
	c.ok(c.updateTopic("readQueueNums", "1", "writeQueueNums", "1"))
	c.want(c.pull(0, "queueId", "1"), invalid)
	c.createTopic()
	c.eventually("the message", func() bool { return c.pull(0, "queueId", "1").Code == remoting.Success })
}

func longPoll(c *client) {
	c.createTopic()
	first, second := c.heldPull(0), c.heldPull(0)

	began := time.Now()
	c.want(c.pull(0, "sysFlag", "6", "suspendTimeoutMillis", "50"), remoting.PullNotFound, "nextBeginOffset", "0")
	equal(c, "held for its time", time.Since(began) >= 49*time.Millisecond, true)
	equal(c, "early replies", len(first)+len(second), 0)

	c.ok(c.send("order"))
	c.wantOffsets(<-first, 1, 0)
	c.wantOffsets(<-second, 1, 0)

	// Only the end of the queue is waited at.
	c.wantOffsets(<-c.heldPull(0), 1, 0)
	c.want(<-c.heldPull(9), remoting.PullOffsetMoved)

	filtered := c.begin(c.pullRequest(1, "sysFlag", "6", "suspendTimeoutMillis", "600000", "subscription", "wanted"))
	c.fill("order", tagged("other", 1)...)
	c.want(<-filtered, remoting.PullRetryImmediately, "nextBeginOffset", "2")
}

func tagFilter(c *client) {
	c.createTopic()
	// "Aa" and "BB" have the same hash.
	c.fill("order", slices.Concat(tagged("Aa", 1), tagged("BB", 1), []string{""}, tagged("已付😀", 1), tagged("other", 1000), tagged("rare", 40))...)
	c.wantOffsets(c.pull(0, "subscription", "Aa"), 800, 0, 1)
	c.wantOffsets(c.pull(0, "subscription", " none ||  已付😀 "), 800, 3)
	c.wantOffsets(c.pull(0, "subscription", "", "expressionType", "", "maxMsgNums", "4"), 4, 0, 1, 2, 3)
	c.want(c.pull(0, "subscription", "rare"), remoting.PullRetryImmediately, "remark", "NO_MATCHED_MESSAGE", "nextBeginOffset", "800")
	c.wantOffsets(c.pull(0, "subscription", "rare", "maxMsgNums", "5000"), 1036, span(1004, 1036)...)
	c.want(c.pull(1000, "subscription", "Aa"), remoting.PullRetryImmediately, "nextBeginOffset", "1044")
	c.want(c.pull(0, "subscription", "||"), remoting.SubscriptionParseFailed)
	c.want(c.pull(0, "subscription", " || "), remoting.PullRetryImmediately)
}

func (c *client) checkSQL(filter string) *remoting.Command {
	c.Helper()
	return c.post(remoting.CheckClientConfig, `{"clientId":"one","group":%q,"subscriptionData":{"topic":%q,"expressionType":"SQL92","subString":%q}}`,
		c.group, c.topic, filter)
}

func (c *client) pullSQL(filter string) *remoting.Command {
	c.Helper()
	return c.pull(0, "expressionType", "SQL92", "subscription", filter)
}

func sqlFilter(c *client) {
	c.createTopic()
	c.fill("order",
		properties("TAGS", "paid", "n", "1", "city", "Zürich", "on", "true"),
		properties("TAGS", "new", "n", "5", "city", "O'Hare", "on", "false"),
		properties("n", "2.5"),
		properties("n", "3000000000", "city", "Oslo"),
		properties("n", "many"),
		"",
	)
	selections := map[string][]int{
		"TAGS = 'paid'":                   {0},
		"TAGS <> 'paid'":                  {1},
		"n > 1":                           {1},
		"n > 1.0":                         {1, 2, 3},
		"n >= 3000000000":                 {3},
		"n BETWEEN 1 AND 5":               {0, 1},
		"n not between 2 and 5":           {0},
		"city IN ('Zürich', 'O''Hare')":   {0, 1},
		"city NOT IN ('Oslo')":            {0, 1},
		"city IS NULL":                    {2, 4, 5},
		"on = TRUE":                       {0},
		"NOT (TAGS = 'paid')":             {1},
		"city = 'Oslo' OR n = 1":          {0, 3},
		"n = 1 OR city = 'Oslo'":          {0},
		"n IS NOT NULL AND city = 'Oslo'": {3},
		"TAGS = 'new' and more":           nil,
		"city LIKE 'O%'":                  nil,
	}
	if !c.v4 {
		selections["city STARTSWITH 'O'"] = []int{1, 3}
		selections["city NOT CONTAINS 'r'"] = []int{3}
	}
	for filter, want := range selections {
		c.ok(c.checkSQL(filter))
		var got []int
		if reply := c.pullSQL(filter); reply.Code != remoting.PullRetryImmediately {
			for _, r := range c.records(reply) {
				got = append(got, int(r.QueueOffset))
			}
		}
		equal(c, filter, got, want)
	}
	for _, filter := range []string{"n >", "(n = 1", "n = 'open", "n > 'text'", "n = 0.0", "n IN (1)", "n BETWEEN 5 AND 1"} {
		equal(c, "check of "+filter, c.checkSQL(filter).Code, remoting.SubscriptionParseFailed)
	}
	// A pull does not check.
	c.wantOffsets(c.pullSQL("n >"), 6, span(0, 6)...)
}

func sqlOff(c *client) {
	c.createTopic()
	c.ok(c.createGroup())
	c.want(c.checkSQL("n > 1"), remoting.SystemError)
	c.want(c.pullSQL("n > 1"), remoting.SystemError, "remark", "The broker does not support consumer to filter message by SQL92")
}

func registeredFilter(c *client) {
	c.createTopic()
	c.fill("order", slices.Concat(tagged("a", 1), tagged("b", 1))...)
	c.want(c.pull(0, "sysFlag", "0"), remoting.SubscriptionNotExist)
	c.ok(c.heartbeat("one", tagSubscription(c.topic, "b", 10)))
	c.wantOffsets(c.pull(0, "sysFlag", "0", "subVersion", "10"), 2, 1)
	c.want(c.pull(0, "sysFlag", "0", "subVersion", "11"), remoting.SubscriptionNotLatest)
	c.wantOffsets(c.pull(0, "subscription", "a"), 2, 0)

	c.ok(c.heartbeat("one", tagSubscription(c.topic, "a", 9)))
	c.wantOffsets(c.pull(0, "sysFlag", "0"), 2, 1)
	c.ok(c.heartbeat("one", tagSubscription(c.topic, "a", 11)))
	c.wantOffsets(c.pull(0, "sysFlag", "0"), 2, 0)
}
