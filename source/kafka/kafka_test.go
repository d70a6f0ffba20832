package kafka_test

import (
	"crypto/rand"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/checkpoint/memory"
	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/testing/lab/kafkalab"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink/stdout"
	"github.com/sluice/sluice/source"
	"github.com/sluice/sluice/source/kafka"
	"github.com/sluice/sluice/source/sourcetest"
)

// A rig is a new topic, and a job that prints it.
type rig struct {
	*testing.T
	admin  *kgo.Client
	config kafka.Config
	store  checkpoint.Store
	out    testkit.Log
}

func newRig(t *testing.T, partitions int32) *rig {
	r := &rig{T: t, config: kafka.Config{Brokers: []string{startKafka(t)}, Topic: rand.Text()}, store: memory.New()}
	r.admin = r.client()
	testkit.Must(t, kafkalab.CreateTopic(t.Context(), r.admin, r.config.Topic, partitions, nil))
	return r
}

func (r *rig) client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(r.config.Brokers...), kgo.DefaultProduceTopic(r.config.Topic),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(10*time.Millisecond))...)
	testkit.Must(r, err)
	r.Cleanup(client.Close)
	return client
}

func (r *rig) sendBy(client *kgo.Client, partition int32, values ...string) {
	r.Helper()
	records := make([]*kgo.Record, len(values))
	for i, value := range values {
		records[i] = &kgo.Record{Partition: partition, Value: []byte(value)}
	}
	testkit.Must(r, client.ProduceSync(r.Context(), records...).FirstErr())
}

func (r *rig) send(values ...string) { r.sendBy(r.client(), 0, values...) }

func (r *rig) pipeline() *pipelines.Pipeline {
	return pipelines.New(pipelines.Config{Name: "test", Store: r.store, Interval: 20 * time.Millisecond, Logger: slog.New(slog.DiscardHandler)})
}

func (r *rig) start() *testkit.Run {
	p := r.pipeline()
	pipelines.To(pipelines.From(p, "in", kafka.New(r.config, codec.String())), "out", stdout.NewWriter(&r.out, codec.String()))
	return testkit.Start(r, p.Run)
}

func (r *rig) await(want ...string) {
	r.Helper()
	testkit.Await(r, "the records have arrived", func() bool { return len(strings.Fields(r.out.String())) >= len(want) })
	if got := strings.Fields(r.out.String()); !slices.Equal(got, want) {
		r.Fatalf("got %q, want %q", got, want)
	}
}

func TestConformance(t *testing.T) {
	for _, bounded := range []bool{false, true} {
		t.Run(fmt.Sprint("bounded=", bounded), func(t *testing.T) {
			t.Parallel()
			sourcetest.Run(t, func(t *testing.T, records []sourcetest.Record) sourcetest.Target {
				r := newRig(t, 2)
				add := func(records []sourcetest.Record) {
					var values [2][]string
					for _, record := range records {
						values[record.Number%2] = append(values[record.Number%2], fmt.Sprintf(`{"number":%d}`, record.Number))
					}
					r.sendBy(r.admin, 0, values[0]...)
					r.sendBy(r.admin, 1, values[1]...)
				}
				add(records)
				r.config.StopAtEnd = bounded
				return sourcetest.Target{Source: kafka.New(r.config, codec.JSON[sourcetest.Record]()), Append: add}
			})
		})
	}
}

func TestOnlyCommittedRecordsAreReadAndAnOpenTransactionIsNoSilence(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	producer := r.client(kgo.TransactionalID(rand.Text()))
	for _, value := range []string{"a", "aborted", "b", "open"} {
		testkit.Must(t, producer.BeginTransaction())
		r.sendBy(producer, 0, value)
		if value != "open" {
			testkit.Must(t, producer.EndTransaction(t.Context(), value != "aborted"))
		}
	}
	run := r.start()
	r.await("a", "b")

	conn, err := kafka.New(r.config, codec.String()).Open(t.Context(), source.Job{})
	testkit.Must(t, err)
	defer conn.Close()
	const open = 6
	reader, err := conn.Read(t.Context(), source.Split{ID: "0"}, open)
	testkit.Must(t, err)
	defer reader.Close(t.Context())
	batch := source.Batch[string]{Next: open}
	if err := reader.Next(t.Context(), &batch); err != nil || len(batch.Values) > 0 || !batch.Drained.IsZero() {
		t.Errorf("got %+v and %v", batch, err)
	}

	testkit.Must(t, producer.EndTransaction(t.Context(), kgo.TryCommit))
	r.await("a", "b", "open")
	testkit.Must(t, run.Stop())
}

func TestAPartitionThatIsAddedIsReadWhole(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.send("before")
	r.config.Start, r.config.Group = kafka.Latest(), rand.Text()
	run := r.start()
	testkit.Await(t, "the job has begun", func() bool { return r.shown(r.config.Group) == 1 })
	request := kmsg.NewPtrCreatePartitionsRequest()
	request.Topics = []kmsg.CreatePartitionsRequestTopic{{Topic: r.config.Topic, Count: 2}}
	_, err := request.RequestWith(t.Context(), r.admin)
	testkit.Must(t, err)
	testkit.Await(t, "the partition takes a record", func() bool {
		client := r.client()
		defer client.Close()
		return client.ProduceSync(t.Context(), &kgo.Record{Partition: 1, Value: []byte("new")}).FirstErr() == nil
	})
	r.await("new")
	testkit.Must(t, run.Stop())
}

// shown gives a group's offset in the first partition.
func (r *rig) shown(group string) int64 {
	request := kmsg.NewPtrOffsetFetchRequest()
	request.Group = group
	response, err := request.RequestWith(r.Context(), r.admin)
	if err != nil || len(response.Topics) == 0 {
		return -1
	}
	return response.Topics[0].Partitions[0].Offset
}

func TestStarts(t *testing.T) {
	t.Parallel()
	r, now := newRig(t, 1), time.Now()
	for i, value := range []string{"a", "b", "c"} {
		testkit.Must(t, r.admin.ProduceSync(t.Context(), &kgo.Record{Value: []byte(value), Timestamp: now.Add(time.Duration(i-3) * time.Minute)}).FirstErr())
	}
	runFrom := func(start kafka.Start, group string) error {
		r.config.Start, r.config.Group, r.config.StopAtEnd, r.store = start, group, true, memory.New()
		return r.start().Wait()
	}
	group := rand.Text()
	testkit.WantError(t, runFrom(kafka.GroupOffsets(group), ""), "has no offsets")
	testkit.Must(t, runFrom(kafka.AtTime(now), ""))
	testkit.Must(t, runFrom(kafka.AtTime(now.Add(-2*time.Minute)), group))
	r.await("b", "c")
	r.send("d")
	testkit.WantError(t, runFrom(kafka.Earliest(), group), "has offsets, but", "--fresh")
	testkit.Must(t, runFrom(kafka.GroupOffsets(group), group))
	r.await("b", "c", "d")
}

func TestLostRecordsStopTheJob(t *testing.T) {
	for want, lose := range map[string]func(*rig){
		"OFFSET_OUT_OF_RANGE": func(r *rig) {
			r.send("expired", "b", "c")
			request := kmsg.NewPtrDeleteRecordsRequest()
			request.Topics = []kmsg.DeleteRecordsRequestTopic{{Topic: r.config.Topic, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: 2}}}}
			response, err := request.RequestWith(r.Context(), r.admin)
			testkit.Must(r, err)
			testkit.Must(r, kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode))
		},
		"made anew": func(r *rig) {
			request := kmsg.NewPtrDeleteTopicsRequest()
			request.Topics = []kmsg.DeleteTopicsRequestTopic{{Topic: &r.config.Topic}}
			_, err := request.RequestWith(r.Context(), r.admin)
			testkit.Must(r, err)
			testkit.Must(r, kafkalab.CreateTopic(r.Context(), r.client(), r.config.Topic, 1, nil))
			r.send("b", "c")
		},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, 1)
			r.send("a")
			run := r.start()
			r.await("a")
			testkit.Must(t, run.Stop())
			lose(r)
			testkit.WantError(t, r.start().Wait(), want, "sluice reset")
			r.config.OutOfRange = "latest"
			_, err := kafka.New(r.config, codec.String()).Describe()
			testkit.WantError(t, err, `"latest"; use stop or earliest`)
			r.config.OutOfRange = kafka.ResetToEarliest
			r.start()
			r.await("a", "b", "c")
		})
	}
}

func TestTimestampsAreNoStoreTimes(t *testing.T) {
	t.Parallel()
	r, hour := newRig(t, 1), time.Now().Truncate(time.Hour).Add(-2*time.Hour)
	for _, minutes := range []time.Duration{50, 10, 70, 20} {
		record := &kgo.Record{Key: []byte("k"), Value: []byte("v"), Headers: []kgo.RecordHeader{{Key: "h", Value: []byte("x")}}, Timestamp: hour.Add(minutes * time.Minute)}
		testkit.Must(t, r.admin.ProduceSync(t.Context(), record, &kgo.Record{Key: []byte("gone")}).FirstErr())
	}
	type message = codec.Message[string]
	count := func(options ...pipelines.SourceOption[message]) error {
		p := r.pipeline()
		keyed := operators.KeyBy(pipelines.From(p, "in", kafka.New(r.config, codec.WithMetadata(codec.String())), options...), func(m message) string {
			return fmt.Sprint(m.Keys[0], m.Properties["h"], m.Stored.IsZero())
		})
		counts := operators.Aggregate(keyed, "hourly", operators.Tumbling(time.Hour), operators.Count[message]())
		pipelines.To(operators.Map(counts, "show", func(w operators.Windowed[string, int64]) (string, error) { return fmt.Sprint(w.Key, w.Value), nil }), "out", stdout.NewWriter(&r.out, codec.String()))
		return p.Run(t.Context())
	}
	testkit.WantError(t, count(), `"hourly" goes by event time`, "event_time")
	r.config.StopAtEnd, r.config.SkipTombstones = true, true
	testkit.Must(t, count(pipelines.EventTime(func(m message) (time.Time, error) { return m.Born, nil }, time.Hour)))
	r.await("kxtrue3", "kxtrue1")
}

func TestAMissingTopicIsNamed(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.config.Topic = "missing"
	testkit.WantError(t, r.start().Wait(), "--create --topic missing")
}
