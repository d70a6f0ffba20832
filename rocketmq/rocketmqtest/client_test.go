package rocketmqtest_test

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/mq/remoting"
	"github.com/sluice/sluice/internal/mq/stored"
)

// patience bounds every wait. Only a failing test uses it up.
const patience = time.Minute

// A client speaks raw Remoting for one test, which has a topic and a group of its own. Its requests concern queue 0 of
// that topic, unless they are given other fields.
type client struct {
	*testing.T
	target
	topic, group string
	names, conn  *remoting.Conn
	notices      chan string // the groups whose members have changed
}

var notInNames = regexp.MustCompile(`\W`)

func connect(t *testing.T, on target) *client {
	name := notInNames.ReplaceAllString(t.Name(), "-")
	c := &client{T: t, target: on, topic: "t-" + name, group: "g-" + name, notices: make(chan string, 100)}
	options := remoting.Options{Handler: func(request *remoting.Command) *remoting.Command {
		if request.Code == remoting.NotifyConsumersChanged && request.IsOneWay() {
			c.notices <- request.Fields.Get("consumerGroup")
		}
		return nil
	}}
	if on.accessKey != "" {
		options.Signer = remoting.NewSigner(on.accessKey, on.secretKey, "")
	}
	c.names, c.conn = dial(t, on.nameServer, remoting.Options{}), dial(t, on.broker, options)
	return c
}

func dial(t *testing.T, address string, options remoting.Options) *remoting.Conn {
	t.Helper()
	conn, err := remoting.Dial(t.Context(), address, options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	return conn
}

// as returns a client on a new connection, with another login.
func (c *client) as(accessKey, secretKey string) *client {
	on := c.target
	on.accessKey, on.secretKey = accessKey, secretKey
	return connect(c.T, on)
}

// differs picks what is expected of the target's release.
func (c *client) differs(v5, v4 int) int {
	if c.v4 {
		return v4
	}
	return v5
}

// request lets later fields replace earlier ones, and leaves out those that end up empty.
func request(code int, body []byte, defaults []string, fields ...string) *remoting.Command {
	command := &remoting.Command{Code: code, Body: body}
	for name, value := range remoting.Pairs(slices.Concat(defaults, fields)...).Map() {
		if value != "" {
			command.Fields = append(command.Fields, remoting.Field{Name: name, Value: value})
		}
	}
	return command
}

func (c *client) callOn(conn *remoting.Conn, command *remoting.Command) *remoting.Command {
	c.Helper()
	reply, err := conn.Call(c.Context(), command, patience)
	if err != nil {
		c.Fatalf("request %d: %v", command.Code, err)
	}
	return reply
}

func (c *client) call(command *remoting.Command) *remoting.Command {
	c.Helper()
	return c.callOn(c.conn, command)
}

type pending chan *remoting.Command

func (p pending) Receive(reply *remoting.Command, err error) {
	if err != nil {
		reply = &remoting.Command{Code: -1, Remark: err.Error()}
	}
	kept := *reply
	kept.Fields = slices.Clone(reply.Fields)
	p <- &kept
}

// begin sends a request and does not wait.
func (c *client) begin(command *remoting.Command) pending {
	c.Helper()
	p := make(pending, 1)
	if err := c.conn.Start(command, time.Now().Add(patience), p); err != nil {
		c.Fatal(err)
	}
	return p
}

// want checks a reply's code and some of its fields. "remark" counts as a field.
func (c *client) want(reply *remoting.Command, code int, fields ...string) *remoting.Command {
	c.Helper()
	if reply.Code != code {
		c.Errorf("code %d (%.200s), want %d", reply.Code, reply.Remark, code)
		return reply
	}
	got := reply.Fields.Map()
	got["remark"] = reply.Remark
	for _, field := range remoting.Pairs(fields...) {
		if got[field.Name] != field.Value {
			c.Errorf("%s is %q, want %q", field.Name, got[field.Name], field.Value)
		}
	}
	return reply
}

func (c *client) ok(reply *remoting.Command, fields ...string) *remoting.Command {
	c.Helper()
	return c.want(reply, remoting.Success, fields...)
}

func equal[T any](c *client, what string, got, want T) {
	c.Helper()
	if !reflect.DeepEqual(got, want) {
		c.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func bodyOf[T any](c *client, reply *remoting.Command) T {
	c.Helper()
	body, err := remoting.UnmarshalBody[T](c.ok(reply).Body)
	if err != nil {
		c.Fatal(err)
	}
	return body
}

func (c *client) eventually(what string, holds func() bool) {
	c.Helper()
	ticker, deadline := time.NewTicker(time.Millisecond), time.Now().Add(patience)
	defer ticker.Stop()
	for !holds() {
		if now := <-ticker.C; now.After(deadline) {
			c.Fatalf("waited in vain for %s", what)
		}
	}
}

// queueRequest makes any of the small requests about the topic, the group or the queue.
func (c *client) queueRequest(code int, fields ...string) *remoting.Command {
	return request(code, nil, []string{"topic", c.topic, "consumerGroup", c.group, "group", c.group, "groupName", c.group, "queueId", "0"}, fields...)
}

func (c *client) ask(code int, fields ...string) *remoting.Command {
	c.Helper()
	return c.call(c.queueRequest(code, fields...))
}

func (c *client) post(code int, format string, args ...any) *remoting.Command {
	c.Helper()
	return c.call(request(code, fmt.Appendf(nil, format, args...), nil))
}

func (c *client) route() *remoting.Command {
	c.Helper()
	return c.callOn(c.names, c.queueRequest(remoting.GetRoute))
}

func (c *client) updateTopic(fields ...string) *remoting.Command {
	c.Helper()
	return c.call(request(remoting.CreateTopic, nil, []string{
		"topic", c.topic, "defaultTopic", "TBW102", "readQueueNums", "2", "writeQueueNums", "2", "perm", "6",
		"topicFilterType", "SINGLE_TAG", "order", "false",
	}, fields...))
}

// createTopic gives the topic two queues.
func (c *client) createTopic() {
	c.Helper()
	c.ok(c.updateTopic())
}

func (c *client) createGroup() *remoting.Command {
	c.Helper()
	return c.post(remoting.CreateGroup, `{"groupName":%q}`, c.group)
}

func (c *client) sendRequest(body []byte, fields ...string) *remoting.Command {
	return request(remoting.SendMessageV2, body, []string{
		"a", "producers", "b", c.topic, "c", "TBW102", "d", "4", "e", "0", "f", "0", "g", "1700000000123", "h", "0",
		"i", properties("UNIQ_KEY", "an-id"),
	}, fields...)
}

func (c *client) send(body string, fields ...string) *remoting.Command {
	c.Helper()
	return c.call(c.sendRequest([]byte(body), fields...))
}

func (c *client) sendBatch(entries []stored.Entry, fields ...string) *remoting.Command {
	c.Helper()
	var body []byte
	for _, e := range entries {
		body = stored.AppendEntry(body, e)
	}
	command := c.sendRequest(body, append([]string{"m", "true"}, fields...)...)
	command.Code = remoting.SendBatchMessage
	return c.call(command)
}

// fill adds a message for each list of properties, and waits until they can be read.
func (c *client) fill(body string, lists ...string) {
	c.Helper()
	var entries []stored.Entry
	for _, list := range lists {
		entries = append(entries, stored.Entry{Body: []byte(body), Properties: []byte(list)})
	}
	first, err := c.ok(c.sendBatch(entries)).Fields.Int("queueOffset")
	if err != nil {
		c.Fatal(err)
	}
	c.awaitMax(int(first) + len(lists))
}

func (c *client) awaitMax(offset int) {
	c.Helper()
	c.eventually("the queue to grow", func() bool { return c.ask(remoting.GetMaxOffset).Fields.Get("offset") == strconv.Itoa(offset) })
}

func (c *client) pullRequest(offset int, fields ...string) *remoting.Command {
	return request(remoting.PullMessage, nil, []string{
		"consumerGroup", c.group, "topic", c.topic, "queueId", "0", "queueOffset", strconv.Itoa(offset), "maxMsgNums", "32", "sysFlag", "4",
		"commitOffset", "0", "suspendTimeoutMillis", "0", "subVersion", "0", "subscription", "*", "expressionType", "TAG",
	}, fields...)
}

func (c *client) pull(offset int, fields ...string) *remoting.Command {
	c.Helper()
	return c.call(c.pullRequest(offset, fields...))
}

// heldPull asks to wait for longer than the test would.
func (c *client) heldPull(offset int) pending {
	c.Helper()
	return c.begin(c.pullRequest(offset, "sysFlag", "6", "suspendTimeoutMillis", "600000"))
}

func (c *client) records(reply *remoting.Command) (records []stored.Record) {
	c.Helper()
	for rest := c.ok(reply).Body; len(rest) > 0; {
		record, after, err := stored.DecodeRecord(rest)
		if err != nil {
			c.Fatal(err)
		}
		records, rest = append(records, record), after
	}
	if records == nil {
		c.Fatal("the pull brought no records")
	}
	return records
}

func (c *client) wantOffsets(reply *remoting.Command, next int, offsets ...int) {
	c.Helper()
	var got []int
	for _, r := range c.records(c.ok(reply, "remark", "FOUND", "nextBeginOffset", strconv.Itoa(next))) {
		got = append(got, int(r.QueueOffset))
	}
	equal(c, "offsets", got, offsets)
}

func properties(namesAndValues ...string) string {
	var list []byte
	for _, p := range remoting.Pairs(namesAndValues...) {
		list = stored.AppendProperty(list, p.Name, p.Value)
	}
	return string(list)
}

func propertiesOf(r stored.Record) map[string]string {
	all := map[string]string{}
	for name, value := range stored.Properties(r.Properties) {
		all[string(name)] = string(value)
	}
	return all
}

func tagged(tag string, count int) []string {
	return slices.Repeat([]string{properties("TAGS", tag)}, count)
}

func span(first, end int) (offsets []int) {
	for offset := first; offset < end; offset++ {
		offsets = append(offsets, offset)
	}
	return offsets
}
