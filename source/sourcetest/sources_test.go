package sourcetest_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/ThreeDotsLabs/watermill/pubsub/gochannel"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
	"github.com/sluice/sluice/rocketmq/rocketmqtest/proxytest"
	"github.com/sluice/sluice/source"
	"github.com/sluice/sluice/source/file"
	"github.com/sluice/sluice/source/pull"
	"github.com/sluice/sluice/source/push"
	"github.com/sluice/sluice/source/simple"
	"github.com/sluice/sluice/source/sourcetest"
	"github.com/sluice/sluice/source/subscriber"
)

type (
	record = sourcetest.Record
	target = sourcetest.Target
)

var bodies = codec.JSON[record]()

func encode(r record) []byte {
	body, _ := json.Marshal(r)
	return body
}

func onBroker(queues int, newSource func(servers []string, endpoint string) source.Source[record]) func(*testing.T, []record) target {
	return func(t *testing.T, records []record) target {
		cluster := testkit.Open(t, rocketmqtest.Start, rocketmqtest.Config{MaxHold: 10 * time.Millisecond})
		proxy := testkit.Open(t, func(c proxytest.Config) (*proxytest.Proxy, error) { return proxytest.Start(cluster, c) }, proxytest.Config{})
		cluster.CreateTopic("numbers", queues)
		cluster.CreateGroupWith("suite", rocketmqtest.Policy{Backoff: []time.Duration{0}})
		add := func(records []record) {
			for _, r := range records {
				cluster.Broker("broker-a").Append("numbers", r.Number%queues, rocketmqtest.Message{Body: encode(r)})
			}
		}
		add(records)
		return target{Source: newSource(cluster.NameServers(), proxy.Endpoint()), Append: add}
	}
}

func polling(bounded bool) func(*testing.T, []record) target {
	return func(_ *testing.T, records []record) target {
		var mu sync.Mutex
		// The offsets have gaps, as the ids of a table do.
		fetch := func(_ context.Context, from int64) (found []source.Record[record], _ error) {
			mu.Lock()
			defer mu.Unlock()
			for _, r := range records {
				if offset := int64(3 * r.Number); offset >= from && len(found) < 70 {
					found = append(found, source.Record[record]{Offset: offset, Value: r})
				}
			}
			return found, nil
		}
		return target{Source: source.Poll(source.PollConfig{Input: "a list", Bounded: bounded}, fetch), Append: func(more []record) {
			mu.Lock()
			defer mu.Unlock()
			records = slices.Concat(records, more)
		}}
	}
}

func TestOurSources(t *testing.T) {
	pulling := func(queues int, stop bool) func(*testing.T, []record) target {
		return onBroker(queues, func(servers []string, _ string) source.Source[record] {
			return pull.New(pull.Config{NameServers: servers, Topic: "numbers", Group: "suite", StopAtEnd: stop}, bodies)
		})
	}
	testkit.Together(t, map[string]func(*testing.T, []record) target{
		"pull": pulling(1, false), "pull to the end": pulling(3, true), "poll": polling(false), "poll to the end": polling(true),
		"push": onBroker(2, func(servers []string, endpoint string) source.Source[record] {
			return push.New(push.Config{Endpoint: endpoint, NameServers: servers, Topic: "numbers", Group: "suite"}, bodies)
		}),
		"simple": onBroker(2, func(servers []string, endpoint string) source.Source[record] {
			return simple.New(simple.Config{Endpoint: endpoint, NameServers: servers, Topic: "numbers", Group: "suite"}, bodies)
		}),
		"files": func(t *testing.T, records []record) target {
			folder := t.TempDir()
			for part := range slices.Chunk(records, 70) {
				var lines []byte
				for _, r := range part {
					lines = fmt.Appendf(lines, "%s\n", encode(r))
				}
				testkit.Must(t, os.WriteFile(filepath.Join(folder, fmt.Sprint(part[0].Number, ".jsonl")), lines, 0o600))
			}
			return target{Source: file.Lines(file.Config{Path: filepath.Join(folder, "*.jsonl")}, bodies)}
		},
		"watermill": func(t *testing.T, records []record) target {
			channel := gochannel.NewGoChannel(gochannel.Config{Persistent: true}, nil)
			t.Cleanup(func() { channel.Close() })
			add := func(records []record) {
				for _, r := range records {
					testkit.Must(t, channel.Publish("numbers", message.NewMessage(fmt.Sprint(r.Number), encode(r))))
				}
			}
			add(records)
			return target{Source: subscriber.New(subscriber.Config{Subscriber: channel, Topic: "numbers"}, bodies), Append: add}
		},
	}, sourcetest.Run)
}
