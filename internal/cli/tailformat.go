package cli

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"
)

const rfc3339Millis = "2006-01-02T15:04:05.000Z07:00"

// An envelope is a message as `tail --json` prints it. It has one of the two bodies.
type envelope struct {
	Meta       envelopeMeta `json:"$meta"`
	Body       *string      `json:"$body,omitempty"`
	BodyBase64 []byte       `json:"$body_base64,omitempty"`
}

type envelopeMeta struct {
	ID           string            `json:"id"`
	Topic        string            `json:"topic"`
	Broker       string            `json:"broker"`
	Queue        int               `json:"queue"`
	Offset       int64             `json:"offset"`
	Tag          string            `json:"tag"`
	Keys         []string          `json:"keys"`
	MessageGroup string            `json:"message_group"`
	Properties   map[string]string `json:"properties"`
	Born         string            `json:"born"`
	Stored       string            `json:"stored"`
}

func (s sighting) meta() envelopeMeta {
	return envelopeMeta{
		ID: s.ID(), Topic: s.queue.Topic, Broker: s.queue.Broker, Queue: s.queue.ID, Offset: s.Offset,
		Tag: s.Tag(), Keys: append([]string{}, s.Keys()...), MessageGroup: s.Group(), Properties: s.Properties(),
		Born: s.Born().UTC().Format(rfc3339Millis), Stored: s.Stored().UTC().Format(rfc3339Millis),
	}
}

// asJSON returns a line without its line feed.
func (s sighting) asJSON() []byte {
	e := envelope{Meta: s.meta()}
	if utf8.Valid(s.Body) {
		e.Body = new(string(s.Body))
	} else {
		e.BodyBase64 = s.Body
	}
	var line bytes.Buffer
	_ = printJSON(&line, e) // it always encodes
	return bytes.TrimSuffix(line.Bytes(), []byte("\n"))
}

// heading is the line that --verbose puts before a body.
func (s sighting) heading() []byte {
	m := s.meta()
	line := fmt.Appendf(nil, "# %s broker=%s queue=%d offset=%d id=%s", m.Stored, m.Broker, m.Queue, m.Offset, m.ID)
	add := func(name, value string) {
		if value != "" {
			line = fmt.Appendf(line, " %s=%q", name, value)
		}
	}
	add("tag", m.Tag)
	add("keys", strings.Join(m.Keys, ","))
	add("message_group", m.MessageGroup)
	for _, name := range slices.Sorted(maps.Keys(m.Properties)) {
		add("properties."+name, m.Properties[name])
	}
	return harmless(line)
}
