package rocketmqtest

import (
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/sluice/sluice/internal/mq/remoting"
)

// longNames spells out the one-letter fields of the newer send requests.
var longNames = map[string]string{
	"a": "producerGroup", "b": "topic", "c": "defaultTopic", "d": "defaultTopicQueueNums", "e": "queueId",
	"f": "sysFlag", "g": "bornTimestamp", "h": "flag", "i": "properties", "m": "batch",
}

// A call is one request on its way from a connection to its reply.
type call struct {
	conn    *conn
	command *remoting.Command
	fields  remoting.Fields // under their long names
	fault   Fault
}

func newCall(from *conn, command *remoting.Command) *call {
	c := &call{conn: from, command: command, fields: command.Fields}
	if command.Code == remoting.SendMessageV2 || command.Code == remoting.SendBatchMessage {
		c.fields = nil
		for _, field := range command.Fields {
			if name, ok := longNames[field.Name]; ok {
				c.fields = append(c.fields, remoting.Field{Name: name, Value: field.Value})
			}
		}
	}
	return c
}

// start applies the hooks, and reports whether the connection lives on.
func (c *call) start() bool {
	c.fault = c.conn.server.cluster.faultFor(c)
	switch c.fault.action {
	case disconnect:
		return false
	case drop:
	case fail:
		c.respond(c.command.Reply(c.fault.code, c.fault.remark))
	case holdRequest:
		c.later(func() {
			// A request outlives its sender.
			select {
			case <-c.fault.release:
				c.run(c.conn.server.serve)
			case <-c.conn.serverStopped:
			}
		})
	default:
		c.run(c.conn.server.serve)
	}
	return true
}

func (c *call) later(work func()) { c.conn.server.cluster.running.Go(work) }

func (c *call) run(serve func(*call) *remoting.Command) {
	var reply *remoting.Command
	mu := &c.conn.server.cluster.mu
	mu.Lock()
	if !isClosed(c.conn.serverStopped) {
		reply = serve(c)
	}
	mu.Unlock()
	if reply != nil {
		c.respond(reply)
	}
}

func (c *call) respond(reply *remoting.Command) {
	if c.command.IsOneWay() {
		return
	}
	switch c.fault.action {
	case loseReply:
	case holdReply:
		c.later(func() {
			select {
			case <-c.fault.release:
				c.conn.send(reply)
			case <-c.conn.done:
			}
		})
	case failAfter:
		reply.Code, reply.Remark = c.fault.code, c.fault.remark
		c.conn.send(reply)
	default:
		c.conn.send(reply)
	}
}

func (c *call) text(name string) string { return c.fields.Get(name) }

// number returns fallback for a field that is missing or no number.
func (c *call) number(name string, fallback int64) int64 {
	if n, err := strconv.ParseInt(c.text(name), 10, 64); err == nil {
		return n
	}
	return fallback
}

func (c *call) queueID() int { return int(c.number("queueId", -1)) }

// group finds the consumer group under any of the names that requests have for it.
func (c *call) group() string {
	for _, name := range [...]string{"consumerGroup", "group", "groupName"} {
		if group := c.text(name); group != "" {
			return group
		}
	}
	return ""
}

func (c *call) ok(namesAndValues ...string) *remoting.Command {
	reply := c.command.Reply(remoting.Success, "")
	reply.Fields = remoting.Pairs(namesAndValues...)
	return reply
}

// An object is a JSON object in a reply.
type object map[string]any

func (c *call) okJSON(body object) *remoting.Command {
	reply := c.ok()
	var err error
	if reply.Body, err = json.Marshal(body); err != nil {
		return c.refuse(remoting.SystemError, "%v", err)
	}
	return reply
}

func (c *call) refuse(code int, format string, args ...any) *remoting.Command {
	return c.command.Reply(code, fmt.Sprintf(format, args...))
}

func (c *call) unsupported() *remoting.Command {
	return c.refuse(remoting.NotSupported, "request type %d not supported", c.command.Code)
}

// withBody makes a handler of one that takes the request's JSON body.
func withBody[T any](serve func(*Broker, *call, T) *remoting.Command) func(*Broker, *call) *remoting.Command {
	return func(b *Broker, c *call) *remoting.Command {
		body, err := remoting.UnmarshalBody[T](c.command.Body)
		if err != nil {
			return c.refuse(remoting.SystemError, "%v", err)
		}
		return serve(b, c, body)
	}
}

func decimal(n int64) string { return strconv.FormatInt(n, 10) }
