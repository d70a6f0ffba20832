package rocketmqtest

import (
	"math/rand/v2"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/mq/remoting"
	"github.com/sluice/sluice/internal/mq/stored"
)

const (
	maxBodyBytes = 4 << 20

	// A send to an unknown topic creates it after this pattern.
	templateTopic  = "TBW102"
	templateQueues = 8
)

// postponing are the properties with which a real broker keeps a message back.
var postponing = []string{"TRAN_MSG", "DELAY", "TIMER_DELAY_SEC", "TIMER_DELAY_MS", "TIMER_DELIVER_MS"}

// brokerProperties are set on a message that is sent alone.
var brokerProperties = remoting.Pairs("MSG_REGION", "DefaultRegion", "TRACE_ON", "true", "CLUSTER", clusterName)

func (b *Broker) send(c *call) *remoting.Command {
	name, id := c.text("topic"), c.queueID()
	if !validName(name, maxTopicLength) {
		return refuseName(c, "topic", maxTopicLength)
	}
	t := b.topics[name]
	if template := b.topics[c.text("defaultTopic")]; t == nil && template != nil && template.perm&permInherit != 0 {
		queues := int(min(max(c.number("defaultTopicQueueNums", 0), 0), int64(template.writeQueues)))
		t = b.setTopic(name, queues, queues, template.perm&^permInherit)
	}
	if t == nil {
		return refuseTopic(c, name)
	}
	if id < 0 && t.writeQueues > 0 {
		id = rand.IntN(t.writeQueues)
	}
	if id < 0 || id >= max(t.readQueues, t.writeQueues) {
		return c.refuse(remoting.InvalidParameter, "request queueId[%d] is illegal", id)
	}
	parse := parseSingle
	if c.text("batch") == "true" {
		parse = parseBatch
	}
	entries, refusal := parse(c)
	if refusal != nil {
		return refusal
	}

	q := t.queue(id)
	if c.number("sysFlag", 0)&stored.FlagRolledBack == stored.FlagRolledBack {
		q = new(queue) // Such a message goes into the log, and into no queue.
	}
	first, ids := q.next(), make([]string, len(entries))
	r := stored.Record{
		Topic: name, QueueID: int32(id), SysFlag: int32(c.number("sysFlag", 0)),
		BornTime: c.number("bornTimestamp", 0), BornHost: c.conn.remote, StoreTime: time.Now().UnixMilli(),
	}
	for i, e := range entries {
		r.Flag, r.Body, r.Properties = e.Flag, e.Body, e.Properties
		b.store(q, &r, Undamaged)
		ids[i] = stored.OffsetID(r.StoreHost, r.LogOffset)
	}
	reply := c.ok("msgId", strings.Join(ids, ","), "queueId", decimal(int64(id)), "queueOffset", decimal(first))
	if key := stored.Property([]byte(c.text("properties")), stored.PropertyID); key != nil {
		reply.Fields = append(reply.Fields, remoting.Field{Name: "transactionId", Value: string(key)})
	}
	return reply
}

func parseSingle(c *call) (_ []stored.Entry, refusal *remoting.Command) {
	sent := []byte(c.text("properties"))
	for _, name := range postponing {
		if stored.Property(sent, name) != nil {
			return nil, c.refuse(remoting.MessageIllegal, "rocketmqtest has no transactions or delayed messages, and this one has the property %s", name)
		}
	}
	var properties []byte
	for name, value := range stored.Properties(sent) {
		if brokerProperties.Get(string(name)) == "" {
			properties = stored.AppendProperty(properties, string(name), string(value))
		}
	}
	for _, added := range brokerProperties {
		properties = stored.AppendProperty(properties, added.Name, added.Value)
	}
	switch body := c.command.Body; {
	case len(body) == 0:
		return nil, c.refuse(remoting.SystemError, "the message body is empty")
	case len(body) > maxBodyBytes || len(properties) > stored.MaxPropertiesBytes:
		return nil, c.refuse(remoting.MessageIllegal, "the message is illegal, maybe msg body or properties length not matched. "+
			"msg body length limit %dB, msg properties length limit 32KB.", maxBodyBytes)
	}
	return []stored.Entry{{Flag: int32(c.number("flag", 0)), Body: c.command.Body, Properties: properties}}, nil
}

// parseBatch gives the entries nothing from the header's properties, as in 5.5.0.
func parseBatch(c *call) (entries []stored.Entry, refusal *remoting.Command) {
	rest := c.command.Body
	switch {
	case strings.HasPrefix(c.text("topic"), retryPrefix):
		return nil, c.refuse(remoting.MessageIllegal, "batch request does not support retry group %s", c.text("topic"))
	case len(rest) == 0:
		return nil, c.refuse(remoting.SystemError, "the batch is empty")
	case len(rest) > maxBodyBytes:
		return nil, c.refuse(remoting.SystemError, "message body size exceeded")
	}
	for len(rest) > 0 {
		e, after, err := stored.DecodeEntry(rest)
		if err != nil {
			return nil, c.refuse(remoting.SystemError, "%v", err)
		}
		if len(e.Properties) > stored.MaxPropertiesBytes {
			return nil, c.refuse(remoting.SystemError, "the properties of a batch entry exceed %d bytes", stored.MaxPropertiesBytes)
		}
		entries, rest = append(entries, e), after
	}
	return entries, nil
}
