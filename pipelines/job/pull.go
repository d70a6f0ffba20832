package job

import (
	"time"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/source/pull"
)

func (b *builder) pull(p *pipelines.Pipeline, spec *pullSpec, bodies codec.Codec[record]) pipelines.Stream[record] {
	c := b.consumer(&spec.consumerSpec)
	config := pull.Config{
		NameServers: values(spec.NameServers), Namespace: spec.Namespace.value, Credentials: c.credentials, TLS: c.tls,
		Topic: spec.Topic.value, Group: spec.Group.value, Filter: c.filter, Guard: c.guard,
		Start:      b.start(spec),
		StopAtEnd:  b.choice(spec.Stop, "latest") != "",
		OutOfRange: pull.OutOfRange(b.choice(spec.OutOfRange, string(pull.StopJob), string(pull.ResetToEarliest), string(pull.ResetToLatest))),
	}
	var timing pipelines.SourceOption[record]
	if spec.EventTime != nil {
		timing = pipelines.EventTime(b.eventTime(spec.EventTime), b.duration(spec.EventTime.MaxDelay))
	}
	return pipelines.From(p, sourceStage, pull.New[record](config, bodies), timing)
}

func (b *builder) start(spec *pullSpec) pull.Start {
	if spec.Start.value == "group" {
		return pull.GroupOffsets(spec.StartGroup.value, b.position(spec.StartFallback, "earliest, latest"))
	}
	for _, s := range []setting{spec.StartGroup, spec.StartFallback} {
		if s.value != "" {
			b.add(s.at, "%s applies only with start: group", s.key)
		}
	}
	return b.position(spec.Start, "earliest, latest, group")
}

func (b *builder) position(s setting, words string) pull.Start {
	switch s.value {
	case "", "earliest":
		return pull.Earliest()
	case "latest":
		return pull.Latest()
	}
	at, err := parseTime(s.value)
	if err != nil {
		b.reject(s, "use %s, or a time with its zone such as 2026-01-02T15:04:05+08:00", words)
	}
	return pull.At(at)
}

// parseTime reads RFC 3339, which allows a space in place of the T.
func parseTime(text string) (time.Time, error) {
	if date := len(time.DateOnly); len(text) > date && text[date] == ' ' {
		text = text[:date] + "T" + text[date+1:]
	}
	return time.Parse(time.RFC3339, text)
}
