package rocketmqtest_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/mq/remoting"
)

type brokerData struct {
	BrokerName  string
	BrokerAddrs map[string]string
}

type queueData struct {
	BrokerName                          string
	ReadQueueNums, WriteQueueNums, Perm int
}

type route struct {
	BrokerDatas []brokerData
	QueueDatas  []queueData
}

func (c *client) awaitRoute(read, write, perm int) route {
	c.Helper()
	var got route
	c.eventually("the route", func() bool {
		if reply := c.route(); reply.Code == remoting.Success {
			got = bodyOf[route](c, reply)
		}
		return slices.Equal(got.QueueDatas, []queueData{{"broker-a", read, write, perm}})
	})
	return got
}

func routes(c *client) {
	c.want(c.route(), remoting.TopicNotExist)
	c.createTopic()
	master := brokerData{"broker-a", map[string]string{"0": c.broker}}
	equal(c, "brokers", c.awaitRoute(2, 2, 6).BrokerDatas, []brokerData{master})
	c.ok(c.updateTopic("readQueueNums", "5", "writeQueueNums", "3", "perm", "4"))
	c.awaitRoute(5, 3, 4)

	info := bodyOf[struct {
		BrokerAddrTable  map[string]brokerData
		ClusterAddrTable map[string][]string
	}](c, c.callOn(c.names, request(remoting.GetClusterInfo, nil, nil)))
	equal(c, "brokers", info.BrokerAddrTable, map[string]brokerData{"broker-a": master})
	equal(c, "clusters", len(info.ClusterAddrTable), 1)
}

// A socket writes frames exactly as given, which a remoting.Conn does not.
type socket struct {
	c *client
	net.Conn
	reader *remoting.Reader
}

func (c *client) open(address string) socket {
	conn, err := net.Dial("tcp", address)
	if err == nil {
		c.Cleanup(func() { conn.Close() })
		err = conn.SetDeadline(time.Now().Add(patience))
	}
	if err != nil {
		c.Fatal(err)
	}
	return socket{c, conn, remoting.NewReader(conn, nil)}
}

// exchange returns the first frame that comes back.
func (s socket) exchange(commands ...*remoting.Command) *remoting.Command {
	s.c.Helper()
	var frames []byte
	for _, command := range commands {
		frames = remoting.AppendFrame(frames, command)
	}
	reply := new(remoting.Command)
	_, err := s.Write(frames)
	if err == nil {
		err = s.reader.Read(reply)
	}
	if err != nil {
		s.c.Fatal(err)
	}
	return reply
}

func bareIntegerKeys(c *client) {
	c.createTopic()
	c.awaitRoute(2, 2, 6)
	s := c.open(c.nameServer)
	standard := func(code, version int, fields ...string) bool {
		command := c.queueRequest(code, fields...)
		command.Version = version
		return json.Valid(c.ok(s.exchange(command)).Body)
	}
	equal(c, "standard route for an old client", standard(remoting.GetRoute, 317), false)
	equal(c, "standard route on request", standard(remoting.GetRoute, 317, "acceptStandardJsonOnly", "true"), true)
	equal(c, "standard route for 4.9.4", standard(remoting.GetRoute, 401), true)
	equal(c, "standard cluster info", standard(remoting.GetClusterInfo, remoting.Version), false)
}

func framing(c *client) {
	s := c.open(c.broker)
	oneWay := c.queueRequest(remoting.GetMaxOffset)
	oneWay.Flag, oneWay.Opaque = remoting.FlagOneWay, 99
	for _, encoding := range []remoting.Encoding{remoting.JSON, remoting.Binary, remoting.JSON} {
		command := c.queueRequest(remoting.GetMaxOffset)
		command.Encoding, command.Opaque = encoding, -7
		reply := c.ok(s.exchange(oneWay, command), "offset", "0")
		equal(c, "opaque", reply.Opaque, -7)
		equal(c, "is a response", reply.IsResponse(), true)
		equal(c, "encoding", int(reply.Encoding), c.differs(int(remoting.JSON), int(encoding)))
	}
	for what, frame := range map[string][]byte{
		"an endless frame":  bytes.Repeat([]byte{0x7f}, 64),
		"a garbled header":  append([]byte{0, 0, 0, 8, 0, 0, 0, 4}, "{{{{"...),
		"a frame of 17 MiB": remoting.AppendFrame(nil, c.sendRequest(make([]byte, 17<<20))),
	} {
		s := c.open(c.broker)
		_, _ = s.Write(frame) // The broker may hang up half way.
		if err := s.reader.Read(new(remoting.Command)); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
			c.Errorf("after %s the connection stayed open: %v", what, err)
		}
	}
}

func badRequests(c *client) {
	c.createTopic()
	c.want(c.ask(29999), remoting.NotSupported)
	if !c.v4 { // whose name server stays silent
		c.want(c.callOn(c.names, c.queueRequest(29999)), remoting.NotSupported)
	}
	c.want(c.pull(0, "queueOffset", "soon"), remoting.SystemError)
	c.want(c.ask(remoting.SearchOffset), remoting.SystemError)
	c.want(c.post(remoting.Heartbeat, "{"), remoting.SystemError)
}

func topicAdministration(c *client) {
	invalid := c.differs(remoting.InvalidParameter, remoting.SystemError)
	c.want(c.updateTopic("topic", "no spaces"), invalid)
	c.want(c.updateTopic("topic", strings.Repeat("x", 128)), invalid)
	c.ok(c.updateTopic("topic", strings.Repeat("x", 127)))

	c.topic = "tenant%" + c.topic
	c.want(c.ask(remoting.GetTopicConfig), c.differs(remoting.TopicNotExist, remoting.NotSupported))
	c.createTopic()
	if !c.v4 {
		equal(c, "config", bodyOf[queueData](c, c.ask(remoting.GetTopicConfig)), queueData{"", 2, 2, 6})
	}
	c.fill("order", "")
	c.ok(c.createGroup())
	c.ok(c.ask(remoting.UpdateConsumerOffset, "commitOffset", "1"))
	c.awaitRoute(2, 2, 6)

	c.ok(c.ask(remoting.DeleteTopicInBroker))
	c.want(c.pull(0), remoting.TopicNotExist)
	// A registration that was under way can bring the route back.
	c.eventually("the route to go", func() bool {
		c.ok(c.callOn(c.names, c.queueRequest(remoting.DeleteTopicInNameSrv)))
		return c.route().Code == remoting.TopicNotExist
	})
	c.createTopic()
	c.ok(c.ask(remoting.GetMaxOffset), "offset", "0")
	if !c.v4 { // which keeps the offsets
		c.want(c.ask(remoting.QueryConsumerOffset), remoting.QueryNotFound)
	}
}

func groupAdministration(c *client) {
	c.createTopic()
	c.ok(c.createGroup())
	c.ok(c.ask(remoting.UpdateConsumerOffset, "commitOffset", "7"))
	c.ok(c.ask(remoting.DeleteGroup))
	c.ok(c.ask(remoting.QueryConsumerOffset), "offset", "7")
	c.ok(c.ask(remoting.DeleteGroup, "cleanOffset", "true", "removeOffset", "true"))
	if c.v4 {
		c.ok(c.ask(remoting.QueryConsumerOffset), "offset", "0")
		c.want(c.ask(remoting.GetGroupConfig), remoting.NotSupported)
		return
	}
	c.want(c.ask(remoting.QueryConsumerOffset), remoting.QueryNotFound)
	c.want(c.ask(remoting.UpdateConsumerOffset, "commitOffset", "7"), remoting.GroupNotExist)
	type config struct {
		GroupName     string
		ConsumeEnable bool
	}
	equal(c, "the group that asking creates", bodyOf[config](c, c.ask(remoting.GetGroupConfig)), config{c.group, true})
	c.ok(c.ask(remoting.UpdateConsumerOffset, "commitOffset", "7"))
	c.want(c.pull(0, "consumerGroup", "no spaces"), remoting.GroupNotExist)
	if !c.v53 { // which takes any name
		c.want(c.post(remoting.CreateGroup, `{"groupName":"no spaces"}`), remoting.InvalidParameter)
	}
}

func signatures(c *client) {
	c.createTopic()
	denied := c.differs(remoting.NoPermission, remoting.SystemError)
	c.ok(c.as(c.userKey, c.userSecret).send("order"))
	c.want(c.as(c.userKey, "wrong").send("order"), denied)
	c.want(c.as("stranger", c.userSecret).send("order"), denied)
	c.want(c.as("", "").send("order"), denied)

	s, signer := c.open(c.broker), remoting.NewSigner(c.userKey, c.userSecret, "a-token")
	command := c.sendRequest([]byte("order"))
	signer.Sign(command)
	c.ok(s.exchange(command))
	command.Body = []byte("other")
	c.want(s.exchange(command), denied)

	c.awaitRoute(2, 2, 6) // with no signature
}

func noAdminRight(c *client) {
	c.createTopic()
	c.ok(c.createGroup())
	user, denied := c.as(c.userKey, c.userSecret), c.differs(remoting.NoPermission, remoting.SystemError)
	c.want(user.updateTopic(), denied)
	c.want(user.ask(remoting.DeleteTopicInBroker), denied)
	c.want(user.ask(remoting.DeleteGroup), denied)

	user.fill("order", "")
	user.wantOffsets(user.pull(0), 1, 0)
	c.ok(user.ask(remoting.UpdateConsumerOffset, "commitOffset", "1"))
	c.ok(user.heartbeat("one", tagSubscription(c.topic, "*", 1)))
}

func noAutomaticCreation(c *client) {
	c.want(c.send("order"), remoting.TopicNotExist)
	c.createTopic()
	c.want(c.pull(0), remoting.GroupNotExist)
	c.want(c.ask(remoting.GetGroupConfig), c.differs(remoting.GroupNotExist, remoting.NotSupported))
	c.ok(c.heartbeat("one", tagSubscription(c.topic, "*", 1)))
	if !c.v4 { // which lists the member all the same
		c.want(c.ask(remoting.GetConsumerList), remoting.SystemError)
	}
	c.ok(c.createGroup())
	c.want(c.pull(0), remoting.PullNotFound)
}
