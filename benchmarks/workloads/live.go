package main

import (
	"context"
	"errors"
	"fmt"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink/producer"
	"github.com/sluice/sluice/source/pull"
)

// forward copies one topic to another, with default settings, until it is stopped.
func forward(ctx context.Context, folder string) error {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM)
	defer stop()
	config, servers := localConfig(folder), []string{*nameServer}
	config.Delivery = pipelines.Delivery(*delivery)
	p := pipelines.New(config)
	all := pipelines.From(p, "in", pull.New(pull.Config{NameServers: servers, Topic: *topic, Group: filepath.Base(folder)}, codec.Bytes()))
	pipelines.To(all, "out", producer.New(producer.Config{NameServers: servers, Topic: *target}, codec.Bytes(), nil))
	return p.Run(ctx)
}

// idleSpan covers a whole round of long polls.
const idleSettling, idleSpan = 3 * time.Second, 20 * time.Second

// idle lets the totals job read the topic, and then measures it while nothing comes.
func idle(ctx context.Context, folder string) error {
	p := pipelines.New(localConfig(folder))
	addTotals(p, filepath.Base(folder), filepath.Join(folder, "out"), false, new(meter))
	running, stop := context.WithCancel(ctx)
	ended := make(chan error)
	go func() {
		err := p.Run(running)
		stop()
		ended <- err
	}()
	err := backoff.Sleep(running, idleSettling)
	read, before := p.Health().Read, cpuTime()
	err = errors.Join(err, backoff.Sleep(running, idleSpan))
	fmt.Printf("core_percent=%.2f\n", 100*(cpuTime()-before).Seconds()/idleSpan.Seconds())
	if read != int64(*count) {
		err = errors.Join(err, fmt.Errorf("the job had read %d messages of %d when it should have been idle", read, *count))
	}
	stop()
	return errors.Join(err, <-ended)
}
