package rocketmq

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/mq/remoting"
	"github.com/sluice/sluice/internal/mq/stored"
)

// unconfirmedCodes answer a send that the master has stored, but has not flushed or replicated as it is configured to.
var unconfirmedCodes = []int{remoting.FlushDiskTimeout, remoting.SlaveNotAvailable, remoting.FlushSlaveTimeout}

func notConfirmed(code int) error {
	if code == remoting.FlushDiskTimeout {
		return fmt.Errorf("waiting for the master to flush what it has stored (code %d): check its disk", code)
	}
	return fmt.Errorf("waiting for the master to replicate what it has stored (code %d): check that its slaves are running and keep up", code)
}

// An UnconfirmedError says that a master has stored some of a send's messages, but has yet to flush or
// replicate them. They may still be lost, and sending them anew would store them twice.
type UnconfirmedError struct {
	sending *sending
	err     error
}

func (e *UnconfirmedError) Error() string { return e.err.Error() }
func (e *UnconfirmedError) Unwrap() error { return e.err }

// Resume goes on with the send, whose messages must be unchanged, and returns what the send would have.
// It stores the unconfirmed messages again only if the master may have lost them.
func (e *UnconfirmedError) Resume(ctx context.Context) ([]Receipt, error) { return e.sending.run(ctx) }

// Confirm returns once the queue's broker has all that it has stored so far as safely as it is configured to, and
// lets it be read. Whatever was sent earlier and is then missing from the queue has been lost. It makes one
// attempt, and adds no message to the queue.
func (p *Producer) Confirm(ctx context.Context, q Queue) error {
	if err := p.client.checkQueue(q); err != nil {
		return err
	}
	if err := p.confirm(ctx, q); err != nil {
		return fmt.Errorf("%v: %w", q, err)
	}
	return nil
}

func (p *Producer) confirm(ctx context.Context, q Queue) error {
	r, err := p.client.route(ctx, q.Topic, cached)
	if err != nil {
		return err
	}
	key, err := r.link(q, sendTraffic)
	if err != nil {
		return err
	}
	reply, err := p.sendBarrier(ctx, key, q)
	if err != nil {
		return err
	}
	if reply.Code != remoting.Success {
		return notConfirmed(reply.Code)
	}
	// Without the broker's figures AwaitIndex can only watch the topic's queues, which is the last resort.
	if r.viaProxy || !p.mayAskRuntime(ctx, q) {
		if err := p.awaitOwnTopic(ctx, key, q.Broker); err == nil || isOutage(err) {
			return err
		}
	}
	return p.client.AwaitIndex(ctx, q)
}

// barrierProperties make a barrier suit a NORMAL, a FIFO and a DELAY topic, since a proxy checks that.
var barrierProperties = []string{plainProperties, stored.PropertyGroup + "\x01barrier\x02", "TIMER_DELIVER_MS\x011\x02"}

const plainProperties = stored.PropertyWait + "\x01true\x02"

// sendBarrier appends a message that is marked as rolled back to the broker's log. It gets no offset, so no consumer sees
// it. A broker flushes and replicates its one log in order, so the answer also speaks for all that was stored before.
func (p *Producer) sendBarrier(ctx context.Context, key linkKey, q Queue) (*remoting.Command, error) {
	for _, properties := range barrierProperties {
		reply, err := p.sendOwn(ctx, key, q, p.client.qualify(q.Topic), stored.FlagRolledBack, properties)
		if !errors.Is(err, ErrInvalid) {
			return reply, err
		}
	}
	// A compacted topic refuses a barrier with no key, and would deliver one that had a key.
	reply, err := p.sendOwn(ctx, key, Queue{Broker: q.Broker}, q.Broker, stored.FlagRolledBack, plainProperties)
	if err != nil {
		// The error's kind is dropped, since it says nothing about the caller's messages.
		return nil, errors.New("asking the broker to confirm its log, which for this topic needs the right to send to topic " + q.Broker + ": " + err.Error())
	}
	return reply, nil
}

// sendOwn sends a message of the producer's own to a topic that is named in full.
func (p *Producer) sendOwn(ctx context.Context, key linkKey, q Queue, topic string, sysFlag int, properties string) (*remoting.Command, error) {
	request := &remoting.Command{Code: remoting.SendMessageV2, Fields: p.sendFields(q, topic, sysFlag, properties, 1), Body: []byte("barrier")}
	return p.client.call(ctx, key, request, unconfirmedCodes...)
}

// mayAskRuntime remembers the answer, since the question costs a broker a tenth of a second.
func (p *Producer) mayAskRuntime(ctx context.Context, q Queue) bool {
	if _, known := p.withRuntime.Load(q.Broker); known {
		return true
	}
	_, err := p.client.askRuntime(ctx, q)
	if err == nil {
		p.withRuntime.Store(q.Broker, true)
	}
	return err == nil || isOutage(err)
}

// awaitOwnTopic waits for the index by sending to the topic that each broker has under its own name, as
// `mqadmin sendMsgStatus` does. The log is indexed in order, so once that message counts, all before it do.
func (p *Producer) awaitOwnTopic(ctx context.Context, key linkKey, broker string) error {
	reply, err := p.sendOwn(ctx, key, Queue{Broker: broker}, broker, 0, plainProperties)
	if err != nil {
		return err
	}
	if reply.Code != remoting.Success {
		return notConfirmed(reply.Code)
	}
	sent, err := reply.Fields.Int("queueOffset")
	if err != nil {
		return err
	}
	// A failover could lose the message, so the wait has an end and the caller asks again.
	for round := range indexRounds {
		reply, err := p.client.call(ctx, key, newRequest(remoting.GetMaxOffset, "topic", broker, "queueId", "0", "bname", broker))
		if err != nil {
			return err
		}
		if end, err := reply.Fields.Int("offset"); err != nil || end > sent {
			return err
		}
		if err := p.client.pause(ctx, round); err != nil {
			return err
		}
	}
	return errors.New("waiting for the broker's index, which is seconds behind its log")
}

const indexRounds = 9

// An unconfirmedBatch is one that a master has stored and not yet confirmed.
type unconfirmedBatch struct {
	queue Queue
	count int
	reply *remoting.Command
	key   linkKey
	conn  *remoting.Conn
}

// survives says whether a barrier went into the same log as the batch, and after it. The connection shows
// that the broker has not restarted. Behind a proxy only the host and the place in the log can show a failover.
func (u *unconfirmedBatch) survives(barrier *remoting.Command, conn *remoting.Conn) bool {
	host, place := placeInLog(u.reply)
	barrierHost, barrierPlace := placeInLog(barrier)
	return conn == u.conn && barrierHost == host && barrierPlace > place
}

// placeInLog reads the first id in the answer to a send, which is the broker's address and 8 bytes of offset, in hex.
func placeInLog(reply *remoting.Command) (host string, offset uint64) {
	id, _, _ := strings.Cut(reply.Fields.Get("msgId"), ",")
	split := max(len(id)-16, 0)
	offset, _ = strconv.ParseUint(id[split:], 16, 64) // A malformed id gives 0, which proves nothing.
	return id[:split], offset
}
