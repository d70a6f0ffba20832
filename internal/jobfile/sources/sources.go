// Package sources holds the sources that every binary has, and the keys that RocketMQ's share.
package sources

import (
	"strings"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/internal/jobfile/record"
	"github.com/sluice/sluice/rocketmq"
)

// All declares them.
func All() []build.Component {
	return []build.Component{
		build.Kind[build.Source, pullSource]("pull", "Reads a topic queue by queue, with checkpoints"),
		build.Kind[build.Source, fileSource]("file", "Reads JSON Lines or CSV from files or standard input"),
	}
}

// Consumer is the keys of every RocketMQ source.
type Consumer struct {
	Topic  string `key:"topic,required" example:"orders" doc:"The topic to read"`
	Group  string `key:"group,required" example:"my-job" doc:"The consumer group, which must be the job's own"`
	Tags   string `key:"tags" example:"paid || refunded" unset:"all messages" doc:"Reads only these tags, joined by ||"`
	SQL    string `key:"sql" unset:"all messages" doc:"In place of tags, an SQL92 filter such as region = 'east'"`
	Format string `key:"format" oneof:"json bytes" default:"json" doc:"Each message is one JSON object, or is passed on as it is, with no fields"`
	build.Account
	Guard rocketmq.GuardMode `key:"guard" oneof:"report stop off" default:"report" doc:"What to do about another kind of consumer in the group"`
}

// Subscribe notes the format, and returns the filter.
func (c *Consumer) Subscribe(s build.Scope, usage *record.Usage) rocketmq.Filter {
	usage.Opaque = c.Format == "bytes"
	if strings.ContainsAny(c.Tags, ",，") {
		s.Add(&c.Tags, "tags is %q; separate tags with ||, or for a tag that holds a comma use sql: TAGS = '...'", c.Tags)
	}
	filter := rocketmq.Filter{Tags: c.Tags, SQL: c.SQL}
	matches := Matcher(filter)
	usage.Selects = func(m *codec.Metadata) bool { return matches(propertiesOf(m)) }
	return filter
}
