package job

import (
	"strings"

	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/kafka"
)

type kafkaSpec struct {
	Brokers     []setting      `key:"brokers,required"`
	Topic       setting        `key:"topic,required"`
	OtherTopics []setting      `key:"other_topics"`
	TopicFrom   setting        `key:"topic_from"`
	Key         setting        `key:"key"`
	Headers     namedSettings  `key:"headers"`
	Tombstone   setting        `key:"tombstone"`
	TLS         *tlsSpec       `key:"tls"`
	SASL        *kafkaSASLSpec `key:"sasl"`
	Compression setting        `key:"compression"`
	Timeout     setting        `key:"timeout"`
	IDPrefix    setting        `key:"id_prefix"`
}

type kafkaSASLSpec struct {
	Mechanism setting `key:"mechanism,required"`
	User      setting `key:"user,required"`
	Password  setting `key:"password,required"`
}

func (s *kafkaSpec) build(b *builder) sink.Sink[record] {
	config := kafka.Config{
		Topic: s.Topic.value, TLS: b.tls(s.TLS), Compression: b.choice(s.Compression, "snappy", "lz4", "zstd", "gzip", "none"),
		Timeout: b.positiveDuration(s.Timeout), IDPrefix: s.IDPrefix.value, OtherTopics: values(s.OtherTopics),
	}
	for _, brokers := range values(s.Brokers) {
		config.Brokers = append(config.Brokers, strings.Fields(strings.ReplaceAll(brokers, ",", " "))...)
	}
	if s.SASL != nil {
		config.SASL = kafka.SASL{Mechanism: s.SASL.Mechanism.value, User: s.SASL.User.value, Password: s.SASL.Password.value}
	}
	topic, key, tombstone := b.text(s.TopicFrom), b.text(s.Key), b.condition(s.Tombstone, false)
	headers := namedTexts(b, s.Headers, func(name, value string) kafka.Header { return kafka.Header{Name: name, Value: value} })
	return kafka.New(config, b.bodies(), func(r record) (e kafka.Envelope, err error) {
		if e.Topic, err = topic(r); err != nil {
			return e, err
		}
		if e.Key, err = key(r); err != nil {
			return e, err
		}
		if e.Tombstone, err = tombstone(r); err != nil {
			return e, err
		}
		e.Headers, err = headers(r)
		return e, err
	})
}
