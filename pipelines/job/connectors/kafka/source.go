package kafka

import (
	"fmt"
	"slices"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/internal/jobfile/formats"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/rows/times"
	"github.com/sluice/sluice/pipelines/job"
	"github.com/sluice/sluice/source/kafka"
)

// Source is the source kafka.
func Source() job.Component {
	return job.Component(build.Kind[build.Source, sourceKeys]("kafka", "Reads a Kafka topic partition by partition, with checkpoints"))
}

type sourceKeys struct {
	connection
	Topics []string `key:"topic,required" example:"orders" doc:"The topic to read, or a list of them"`
	Group  string   `key:"group" example:"my-job" doc:"A group with no members, which gets a copy of the offsets so that Kafka's tools show the lag"`
	Format string   `key:"format" oneof:"json text csv protobuf avro bytes canal debezium" default:"json" doc:"Of the values. Canal and Debezium give a table"`
	formats.Reading
	Start      string           `key:"start,starter" default:"earliest" doc:"Where a new job begins: earliest, latest, group, or a time such as 2026-01-02T15:04:05+08:00"`
	StartGroup string           `key:"start_group" unset:"the job's own" doc:"With start: group, the group whose offsets to take over"`
	Stop       string           `key:"stop" oneof:"latest" example:"latest" unset:"never" doc:"Ends the job at what had been committed when it first ran"`
	OutOfRange kafka.OutOfRange `key:"out_of_range" oneof:"stop earliest" default:"stop" doc:"What to do when a partition no longer holds the next record"`
	Tombstones string           `key:"tombstones" oneof:"read skip" unset:"read, or skip in a change feed" doc:"A record with no value is read as an empty body, which is a bad record in JSON"`
	EventTime  *build.EventTime `key:"event_time" example:"{field: ts, max_delay: 5s}" unset:"none, so no step may go by time" doc:"The time by which windows count a record. The record's own timestamp is $meta.born"`
	build.Idleness
	build.TableKeys
}

func (k *sourceKeys) BuildSource(b *build.Builder) build.Input {
	input := k.Input(b, k.Format, (*formats.Reading).Decoder)
	input.EventTime, input.Idleness, input.Table = k.EventTime, k.Idleness, &k.TableKeys
	config := kafka.Config{
		Brokers: k.brokers(), TLS: k.TLS.Config(b), SASL: kafka.SASL(k.login()), Group: k.Group, Start: k.start(b), StopAtEnd: k.Stop != "", OutOfRange: k.OutOfRange,
		// Debezium follows each deletion with one.
		SkipTombstones: k.Tombstones == "skip" || k.Tombstones == "" && input.Feed != nil,
	}
	if input.Feed != nil {
		input.Feed.Read = fmt.Sprintf("%q", []string{"kafka", k.Group, fmt.Sprint(config.Brokers, k.Topics)})
		input.Feed.Settings = fmt.Sprintf("%q", []string{k.Format, k.Charset, k.Start, k.StartGroup, k.Stop, string(k.OutOfRange), k.Tombstones, fmt.Sprint(k.EventTime != nil)})
	}
	if input.Feed == nil && len(k.Key) > 0 && !k.Version.IsSet() && k.EventTime == nil {
		b.Add(&k.Key, "Kafka has no store times to say which of a key's records is the latest; add version: $meta.offset if each key stays in one partition, or else a field of the record or $meta.born")
	}
	for i, topic := range k.Topics {
		if slices.Index(k.Topics, topic) < i {
			b.Add(&k.Topics[i], "topic names %s twice; it is read once", topic)
		}
	}
	if len(k.Topics) == 0 {
		k.Topics = []string{""} // so that the rest can be checked
	}
	input.Open = func(values codec.Codec[rows.Row]) (parts []build.Part) {
		for _, config.Topic = range k.Topics {
			parts = append(parts, build.PartOf(config.Topic, kafka.New(config, values)))
		}
		return parts
	}
	return input
}

func (k *sourceKeys) start(b *build.Builder) kafka.Start {
	switch {
	case k.Start == "group" && k.StartGroup != "":
		return kafka.GroupOffsets(k.StartGroup)
	case k.Start == "group" && k.Group != "":
		return kafka.GroupOffsets(k.Group)
	case k.Start == "group":
		b.Add(&k.Start, "start: group needs start_group or group, which says whose offsets to take")
	}
	b.OnlyWith("start: group", &k.StartGroup)
	switch k.Start {
	case "earliest":
		return kafka.Earliest()
	case "latest":
		return kafka.Latest()
	}
	at, err := times.Parse(k.Start, b.Plan.Zone)
	if err != nil {
		b.Add(&k.Start, "start is %q; use earliest, latest, group, or a time with its zone such as 2026-01-02T15:04:05+08:00", k.Start)
	}
	return kafka.AtTime(at)
}
