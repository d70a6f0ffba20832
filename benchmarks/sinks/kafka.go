package main

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/cli/orders"
	"github.com/sluice/sluice/internal/testing/lab/kafkalab"
	"github.com/sluice/sluice/sink/kafka"
)

const (
	kafkaPartitions = 8
	// kafkaBatch is about what a task's full outbox holds.
	kafkaBatch = 16_000
)

// A kafkaTarget takes orders as JSON under their ids. Its plain loop is idempotent and has no transactions.
type kafkaTarget struct {
	server *kafkalab.Server
	client *kgo.Client
}

func startKafka(ctx context.Context, folder string) (target, error) {
	server, err := kafkalab.Start(ctx, folder)
	if err != nil {
		return nil, err
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(server.Addr), kgo.MaxBufferedRecords(lanes*kafkaBatch), kgo.MetadataMinAge(10*time.Millisecond))
	if err != nil {
		server.Kill()
		return nil, err
	}
	return kafkaTarget{server, client}, nil
}

func (k kafkaTarget) prepare(ctx context.Context, name string) error {
	return kafkalab.CreateTopic(ctx, k.client, name, kafkaPartitions, nil)
}

func (k kafkaTarget) plain(ctx context.Context, name string, count int) (time.Duration, error) {
	values := codec.JSON[orders.Order]()
	var buffers [lanes][]byte
	return runLoop(ctx, count, kafkaBatch, func(ctx context.Context, lane int, batch []orders.Order, _ bool) (err error) {
		records, pointers, data := make([]kgo.Record, len(batch)), make([]*kgo.Record, len(batch)), buffers[lane][:0]
		for i, order := range batch {
			key := len(data)
			value := key + len(order.ID)
			if data, err = values.Encode(append(data, order.ID...), order); err != nil {
				return err
			}
			records[i], pointers[i] = kgo.Record{Topic: name, Key: data[key:value], Value: data[value:]}, &records[i]
		}
		buffers[lane] = data
		return k.client.ProduceSync(ctx, pointers...).FirstErr()
	})
}

func (k kafkaTarget) ours(ctx context.Context, name string, count int) (time.Duration, error) {
	return runJob(ctx, count, kafka.New(kafka.Config{Brokers: []string{k.server.Addr}, Topic: name}, codec.JSON[orders.Order](),
		func(order orders.Order) (kafka.Envelope, error) { return kafka.Envelope{Key: order.ID}, nil }))
}

func (k kafkaTarget) collect(ctx context.Context, name string) (count int, err error) {
	err = kafkalab.Read(ctx, name, kafkaPartitions, func(*kgo.Record) { count++ }, kgo.SeedBrokers(k.server.Addr))
	return count, err
}

func (k kafkaTarget) close() {
	k.client.Close()
	k.server.Kill()
}
