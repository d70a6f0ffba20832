package main

import (
	"context"
	"fmt"

	"github.com/sluice/sluice/rocketmq"
)

// drain reads the topic through one Poll loop with default settings, and checks each offset and body.
func drain(ctx context.Context) error {
	client, err := rocketmq.NewClient(rocketmq.Config{NameServers: []string{*nameServer}})
	if err != nil {
		return err
	}
	defer client.Close()
	consumer, err := client.NewPullConsumer(ctx, rocketmq.PullConfig{Group: "drain", Topics: map[string]rocketmq.Filter{*topic: {}}})
	if err != nil {
		return err
	}
	queues, err := client.Queues(ctx, *topic)
	if err != nil {
		return err
	}
	if err := consumer.Assign(ctx, queues...); err != nil {
		return err
	}
	var m meter
	next := map[rocketmq.Queue]int64{}
	for read := 0; read < *count; {
		batch, err := consumer.Poll(ctx)
		if err != nil {
			return err
		}
		m.begin()
		offset := next[batch.Queue]
		for i := range batch.Messages {
			message := &batch.Messages[i]
			if body := message.Body; message.Offset != offset || body[0] != '{' || body[len(body)-1] != '}' {
				return fmt.Errorf("%v: got %q at offset %d, want an order at %d", batch.Queue, body, message.Offset, offset)
			}
			offset++
		}
		next[batch.Queue], read = offset, read+len(batch.Messages)
		batch.Release()
	}
	return m.report()
}
