package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/sink/producer"
	"github.com/sluice/sluice/source/pull"
)

// largeBody is the most that a broker takes by default.
const largeBody = 4 << 20

// fillLarge sends bodies that cannot be compressed.
func fillLarge(ctx context.Context) error {
	client, err := rocketmq.NewClient(rocketmq.Config{NameServers: []string{*nameServer}})
	if err != nil {
		return err
	}
	defer client.Close()
	sender, err := client.NewProducer(rocketmq.ProducerConfig{})
	if err := errors.Join(err, client.CreateTopic(ctx, *topic, 8), client.CreateTopic(ctx, *target, 8)); err != nil {
		return err
	}
	body := make([]byte, largeBody)
	for range *count {
		_, _ = rand.Read(body) // it never fails
		if _, err := sender.Send(ctx, rocketmq.Outgoing{Topic: *topic, Body: body}); err != nil {
			return err
		}
	}
	return nil
}

// copyLarge copies them to another topic, exactly once.
func copyLarge(ctx context.Context, folder string) error {
	var m meter
	p, servers := pipelines.New(localConfig(folder)), []string{*nameServer}
	all := pipelines.From(p, "in", pull.New(pull.Config{NameServers: servers, Topic: *topic, Group: filepath.Base(folder), StopAtEnd: true}, codec.Bytes()))
	whole := operators.Filter(all, "whole", func(body []byte) (bool, error) { return len(body) == largeBody, nil })
	pipelines.To(whole, "out", producer.New(producer.Config{NameServers: servers, Topic: *target}, codec.Bytes(), nil))
	m.begin()
	if err := p.Run(ctx); err != nil {
		return err
	}
	client, err := rocketmq.NewClient(rocketmq.Config{NameServers: servers})
	if err != nil {
		return err
	}
	defer client.Close()
	copies, err := stored(ctx, client, *target)
	if err == nil && copies != int64(*count) {
		err = fmt.Errorf("the broker stored %d copies, want %d", copies, *count)
	}
	return errors.Join(err, m.report())
}
