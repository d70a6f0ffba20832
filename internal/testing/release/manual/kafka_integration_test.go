//go:build integration

package manual

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/testing/lab/jars"
	"github.com/sluice/sluice/internal/testing/lab/kafkalab"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink/kafka"
)

func TestTheKafkaSink(t *testing.T) {
	server, err := kafkalab.Start(t.Context(), t.TempDir(), jars.QuickStart...)
	testkit.Must(t, err)
	defer server.Kill()
	client, err := kgo.NewClient(kgo.SeedBrokers(server.Addr))
	testkit.Must(t, err)
	defer client.Close()
	testkit.Must(t, kafkalab.CreateTopic(t.Context(), client, "orders", 1, nil))
	forward(t, "9092", server.Addr)
	p, orders := jobOf(t, first)

	config := kafka.Config{Brokers: []string{"localhost:9092"}, Topic: "orders"}
	out := kafka.New(config, codec.JSON[Order](), func(o Order) (kafka.Envelope, error) {
		return kafka.Envelope{Key: o.ID, Headers: []kafka.Header{{Name: "shop", Value: o.Shop}}}, nil
	})
	pipelines.To(orders, "kafka", out)

	testkit.Must(t, p.Run(t.Context()))
	var got []string
	testkit.Must(t, kafkalab.Read(t.Context(), "orders", 1, func(r *kgo.Record) {
		got = append(got, string(r.Key), r.Headers[0].Key, string(r.Headers[0].Value), string(r.Value))
	}, kgo.SeedBrokers(server.Addr)))
	want(t, got, []string{"a", "shop", "east", asJSON(t, first)})
}
