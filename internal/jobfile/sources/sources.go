// Package sources holds the sources that every binary has, and the keys that RocketMQ's share.
package sources

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/internal/jobfile/formats"
	"github.com/sluice/sluice/rocketmq"
)

// All declares them.
func All() []build.Component {
	return []build.Component{
		build.Kind[build.Source, pullSource]("pull", "Reads a topic queue by queue, with checkpoints"),
		build.Kind[build.Source, fileSource]("file", "Reads files or standard input"),
	}
}

// Consumer is the keys of every RocketMQ source.
type Consumer struct {
	Topics []string `key:"topic,required" example:"orders" doc:"The topic to read, or a list of them"`
	Group  string   `key:"group,required" example:"my-job" doc:"The consumer group, which must be the job's own"`
	Tags   string   `key:"tags" example:"paid || refunded" unset:"all messages" doc:"Reads only these tags, joined by ||"`
	SQL    string   `key:"sql" unset:"all messages" doc:"In place of tags, an SQL92 filter such as region = 'east'"`
	Format string   `key:"format" oneof:"json text csv protobuf avro bytes canal debezium" default:"json" doc:"Of the bodies. Text and bytes have no fields, only $body. Canal and Debezium give a table, and need a pull source"`
	formats.Reading
	build.Account
	Guard rocketmq.GuardMode `key:"guard" oneof:"report stop off" default:"report" doc:"What to do about another kind of consumer in the group"`
}

// Advice implements [settings.Adviser].
func (Consumer) Advice(key string) string {
	if key == "topics" {
		return "write topic: [a, b]"
	}
	return ""
}

// Subscribe returns the filter, and an input that has yet to be told how to open.
func (c *Consumer) Subscribe(b *build.Builder) (rocketmq.Filter, build.Input) {
	if strings.ContainsAny(c.Tags, ",，") {
		b.Add(&c.Tags, "tags is %q; separate tags with ||, or for a tag that holds a comma use sql: TAGS = '...'", c.Tags)
	}
	for i, topic := range c.Topics {
		if strings.ContainsAny(topic, ",，; ") || strings.Contains(topic, "||") {
			b.Add(&c.Topics[i], "topic is %q; write several topics as a list, as in topic: [a, b]", topic)
		} else if slices.Index(c.Topics, topic) < i {
			b.Add(&c.Topics[i], "topic names %s twice; it is read once", topic)
		}
	}
	if len(c.Topics) == 0 {
		c.Topics = []string{""} // so that the rest can be checked
	}
	filter := rocketmq.Filter{Tags: c.Tags, SQL: c.SQL}
	matches := Matcher(filter)
	input := c.Input(b, c.Format, (*formats.Reading).Decoder)
	input.Selects = func(m *codec.Metadata) bool { return matches(propertiesOf(m)) }
	return filter, input
}

// OtherTopics gives those after the first, each with the filter.
func (c *Consumer) OtherTopics(filter rocketmq.Filter) map[string]rocketmq.Filter {
	others := map[string]rocketmq.Filter{}
	for _, topic := range c.Topics[1:] {
		others[topic] = filter
	}
	return others
}
