package rocketmq

import (
	"encoding/json"
	"sync"

	"github.com/sluice/sluice/internal/mq/remoting"
)

// resets carries operators' offset resets from the goroutines that read
// connections, which must not wait, to the one that tells the user.
type resets struct {
	wake chan struct{}

	mu      sync.Mutex
	waiting map[Queue]int64
}

// noticeReset looks in a pull's reply, where brokers from 5.2 on announce a reset.
func (c *Client) noticeReset(group string, q Queue, reply *remoting.Command) {
	if reply.Code != remoting.PullOffsetMoved || reply.Remark != statusReset {
		return
	}
	if offset, err := reply.Fields.Int("nextBeginOffset"); err == nil {
		q.Topic = c.qualify(q.Topic)
		c.announceReset(group, q, offset)
	}
}

// serveReset takes the request by which older brokers announce a reset.
func (c *Client) serveReset(request *remoting.Command) {
	body, err := remoting.UnmarshalBody[struct{ OffsetTable map[string]int64 }](request.Body)
	for key, offset := range body.OffsetTable {
		var q struct {
			Topic, BrokerName string
			QueueID           int
		}
		if err = json.Unmarshal([]byte(key), &q); err != nil {
			break
		}
		c.announceReset(request.Fields.Get("group"), Queue{q.Topic, q.BrokerName, q.QueueID}, offset)
	}
	if err != nil {
		c.config.Logger.Warn("a broker announced an offset reset that cannot be read", "error", err)
	}
}

// announceReset takes qualified names.
func (c *Client) announceReset(group string, q Queue, offset int64) {
	for _, consumer := range c.openConsumers() {
		for topic := range consumer.filters {
			if consumer.group == group && c.qualify(topic) == q.Topic {
				consumer.resets.add(Queue{topic, q.Broker, q.ID}, offset)
			}
		}
	}
}

func (r *resets) add(q Queue, offset int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.waiting == nil {
		r.waiting = map[Queue]int64{}
	}
	r.waiting[q] = offset
	signal(r.wake)
}

func (r *resets) take() (waiting map[Queue]int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	waiting, r.waiting = r.waiting, nil
	return waiting
}

func (c *PullConsumer) reportResets() {
	for {
		select {
		case <-c.resets.wake:
		case <-c.lifetime.Done():
			return
		}
		for q, offset := range c.resets.take() {
			if c.config.OnOffsetReset != nil {
				c.config.OnOffsetReset(q, offset)
				continue
			}
			c.client.config.Logger.Warn("the group's offset was reset on the broker, which this consumer does not follow",
				"group", c.config.Group, "queue", q.String(), "offset", offset)
		}
	}
}
