//go:build integration

package producer_test

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/testing/lab"
	"github.com/sluice/sluice/internal/testing/lab/readers"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/producer"
	"github.com/sluice/sluice/sink/sinktest"
)

var (
	small  = []string{"maxMessageSize=65536"}
	v5, v4 = lab.Options{Settings: small}, lab.Options{Version: lab.V4, Settings: small}
)

func TestMain(m *testing.M) {
	os.Exit(lab.Run(m))
}

// onLab makes a topic, and returns how to write to it and to read it.
func onLab(t *testing.T, options lab.Options) (producer.Config, rocketmq.Config) {
	cluster, topic := lab.Shared(t, options), "t-"+rand.Text()
	config := producer.Config{NameServers: []string{cluster.NameServer}, Topic: topic, Timeout: time.Minute}
	reading := rocketmq.Config{NameServers: config.NameServers, Timeout: time.Minute}
	if options.Proxy == lab.NoProxy {
		testkit.Must(t, cluster.CreateTopic(t.Context(), topic, 2))
		return config, reading
	}
	testkit.Must(t, cluster.Brokers()[0].CreateFIFOTopic(t.Context(), topic, 2))
	config.NameServers, config.ReadBackGroup = []string{cluster.ProxyRemoting}, readers.Group
	config.Credentials = cluster.User
	reading.Credentials = cluster.Admin
	testkit.Must(t, cluster.CreateGroup(t.Context(), readers.Group))
	return config, reading
}

// padded makes a bad record larger than the brokers allow.
type padded struct{ codec.Codec[record] }

func (p padded) Encode(dst []byte, r record) ([]byte, error) {
	dst, err := p.Codec.Encode(dst, r)
	if r.Bad {
		dst = append(dst, strings.Repeat(" ", 100_000)...)
	}
	return dst, err
}

func TestConformanceOnRocketMQ(t *testing.T) {
	producer.SetLanding(t, 2*time.Second) // Three clusters share the machine.
	testkit.Together(t, map[string]lab.Options{"v5": v5, "v4": v4, "managed cloud": lab.ManagedCloud()}, func(t *testing.T, options lab.Options) {
		sinktest.Run(t, func(t *testing.T) sinktest.Target {
			config, reading := onLab(t, options)
			return sinktest.Target{
				Sink:    producer.New[record](config, padded{codec.JSON[record]()}, readers.ByTask),
				Visible: readers.Records(t, reading, config.Topic), Refuses: !options.ACL,
			}
		})
	})
}

func TestADelayedMessageArrivesAtItsTime(t *testing.T) {
	config, reading := onLab(t, v5)
	config.Delayed = true
	due := time.Now().Add(4 * time.Second)
	delayed := func(r record) (m rocketmq.Outgoing, _ error) {
		if r.Number%2 == 1 {
			m.DeliverAt = due
		}
		return m, nil
	}
	testkit.Must(t, job(pipelines.Config{}, producer.New(config, codec.JSON[record](), delayed), numbered(8)).Run(t.Context()))
	visible := readers.Records(t, reading, config.Topic)
	testkit.Await(t, "all have arrived", func() bool {
		got := visible()
		// The broker's timer has steps of a second.
		if time.Until(due) > time.Second && slices.ContainsFunc(got, func(r record) bool { return r.Number%2 == 1 }) {
			t.Fatalf("%v arrived %v early", got, time.Until(due))
		}
		return len(got) == 8
	})

	config, _ = onLab(t, v4)
	config.Delayed = true
	testkit.WantError(t, producer.New(config, codec.JSON[record](), delayed).Check(t.Context(), sink.Job{}), "older than RocketMQ 5")
}

func TestAMissingRightOrGroupIsReported(t *testing.T) {
	config, reading := onLab(t, lab.ManagedCloud())
	cluster := lab.Shared(t, lab.ManagedCloud())
	check := func(config producer.Config) error {
		return producer.New(config, codec.String(), nil).Check(t.Context(), sink.Job{})
	}
	testkit.Must(t, check(config))
	if stored := readers.Messages(t, reading, config.Topic)(); len(stored) > 0 {
		t.Errorf("the check stored %v", stored)
	}
	noGroup := config
	noGroup.ReadBackGroup = "absent"
	testkit.WantError(t, check(noGroup), "mqadmin updateSubGroup", "-g absent")

	// The command is the one that the error gives, with the opposite decision.
	_, err := cluster.MQAdmin(t.Context(), "createAcl", "-c", lab.ClusterName, "-s", "User:"+cluster.User.AccessKey, "-r", "Topic:"+config.Topic, "-a", "Pub", "-d", "Deny")
	testkit.Must(t, err)
	config.NameServers = reading.NameServers
	testkit.Await(t, "the broker knows of the change", func() bool {
		err = check(config)
		return err != nil
	})
	testkit.WantError(t, err, "permission denied", "mqadmin createAcl", "-r Topic:"+config.Topic)
}

func TestAMessageWithNoKeyForACompactedTopicIsABadRecord(t *testing.T) {
	everyOther := func(r record) (m rocketmq.Outgoing, _ error) {
		if r.Number%2 == 0 {
			m.Keys = []string{fmt.Sprint(r.Number)}
		}
		return m, nil
	}
	for _, options := range []lab.Options{v5, lab.ManagedCloud()} {
		for _, delivery := range []pipelines.Delivery{pipelines.ExactlyOnce, pipelines.AtLeastOnce} {
			config, reading := onLab(t, options)
			config.Topic += "-compacted"
			testkit.Must(t, lab.Shared(t, options).Brokers()[0].CreateTopic(t.Context(), config.Topic, 1, "+cleanup.policy=COMPACTION"))
			r := &rig{t: t}
			p := job(pipelines.Config{Logger: r.log.Logger(), Delivery: delivery, SkipBadRecords: true}, producer.New(config, codec.JSON[record](), everyOther), numbered(100))
			testkit.Must(t, p.Run(t.Context()))
			if bad := p.Health().Failed; bad != 50 || !r.log.Has("the topic is compacted") {
				t.Fatalf("got %d bad records, want 50 for want of a key\n%s", bad, &r.log)
			}
			r.wantInOrder(readers.Records(t, reading, config.Topic)(), slices.DeleteFunc(numbered(100), func(r record) bool { return r.Number%2 == 1 }))
		}
	}
}

// A barrier that reached the log of an empty compacted queue would take the place of its first message.
func TestRecoveryLeavesACompactedTopicWhole(t *testing.T) {
	config, reading := onLab(t, v5)
	config.Topic += "-compacted"
	testkit.Must(t, lab.Shared(t, v5).Brokers()[0].CreateTopic(t.Context(), config.Topic, 1, "+cleanup.policy=COMPACTION"))
	r := &rig{t: t, config: config, envelope: func(r record) (rocketmq.Outgoing, error) { return rocketmq.Outgoing{Keys: []string{r.Task}}, nil }}
	first := r.takeOver(sink.Output{}, false)
	testkit.Must(t, first.save(numbered(5)))
	testkit.Must(t, r.takeOver(first.saved, false).commit())
	r.wantInOrder(readers.Records(t, reading, config.Topic)(), numbered(5))
}

func TestAProxyThatHasNoTypeForTheTopicBlamesNoRecord(t *testing.T) {
	config, _ := onLab(t, lab.ManagedCloud())
	config.Topic += "-untyped"
	testkit.Must(t, lab.Shared(t, lab.ManagedCloud()).Brokers()[0].CreateTopicOfType(t.Context(), config.Topic, "UNSPECIFIED", 1))
	o := (&rig{t: t, config: config}).takeOver(sink.Output{}, false)
	testkit.Must(t, o.save(numbered(3)))
	err := o.commit()
	testkit.WantError(t, err, "cannot load the topic's settings", "UNSPECIFIED")
	if errors.As(err, new(sink.Refusals)) || errors.Is(err, sink.ErrPermanent) {
		t.Errorf("got %#v, want an outage", err)
	}
}

func TestMarkersShowAStoreThatHasGoneBack(t *testing.T) {
	for _, options := range []lab.Options{v5, v4, lab.ManagedCloud()} {
		config, _ := onLab(t, options)
		r := &rig{t: t, config: config}
		first := r.takeOver(sink.Output{}, false)
		older := first.write(numbered(5))
		testkit.Must(t, r.takeOver(first.write(numbered(5)), false).commit())
		if err := r.takeOver(older, false).commit(); !errors.Is(err, checkpoint.ErrBehind) {
			t.Errorf("got %v from %+v, want the store found to be behind", err, options)
		}
	}
}
