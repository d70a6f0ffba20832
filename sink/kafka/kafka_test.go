package kafka_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/observe/tracing"
	"github.com/sluice/sluice/internal/testing/lab/kafkalab"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/kafka"
	"github.com/sluice/sluice/sink/sinktest"
)

const (
	partitions = 3
	// patience is a timeout that a busy machine does not reach.
	patience = 2 * time.Minute
)

// A place is a new topic that takes records of 4,000 bytes, with a new job that writes to it.
type place struct {
	t      *testing.T
	admin  *kgo.Client
	config kafka.Config
	job    sink.Job
}

func newPlace(t *testing.T, addr string) *place {
	admin, err := kgo.NewClient(kgo.SeedBrokers(addr), kgo.MetadataMinAge(10*time.Millisecond))
	testkit.Must(t, err)
	t.Cleanup(admin.Close)
	p := &place{t, admin, kafka.Config{Brokers: []string{addr}, Timeout: patience}, sink.Job{ID: rand.Text(), Sink: "out"}}
	p.config.Topic = p.newTopic(map[string]string{"max.message.bytes": "4000"})
	return p
}

func (p *place) newTopic(settings map[string]string) string {
	topic := rand.Text()
	testkit.Must(p.t, kafkalab.CreateTopic(p.t.Context(), p.admin, topic, partitions, settings))
	return topic
}

func (p *place) read(topic string) (records []*kgo.Record) {
	testkit.Must(p.t, kafkalab.Read(p.t.Context(), topic, partitions, func(r *kgo.Record) { records = append(records, r) }, kgo.SeedBrokers(p.config.Brokers...)))
	return records
}

func (p *place) visible() []sinktest.Record {
	found := p.read(p.config.Topic)
	records := make([]sinktest.Record, len(found))
	for i, r := range found {
		testkit.Must(p.t, json.Unmarshal(r.Value, &records[i]))
	}
	return records
}

func (p *place) wantKeys(topic string, want ...string) {
	p.t.Helper()
	var keys []string
	for _, r := range p.read(topic) {
		keys = append(keys, string(r.Key))
	}
	slices.Sort(keys)
	if !slices.Equal(keys, want) {
		p.t.Errorf("the topic has the keys %q, want %q", keys, want)
	}
}

type message struct {
	kafka.Envelope
	value string
}

type values struct{ codec.Codec[message] }

func (values) Encode(dst []byte, m message) ([]byte, error) { return append(dst, m.value...), nil }

func messages(config kafka.Config) sink.Sink[message] {
	return kafka.New(config, values{}, func(m message) (kafka.Envelope, error) { return m.Envelope, nil })
}

func keyed(key string) message { return message{Envelope: kafka.Envelope{Key: key}} }

func (p *place) task(checkpoint int64) sink.Task {
	return sink.Task{Job: p.job, Name: "task", Checkpoint: checkpoint, Held: func(context.Context) error { return nil }}
}

func (p *place) open(task sink.Task) sink.Writer {
	p.t.Helper()
	writer, err := messages(p.config).Open(p.t.Context(), task, nil)
	testkit.Must(p.t, err)
	p.t.Cleanup(func() { _ = writer.Close() })
	return writer
}

// save takes a checkpoint up to its commit.
func (p *place) save(writer sink.Writer, checkpoint int64, list ...message) sink.Output {
	p.t.Helper()
	out, encoder := sink.Output{Checkpoint: checkpoint}, messages(p.config)
	for _, m := range list {
		record, err := encoder.Encode(nil, m)
		testkit.Must(p.t, err)
		out.Records = append(out.Records, record)
	}
	prepared, err := writer.Prepare(p.t.Context(), false)
	if err == nil && checkpoint > 0 && prepared.Plan != nil {
		out.State, err = prepared.Plan(p.t.Context(), out.Records)
	}
	testkit.Must(p.t, err)
	return out
}

func (p *place) write(writer sink.Writer, checkpoint int64, list ...message) {
	p.t.Helper()
	testkit.Must(p.t, writer.Commit(p.t.Context(), p.save(writer, checkpoint, list...)))
}

func wantPermanent(t *testing.T, err error, parts ...string) {
	t.Helper()
	testkit.WantError(t, err, parts...)
	if !errors.Is(err, sink.ErrPermanent) {
		t.Errorf("this should be permanent: %v", err)
	}
}

func numbered(config kafka.Config) sink.Sink[sinktest.Record] {
	return kafka.New(config, codec.JSON[sinktest.Record](), func(r sinktest.Record) (e kafka.Envelope, _ error) {
		e.Key = r.Task
		if r.Bad {
			e.Headers = []kafka.Header{{Name: "padding", Value: strings.Repeat("x", 4000)}}
		}
		return e, nil
	})
}

func conform(t *testing.T, addr string, atLeastOnce bool) {
	sinktest.Run(t, func(t *testing.T) sinktest.Target {
		t.Parallel()
		p := newPlace(t, addr)
		p.config.AtLeastOnce = atLeastOnce
		return sinktest.Target{Sink: numbered(p.config), Visible: p.visible, Refuses: true}
	})
}

func TestConformance(t *testing.T)            { conform(t, startKafka(t), false) }
func TestAtLeastOnceConformance(t *testing.T) { conform(t, startKafka(t), true) }

func TestEnvelopesArriveAsTheyAre(t *testing.T) {
	const text = "a\r\nb: c\x00\xff,\""
	p := newPlace(t, startKafka(t))
	other := p.newTopic(nil)
	p.config.OtherTopics = []string{other}
	p.write(p.open(p.task(0)), 1,
		message{kafka.Envelope{Topic: other, Key: text, Headers: []kafka.Header{{Name: "a:\n", Value: text}, {Name: "empty"}}}, text},
		message{},
		message{kafka.Envelope{Topic: other, Key: text, Tombstone: true, Headers: []kafka.Header{{Name: "why", Value: "gone"}}}, "ignored"})
	var got []string
	for _, r := range slices.Concat(p.read(other), p.read(p.config.Topic)) {
		got = append(got, fmt.Sprintf("%s %s %s %v %v", r.Key, r.Headers, r.Value, r.Key == nil, r.Value == nil))
	}
	want := []string{text + " [{a:\n " + text + "} {empty }] " + text + " false false", text + " [{why gone}]  false true", " []  true false"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
}

func TestRefusalsFollowEachTopicsPresentSettings(t *testing.T) {
	p := newPlace(t, startKafka(t))
	compacted, writer := p.newTopic(map[string]string{"cleanup.policy": "compact"}), p.open(p.task(0))
	p.config.OtherTopics = []string{compacted}
	sized := func(topic, key string, size int) message {
		return message{kafka.Envelope{Topic: topic, Key: key}, strings.Repeat(rand.Text(), size)[:size]}
	}
	out := p.save(writer, 1, sized("", "a", 3899), sized("", "b", 3900), sized(compacted, "c", 5000), sized(compacted, "", 0), sized("", "d", 3899))
	refusals, _ := errors.AsType[sink.Refusals](writer.Commit(t.Context(), out))
	if len(refusals) != 2 || refusals[0].Index != 1 || refusals[1].Index != 3 || refusals[1].Record != `{"topic":"`+compacted+`","value":""}` {
		t.Fatalf("the refusals are %.300v", []sink.Refusal(refusals))
	}
	testkit.WantError(t, refusals[0].Err, "4001 bytes", "max.message.bytes")
	testkit.WantError(t, refusals[1].Err, "no key")
	out.Records[1], out.Records[3] = nil, nil
	testkit.Must(t, writer.Commit(t.Context(), out))

	alter := kmsg.NewPtrIncrementalAlterConfigsRequest()
	alter.Resources = []kmsg.IncrementalAlterConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: p.config.Topic,
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "max.message.bytes", Value: new("3000000")}}}}
	_, err := alter.RequestWith(t.Context(), p.admin)
	testkit.Must(t, err)
	out = p.save(writer, 2, sized("", "e", 2_000_000))
	testkit.Await(t, "the topic takes a larger record", func() bool { return writer.Commit(t.Context(), out) == nil })
	p.wantKeys(p.config.Topic, "a", "d", "e")
	p.wantKeys(compacted, "c")
}

func TestAMissingTopicIsNoRefusal(t *testing.T) {
	p := newPlace(t, startKafka(t))
	missing, writer := p.config, p.open(p.task(0))
	missing.Topic = rand.Text()
	wantPermanent(t, messages(missing).Check(t.Context(), p.job), "--create --topic "+missing.Topic)
	p.config.OtherTopics = []string{missing.Topic}
	wantPermanent(t, messages(p.config).Check(t.Context(), p.job), "--create --topic "+missing.Topic)

	out := p.save(writer, 1, keyed("a"), message{Envelope: kafka.Envelope{Topic: missing.Topic, Key: "b"}})
	err := writer.Commit(t.Context(), out)
	testkit.WantError(t, err, "--create --topic "+missing.Topic)
	if _, refused := errors.AsType[sink.Refusals](err); refused || errors.Is(err, sink.ErrPermanent) {
		t.Errorf("this should be tried again: %v", err)
	}
	testkit.Must(t, kafkalab.CreateTopic(t.Context(), p.admin, missing.Topic, partitions, nil))
	testkit.Must(t, writer.Commit(t.Context(), out))
	p.wantKeys(p.config.Topic, "a")
	p.wantKeys(missing.Topic, "b")
}

func TestAStoreThatHasGoneBackStopsTheJob(t *testing.T) {
	p := newPlace(t, startKafka(t))
	early := p.open(p.task(0))
	stale := p.save(early, 1, keyed("stale"))
	p.write(p.open(p.task(0)), 5, keyed("a"))
	wantPermanent(t, early.Commit(t.Context(), stale), "up to checkpoint 5", "gone back to 1")
	p.config.Topic = p.newTopic(nil) // the marker is found all the same
	_, err := messages(p.config).Open(t.Context(), p.task(4), nil)
	wantPermanent(t, err, "gone back to 4")
}

func TestALostMarkerStopsOnlyACommitThatMayHaveBeenMade(t *testing.T) {
	p := newPlace(t, startKafka(t))
	expire := func() {
		testkit.Await(t, "the marker is deleted", func() bool {
			response, err := (&kmsg.DeleteGroupsRequest{Groups: []string{"sluice-" + p.job.ID + ":out:task"}}).RequestWith(t.Context(), p.admin)
			return err == nil && kerr.ErrorForCode(response.Groups[0].ErrorCode) == nil
		})
	}
	writer := p.open(p.task(0))
	out := p.save(writer, 1, keyed("a"))
	testkit.Must(t, writer.Commit(t.Context(), out))
	testkit.Must(t, p.open(p.task(1)).Commit(t.Context(), out)) // which waits until the marker has settled
	expire()
	wantPermanent(t, p.open(p.task(1)).Commit(t.Context(), out), "expired", "at-least-once")

	idle := p.open(p.task(2))
	testkit.Must(t, idle.Commit(t.Context(), sink.Output{Checkpoint: 2}))
	out = p.save(idle, 3, keyed("b"))
	testkit.Must(t, p.open(p.task(3)).Commit(t.Context(), out))
	p.wantKeys(p.config.Topic, "a", "b")
}

// The old owner is told that its lease holds, as if it froze just after asking.
func TestAnOldOwnerThatFencesItsSuccessorDoesNoHarm(t *testing.T) {
	p := newPlace(t, startKafka(t))
	old := p.open(p.task(0))
	out := p.save(old, 1, keyed("a"))
	next := p.open(p.task(1))
	testkit.Must(t, next.Commit(t.Context(), out))
	testkit.Must(t, old.Commit(t.Context(), out))
	p.write(next, 2, keyed("b"))
	p.wantKeys(p.config.Topic, "a", "b")
}

func TestBadSettingsAndRecords(t *testing.T) {
	for reason, change := range map[string]func(*kafka.Config){
		"brokers and a topic": func(c *kafka.Config) { c.Brokers = nil },
		"broker 2":            func(c *kafka.Config) { c.Brokers = append(c.Brokers, "sasl://user:hunter2@127.0.0.1:9092") },
		"broker 1":            func(c *kafka.Config) { c.Brokers = []string{"user:hunter2"} },
		"cannot name":         func(c *kafka.Config) { c.Topic = "a b" },
		`"" cannot name`:      func(c *kafka.Config) { c.OtherTopics = []string{""} },
		"no __":               func(c *kafka.Config) { c.OtherTopics = []string{"__consumer_offsets"} },
		"compression":         func(c *kafka.Config) { c.Compression = "xz" },
		"at least 1s":         func(c *kafka.Config) { c.Timeout = -1 },
		"id prefix":           func(c *kafka.Config) { c.IDPrefix = "a b" },
		"needs a user":        func(c *kafka.Config) { c.SASL.Password = "hunter2" },
		"must be PLAIN":       func(c *kafka.Config) { c.SASL = kafka.SASL{Mechanism: "hunter2", User: "u", Password: "hunter2"} },
	} {
		config := kafka.Config{Brokers: []string{"127.0.0.1:9092"}, Topic: "out"}
		change(&config)
		_, err := messages(config).Describe()
		testkit.WantError(t, err, reason)
		if strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the password is in: %v", err)
		}
	}
	for reason, envelope := range map[string]kafka.Envelope{"other topics": {Topic: "unlisted"}, "needs a key": {Topic: "out", Tombstone: true}} {
		_, err := messages(kafka.Config{Topic: "out", OtherTopics: []string{"listed"}}).Encode(nil, message{Envelope: envelope})
		testkit.WantError(t, err, reason)
	}
}

func TestATraceReplacesTheOneInTheHeaders(t *testing.T) {
	p := newPlace(t, startKafka(t))
	stale := message{Envelope: kafka.Envelope{Headers: []kafka.Header{{Name: "traceparent", Value: "old"}, {Name: "a", Value: "b"}, {Name: "tracestate", Value: "old"}}}}
	record, err := messages(p.config).(tracing.Sink[message]).EncodeTraced(nil, stale, tracing.Context{Parent: "new"})
	testkit.Must(t, err)
	writer := p.open(p.task(0))
	prepared, err := writer.Prepare(t.Context(), false)
	testkit.Must(t, err)
	output := sink.Output{Checkpoint: 1, Records: [][]byte{record}, State: prepared.State}
	if prepared.Plan != nil {
		output.State, err = prepared.Plan(t.Context(), output.Records)
	}
	testkit.Must(t, errors.Join(err, writer.Commit(t.Context(), output)))
	if got := fmt.Sprintf("%s", p.read(p.config.Topic)[0].Headers); got != "[{a b} {traceparent new}]" {
		t.Errorf("got %s", got)
	}
}
