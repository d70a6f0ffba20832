package rocketmq

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/sluice/sluice/internal/mq/remoting"
)

// Check says whether a message like this one could be sent, and stores nothing. It looks at the topic,
// the account's right to send to it, and whether its brokers can delay a message if this one is delayed.
func (p *Producer) Check(ctx context.Context, like Outgoing) error {
	queues, err := p.client.writableQueues(ctx, like.Topic, refreshed)
	if err != nil {
		return err
	}
	r, err := p.client.route(ctx, like.Topic, cached)
	if err != nil {
		return err
	}
	faults := each(slices.CompactFunc(queues, func(a, b Queue) bool { return a.Broker == b.Broker }), func(q Queue) error {
		return p.probe(ctx, r, q, !like.DeliverAt.IsZero())
	})
	if i := slices.IndexFunc(faults, func(err error) bool { return err != nil && !isOutage(err) }); i >= 0 {
		return faults[i]
	}
	if slices.Contains(faults, nil) { // One broker is enough to start with.
		return nil
	}
	return faults[0]
}

// probe sends to a queue that no topic has. A broker checks the account's rights first, and then refuses.
func (p *Producer) probe(ctx context.Context, r *route, q Queue, delayed bool) error {
	key, err := r.link(q, sendTraffic)
	if err != nil {
		return err
	}
	conn, err := p.client.connect(ctx, key)
	if err != nil {
		return fmt.Errorf("%s: %w", key.address, err)
	}
	q.ID = math.MaxInt32
	request := &remoting.Command{Code: remoting.SendMessageV2, Fields: p.sendFields(q, p.client.qualify(q.Topic), 0, plainProperties, 1), Body: []byte("probe")}
	reply, err := conn.Call(ctx, request, p.client.config.Timeout)
	if err != nil {
		return fmt.Errorf("%s: %w", key.address, err)
	}
	switch err := p.client.refusal(reply, request.Fields); {
	case errors.Is(err, ErrDenied):
		return fmt.Errorf("sending to topic %s: %w; with ACL 2.0, grant that with `mqadmin createAcl -n NAME_SERVER -c CLUSTER -s User:%s -r Topic:%[1]s -a Pub,Sub,Get -d Allow`",
			p.client.qualify(q.Topic), err, p.client.config.Credentials.AccessKey)
	case r.viaProxy || reply.Version >= version500:
		p.withTimers.Store(key.address, true)
	case delayed:
		return errorOf(ErrUnsupported, "broker %s is older than RocketMQ 5, and would deliver a delayed message at once", q.Broker)
	}
	return nil
}
