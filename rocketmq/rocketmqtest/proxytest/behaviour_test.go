package proxytest_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	v2 "github.com/apache/rocketmq-clients/golang/v5/protocol/v2"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/sluice/sluice/internal/mq/proxywire"
	"github.com/sluice/sluice/internal/testing/lab"
	"github.com/sluice/sluice/internal/testing/proxies"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq"
)

// The behaviours are one suite for two proxies: the embedded one here, and Apache RocketMQ's under the build tag
// integration. Both have ACL on.
func checkAll(t *testing.T, on proxies.Servers) {
	plain, fifo := lab.Retries{Times: 1, Backoff: time.Second}, lab.Retries{FIFO: true, Times: 3, Backoff: time.Second}
	type behaviour struct {
		policy lab.Retries
		check  func(*client)
	}
	testkit.Together(t, map[string]behaviour{
		"routes": {fifo, routes}, "logins": {plain, logins}, "settings": {fifo, settings}, "bad receives": {plain, badReceives},
		"a message's fields": {plain, fields}, "batches and filters": {plain, batchesAndFilters}, "handles": {plain, handles},
		"retries": {plain, retries}, "dead letters": {plain, deadLetters}, "order": {fifo, order}, "the trail of a pop": {plain, trail},
	}, func(t *testing.T, b behaviour) { b.check(connect(t, on, b.policy)) })
}

func TestBehaviour(t *testing.T) {
	checkAll(t, proxies.Embedded(t, rocketmq.Credentials{AccessKey: "admin", SecretKey: "secret"}))
}

// A client makes bare calls about a topic and a group of its own.
type client struct {
	*testing.T
	v2.MessagingServiceClient
	on           proxies.Servers
	caller       proxywire.Caller
	topic, group *v2.Resource
	filter       *v2.FilterExpression
}

func connect(t *testing.T, on proxies.Servers, policy lab.Retries) *client {
	topic, group := on.Fresh(t, policy)
	c := &client{T: t, on: on, topic: &v2.Resource{Name: topic}, group: &v2.Resource{Name: group}, filter: &v2.FilterExpression{Type: v2.FilterType_TAG, Expression: "*"}}
	c.caller = proxywire.Caller{ID: rand.Text(), Credentials: on.Credentials}
	conn, err := c.caller.Dial(on.Endpoint)
	testkit.Must(t, err)
	t.Cleanup(func() { conn.Close() })
	c.MessagingServiceClient = v2.NewMessagingServiceClient(conn)
	return c
}

func equal[T comparable](c *client, what string, got, want T) {
	c.Helper()
	if got != want {
		c.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func (c *client) wantCode(err error, want v2.Code) {
	c.Helper()
	if proxywire.CodeOf(err) != want {
		c.Errorf("got %v, want %v", err, want)
	}
}

func (c *client) route(topic *v2.Resource) ([]*v2.MessageQueue, error) {
	reply, err := c.QueryRoute(c.caller.Signed(c.Context()), &v2.QueryRouteRequest{Topic: topic, Endpoints: proxywire.Endpoints([]string{c.on.Endpoint})})
	return reply.GetMessageQueues(), proxywire.Outcome(reply, err)
}

func (c *client) sendSettings() (*v2.Settings, error) {
	stream, err := c.Telemetry(c.caller.Signed(c.Context()))
	testkit.Must(c, err)
	_ = stream.Send(&v2.TelemetryCommand{Command: &v2.TelemetryCommand_Settings{Settings: &v2.Settings{
		ClientType: new(v2.ClientType_SIMPLE_CONSUMER),
		PubSub:     &v2.Settings_Subscription{Subscription: &v2.Subscription{Group: c.group, Subscriptions: []*v2.SubscriptionEntry{{Topic: c.topic, Expression: c.filter}}}},
	}}})
	reply, err := stream.Recv()
	return reply.GetSettings(), err
}

// join sends the messages first, since a new group starts at the first only if it is there.
func (c *client) join(messages ...rocketmq.Outgoing) {
	if len(messages) > 0 {
		c.on.Send(c.T, c.topic.Name, messages...)
	}
	_, err := c.sendSettings()
	testkit.Must(c, err)
}

func (c *client) tryReceive(most int32, invisible time.Duration) (messages []*v2.Message, refusal error) {
	ctx, cancel := context.WithTimeout(c.caller.Signed(c.Context()), time.Minute)
	defer cancel()
	stream, err := c.ReceiveMessage(ctx, &v2.ReceiveMessageRequest{
		Group: c.group, MessageQueue: &v2.MessageQueue{Topic: c.topic, Id: -1, Broker: &v2.Broker{Name: "broker-a"}}, FilterExpression: c.filter,
		BatchSize: most, InvisibleDuration: durationpb.New(invisible), LongPollingTimeout: durationpb.New(5 * time.Second),
	})
	testkit.Must(c, err)
	for {
		reply, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return messages, refusal
		}
		testkit.Must(c, err)
		if reply.GetMessage() != nil {
			messages = append(messages, reply.GetMessage())
		} else if reply.GetStatus() != nil {
			refusal = proxywire.Outcome(reply, nil)
		}
	}
}

// receive waits for a batch, and wants it to be these, as "body#attempt".
func (c *client) receive(most int32, want ...string) (messages []*v2.Message) {
	c.Helper()
	testkit.Await(c, fmt.Sprint(want, " arrive"), func() bool {
		messages, _ = c.tryReceive(most, time.Hour)
		return len(messages) > 0
	})
	var got []string
	for _, m := range messages {
		got = append(got, fmt.Sprintf("%s#%d", m.GetBody(), m.GetSystemProperties().GetDeliveryAttempt()))
	}
	if want != nil && !slices.Equal(got, want) {
		c.Fatalf("got %v, want %v", got, want)
	}
	return messages
}

func (c *client) ack(messages ...*v2.Message) *v2.AckMessageResponse {
	request := &v2.AckMessageRequest{Group: c.group, Topic: c.topic}
	for _, m := range messages {
		request.Entries = append(request.Entries, &v2.AckMessageEntry{MessageId: m.SystemProperties.MessageId, ReceiptHandle: m.SystemProperties.GetReceiptHandle()})
	}
	reply, err := c.AckMessage(c.caller.Signed(c.Context()), request)
	testkit.Must(c, err)
	return reply
}

// hide gives the message its new handle.
func (c *client) hide(m *v2.Message, span time.Duration) error {
	reply, err := c.ChangeInvisibleDuration(c.caller.Signed(c.Context()), &v2.ChangeInvisibleDurationRequest{
		Group: c.group, Topic: c.topic, MessageId: m.SystemProperties.MessageId, ReceiptHandle: m.SystemProperties.GetReceiptHandle(), InvisibleDuration: durationpb.New(span),
	})
	if err = proxywire.Outcome(reply, err); err == nil {
		m.SystemProperties.ReceiptHandle = &reply.ReceiptHandle
	}
	return err
}

func routes(c *client) {
	queues, err := c.route(c.topic)
	testkit.Must(c, err)
	q := queues[0]
	equal(c, "the route", fmt.Sprint(len(queues), q.GetBroker().GetName(), q.GetPermission(), q.GetAcceptMessageTypes()), "1broker-aREAD_WRITE [FIFO]")
	_, err = c.route(&v2.Resource{Name: "missing"})
	c.wantCode(err, v2.Code_TOPIC_NOT_FOUND)
}

func logins(c *client) {
	for _, wrong := range []rocketmq.Credentials{{}, {AccessKey: "nobody", SecretKey: "x"}, {AccessKey: c.on.Credentials.AccessKey, SecretKey: "x"}} {
		c.caller.Credentials = wrong
		_, err := c.route(c.topic)
		c.wantCode(err, v2.Code_UNAUTHORIZED)
	}
}

func settings(c *client) {
	got, err := c.sendSettings()
	testkit.Must(c, err)
	equal(c, "FIFO", got.GetSubscription().GetFifo(), true)
	equal(c, "attempts", got.GetBackoffPolicy().GetMaxAttempts(), 4)
	equal(c, "the first backoff", got.GetBackoffPolicy().GetCustomizedBackoff().GetNext()[0].AsDuration(), time.Second)
	c.group = &v2.Resource{Name: "made-on-first-use"}
	got, err = c.sendSettings()
	testkit.Must(c, err)
	equal(c, "the default attempts", got.GetBackoffPolicy().GetMaxAttempts(), 17)
	equal(c, "the default backoff", got.GetBackoffPolicy().GetCustomizedBackoff().GetNext()[1].AsDuration(), 5*time.Second)
}

func badReceives(c *client) {
	_, err := c.tryReceive(1, time.Minute)
	c.wantCode(err, v2.Code_INTERNAL_SERVER_ERROR) // before the settings
	c.join()
	for _, invisible := range []time.Duration{9 * time.Second, 13 * time.Hour} {
		_, err = c.tryReceive(1, invisible)
		c.wantCode(err, v2.Code_ILLEGAL_INVISIBLE_TIME)
	}
}

func fields(c *client) {
	sent := &v2.Message{
		Topic: c.topic, Body: []byte("tea"), UserProperties: map[string]string{"city": "Zürich"},
		SystemProperties: &v2.SystemProperties{MessageId: "ID1", Tag: new("paid"), Keys: []string{"a", "b"}, MessageType: v2.MessageType_NORMAL},
	}
	testkit.Must(c, proxywire.Outcome(c.SendMessage(c.caller.Signed(c.Context()), &v2.SendMessageRequest{Messages: []*v2.Message{sent}})))
	c.join()
	m := c.receive(1, "tea#1")[0]
	p := m.GetSystemProperties()
	equal(c, "the fields", fmt.Sprintln(p.MessageId, p.GetTag(), p.Keys, m.UserProperties["city"], p.QueueId, p.GetQueueOffset(), p.BodyEncoding, p.BodyDigest.Type, p.BodyDigest.Checksum),
		"ID1 paid [a b] Zürich 0 0 IDENTITY MD5 7239EA2B5DC943F61F3C0A0276C20974\n")
	equal(c, "the place in the handle", strings.Join(strings.Fields(p.GetReceiptHandle())[4:8], " "), "0 broker-a 0 0")
}

func batchesAndFilters(c *client) {
	messages := proxies.Texts("", slices.Repeat([]string{"x"}, 40)...)
	messages = append(messages, rocketmq.Outgoing{Body: []byte("tagged"), Tag: "paid"}, rocketmq.Outgoing{Body: []byte("large"), Properties: map[string]string{"cents": "7"}})
	c.join(messages...)
	equal(c, "the size of a batch", len(c.receive(100)), 32)
	c.filter.Expression = "paid || sent"
	c.receive(1, "tagged#1")
	_, group := c.on.Fresh(c.T, lab.Retries{Times: 1, Backoff: time.Second})
	c.group, c.filter, c.caller.ID = &v2.Resource{Name: group}, &v2.FilterExpression{Type: v2.FilterType_SQL, Expression: "cents > 5"}, rand.Text()
	c.join()
	c.receive(32, "large#1")
}

func handles(c *client) {
	c.join(proxies.Texts("", "kept", "lost")...)
	got := c.receive(2, "kept#1", "lost#1")
	c.wantCode(c.hide(got[0], 13*time.Hour), v2.Code_ILLEGAL_INVISIBLE_TIME)
	testkit.Must(c, errors.Join(c.hide(got[0], time.Hour), c.hide(got[1], 0)))
	c.receive(2, "lost#2")
	c.wantCode(c.hide(got[1], time.Hour), v2.Code_INVALID_RECEIPT_HANDLE)
	reply := c.ack(got...)
	equal(c, "the codes", fmt.Sprint(reply.Status.Code, reply.Entries[0].Status.Code, reply.Entries[1].Status.Code), "MULTIPLE_RESULTS OK INVALID_RECEIPT_HANDLE")
}

// A message that has used up its retries becomes a dead letter when it would next be received.
func retries(c *client) {
	c.join(proxies.Texts("", "bad")...)
	testkit.Must(c, c.hide(c.receive(1, "bad#1")[0], 0))
	again := c.receive(1, "bad#2")[0]
	equal(c, "that the handle says retry", strings.Fields(again.SystemProperties.GetReceiptHandle())[4] != "0", true)
	testkit.Must(c, c.hide(again, 0))
	letters := c.on.DeadLetters(c.T, c.group.Name)
	c.on.Send(c.T, c.topic.Name, proxies.Texts("", "next")...) // which spares most runs an empty long poll
	testkit.Await(c, "it is a dead letter", func() bool {
		messages, _ := c.tryReceive(2, time.Hour)
		equal(c, "a third delivery", slices.ContainsFunc(messages, func(m *v2.Message) bool { return string(m.Body) == "bad" }), false)
		return letters() == 1
	})
}

func deadLetters(c *client) {
	c.join(proxies.Texts("", "bad")...)
	p := c.receive(1, "bad#1")[0].SystemProperties
	testkit.Must(c, proxywire.Outcome(c.ForwardMessageToDeadLetterQueue(c.caller.Signed(c.Context()), &v2.ForwardMessageToDeadLetterQueueRequest{
		Group: c.group, Topic: c.topic, MessageId: p.MessageId, ReceiptHandle: p.GetReceiptHandle(), DeliveryAttempt: 1, MaxDeliveryAttempts: 2,
	})))
	letters := c.on.DeadLetters(c.T, c.group.Name)
	testkit.Await(c, "it is a dead letter", func() bool { return letters() == 1 })
}

// A queue gives nothing more while a message is out, and then starts again at the first with no acknowledgement.
func order(c *client) {
	c.join(proxies.Texts("g", "a", "b", "c", "d")...)
	got := c.receive(3, "a#1", "b#1", "c#1")
	equal(c, "the message group", got[0].SystemProperties.GetMessageGroup(), "g")
	c.ack(got[0])
	testkit.Must(c, errors.Join(c.hide(got[2], 0), c.hide(got[1], time.Second)))
	c.ack(c.receive(3, "b#2", "c#2", "d#1")...)
	c.on.Send(c.T, c.topic.Name, proxies.Texts("g", "e")...)
	c.receive(3, "e#1")
}

func trail(c *client) {
	c.join(proxies.Texts("", "a")...)
	c.receive(1, "a#1")
	_, err := testkit.Open(c, rocketmq.NewClient, c.on.Config).NewPullConsumer(c.Context(), rocketmq.PullConfig{Group: c.group.Name, Topics: map[string]rocketmq.Filter{c.topic.Name: {}}})
	testkit.WantError(c, err, "it popped topic "+c.topic.Name)
}
