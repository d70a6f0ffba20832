package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/sluice/sluice/internal/cli/orders"
	"github.com/sluice/sluice/rocketmq"
)

// send writes orders as send-bare does: 100 in a request, and one request at a time for each queue.
func send(ctx context.Context) error {
	client, err := rocketmq.NewClient(rocketmq.Config{NameServers: []string{*nameServer}})
	if err != nil {
		return err
	}
	defer client.Close()
	before, err := stored(ctx, client, *topic)
	if err != nil {
		return err
	}
	var m meter
	m.begin()
	if err := orders.Send(ctx, client, *topic, *count); err != nil {
		return err
	}
	if err := m.report(); err != nil {
		return err
	}
	after, err := stored(ctx, client, *topic)
	if err == nil && after-before != int64(*count) {
		err = fmt.Errorf("the broker stored %d messages, want %d", after-before, *count)
	}
	return err
}

func stored(ctx context.Context, client *rocketmq.Client, topic string) (sum int64, _ error) {
	queues, err := client.Queues(ctx, topic)
	for _, q := range queues {
		indexing := client.AwaitIndex(ctx, q)
		held, failure := client.Range(ctx, q)
		sum, err = sum+held.Max, errors.Join(err, indexing, failure)
	}
	return sum, err
}
