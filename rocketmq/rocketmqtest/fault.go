package rocketmqtest

import (
	"slices"

	"github.com/sluice/sluice/internal/mq/remoting"
)

// Kind says what a request asks for.
type Kind string

// The kinds of request. Those marked Other differ by [Request.Code].
const (
	Route        Kind = "route"
	Pull         Kind = "pull"
	Send         Kind = "send"
	MinOffset    Kind = "min offset"
	MaxOffset    Kind = "max offset"
	SearchOffset Kind = "search offset"
	QueryOffset  Kind = "query group offset"
	UpdateOffset Kind = "update group offset"
	Heartbeat    Kind = "heartbeat"
	Other        Kind = "other"
)

var kinds = map[int]Kind{
	remoting.GetRoute:             Route,
	remoting.PullMessage:          Pull,
	remoting.LitePullMessage:      Pull,
	remoting.SendMessage:          Send,
	remoting.SendMessageV2:        Send,
	remoting.SendBatchMessage:     Send,
	remoting.GetMinOffset:         MinOffset,
	remoting.GetMaxOffset:         MaxOffset,
	remoting.SearchOffset:         SearchOffset,
	remoting.QueryConsumerOffset:  QueryOffset,
	remoting.UpdateConsumerOffset: UpdateOffset,
	remoting.Heartbeat:            Heartbeat,
}

// Request is what a hook sees of a request.
type Request struct {
	// Server is the name of the broker or name server.
	Server string
	Kind   Kind
	// Code is the request's number in the protocol.
	Code int
	// Topic, Group and Queue are empty or -1 if the header names none.
	Topic, Group string
	Queue        int
	// Fields is the header as sent. A pull's place, for one, is in "queueOffset".
	Fields map[string]string
	// Body must not be changed.
	Body []byte
}

// A Fault is what goes wrong with one request. With the zero Fault, nothing does.
type Fault struct {
	action  action
	code    int
	remark  string
	release <-chan struct{}
}

type action int

const (
	none action = iota
	fail
	failAfter
	drop
	disconnect
	loseReply
	holdRequest
	holdReply
)

// Fail answers with a response code and does not serve the request. Code 1 is a system error, and 2 means busy.
func Fail(code int, remark string) Fault { return Fault{action: fail, code: code, remark: remark} }

// FailAfter serves the request and changes the code of its reply. So a send gets 10, 11 or 12: stored, but not as safely
// as promised.
func FailAfter(code int, remark string) Fault {
	return Fault{action: failAfter, code: code, remark: remark}
}

// Drop neither serves nor answers the request.
func Drop() Fault { return Fault{action: drop} }

// Disconnect closes the connection instead of serving the request.
func Disconnect() Fault { return Fault{action: disconnect} }

// LoseReply serves the request and never answers.
func LoseReply() Fault { return Fault{action: loseReply} }

// HoldRequest serves the request only once release is closed, even if its sender has gone by then. Later requests
// overtake it.
func HoldRequest(release <-chan struct{}) Fault { return Fault{action: holdRequest, release: release} }

// HoldReply serves the request now, and answers once release is closed. Later replies overtake it.
func HoldReply(release <-chan struct{}) Fault { return Fault{action: holdReply, release: release} }

type hook struct{ decide func(Request) Fault }

// Intercept shows decide every request to any server, until remove is called. Of several hooks, the oldest that returns
// a fault has the last word.
//
// Requests on different connections reach decide at the same time, and a connection waits while it runs. It may call
// any method of the cluster and its brokers but Close.
func (c *Cluster) Intercept(decide func(Request) Fault) (remove func()) {
	added := &hook{decide}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hooks = append(slices.Clip(c.hooks), added)
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.hooks = slices.DeleteFunc(slices.Clone(c.hooks), func(h *hook) bool { return h == added })
	}
}

func (c *Cluster) faultFor(call *call) Fault {
	c.mu.Lock()
	hooks := c.hooks
	c.mu.Unlock()
	for _, h := range hooks {
		if fault := h.decide(call.request()); fault.action != none {
			return fault
		}
	}
	return Fault{}
}

func (c *call) request() Request {
	kind, ok := kinds[c.command.Code]
	if !ok {
		kind = Other
	}
	return Request{
		Server: c.conn.server.name, Kind: kind, Code: c.command.Code,
		Topic: c.text("topic"), Group: c.group(), Queue: c.queueID(),
		Fields: c.command.Fields.Map(), Body: c.command.Body,
	}
}
