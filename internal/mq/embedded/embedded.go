// Package embedded is how the embedded proxy reaches the embedded brokers, which know nothing of gRPC.
package embedded

import (
	"context"
	"crypto/tls"
	"errors"
	"time"

	"github.com/sluice/sluice/internal/mq/stored"
)

// Brokers are those of one cluster.
type Brokers interface {
	// Access says where the servers listen, and whom they let in. Users maps access keys to secret keys.
	Access() (host string, config *tls.Config, users map[string]string)
	// Route is empty for an unknown topic.
	Route(topic string) []Queues
	Policy(group string) (_ Policy, found bool)
	// Pop leases messages, and waits for some until the context ends.
	Pop(ctx context.Context, request Pop) ([]Popped, error)
	Ack(lease Lease) error
	// Hide changes when a message comes again, and returns its new handle.
	Hide(lease Lease, span time.Duration, countsAsAttempt bool) (handle string, _ error)
	DeadLetter(lease Lease) error
}

// The errors that a proxy has codes for.
var (
	ErrHandle = errors.New("the receipt handle is malformed or has expired")
	ErrFilter = errors.New("the filter does not parse")
)

// Queues are one broker's part of a topic.
type Queues struct {
	Broker                   string
	Count                    int
	Readable, Writable, FIFO bool
}

// A Policy is a group's settings for pop consumers.
type Policy struct {
	FIFO    bool
	Retries int
	Backoff []time.Duration
}

// A Pop asks one broker for messages.
type Pop struct {
	Broker, Topic, Group, Filter string
	SQL                          bool
	Max                          int
	Invisible                    time.Duration
}

// Popped is a message that has been leased.
type Popped struct {
	stored.Record
	Handle  string
	Attempt int
}

// A Lease names one such message.
type Lease struct{ Group, Topic, Handle string }

// A Handle is embedded in the public cluster to lead to its brokers, and adds nothing to that type's fields or methods.
type Handle struct{ inside Brokers }

func (h *Handle) brokersOf() *Brokers { return &h.inside }

// Of returns the brokers of whatever embeds a [Handle].
func Of(holder interface{ brokersOf() *Brokers }) *Brokers { return holder.brokersOf() }
