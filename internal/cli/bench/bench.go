// Package bench measures a RocketMQ cluster for `sluice bench`.
package bench

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sluice/sluice/rocketmq"
)

// A Plan says what to measure. The caller has checked its ranges.
type Plan struct {
	Cluster rocketmq.Config
	// Endpoint is the proxy's gRPC address, which Simple and Push need.
	Endpoint string
	// Topic is made up if it is empty.
	Topic string
	// ReadOnly reads the newest Count messages that the topic holds, and sends nothing.
	ReadOnly            bool
	Size, Count, Queues int
	// Rate is the messages a second at which latency is measured for Duration. Zero leaves that out.
	Rate      int
	Duration  time.Duration
	Consumers []Consumer
	// Patience is how long a step waits for its next message. The default outlasts a pop's invisible time.
	Patience time.Duration
	// Progress and Note are required, and are called one at a time.
	Progress func(Progress)
	Note     func(string)
}

// Progress is how far a step has come.
type Progress struct {
	Step        string
	Done, Total int64
	Elapsed     time.Duration
	Ended       bool
}

// A Result is what `sluice bench --json` prints, so its keys never change.
type Result struct {
	Topic  string `json:"topic"`
	Queues int    `json:"queues"`
	// Embedded says that the broker was Sluice's own.
	Embedded bool    `json:"embedded"`
	Steps    []Step  `json:"steps"`
	Limits   []Limit `json:"limits"`
}

// A Step is one measurement: send, drain or latency.
type Step struct {
	Name     string   `json:"step"`
	Consumer Consumer `json:"consumer,omitempty"`
	Messages int64    `json:"messages"`
	// Repeats counts the deliveries of a message after its first.
	Repeats           int64    `json:"repeats"`
	Seconds           float64  `json:"seconds"`
	MessagesPerSecond float64  `json:"messages_per_second"`
	BytesPerSecond    float64  `json:"bytes_per_second"`
	CPUSeconds        float64  `json:"cpu_seconds"`
	MemoryBytes       uint64   `json:"memory_bytes"`
	Latency           *Latency `json:"latency_ms,omitempty"`
}

// Title is the step's name for people.
func (s Step) Title() string { return strings.TrimSpace(string(s.Consumer) + " " + s.Name) }

// A run is one benchmark under way.
type run struct {
	Plan
	client *rocketmq.Client
	// name is unique, so nothing that is named after it can be someone else's.
	name   string
	queues []rocketmq.Queue
	// ends holds the offset after each queue's last message.
	ends     offsets
	embedded bool
	made     belongings
}

type offsets = map[rocketmq.Queue]int64

// Run measures, and then removes what it made, even if the context has ended. If only that
// removal fails, it returns both a result and an error.
func Run(ctx context.Context, plan Plan) (*Result, error) {
	client, err := rocketmq.NewClient(plan.Cluster)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	r := &run{Plan: plan, client: client, name: "sluice-bench-" + strings.ToLower(rand.Text()[:10])}
	r.Topic, r.Patience = cmp.Or(r.Topic, r.name), cmp.Or(r.Patience, 45*time.Second)
	result, err := r.measureAll(ctx)
	if ctx.Err() != nil {
		result, err = nil, errors.New("interrupted before the benchmark ended")
	}
	return result, errors.Join(err, r.tidy(context.WithoutCancel(ctx)))
}

func (r *run) measureAll(ctx context.Context) (*Result, error) {
	if err := r.openTopic(ctx); err != nil {
		return nil, err
	}
	result := &Result{Topic: r.Topic, Queues: len(r.queues), Embedded: r.embedded}
	keep := func(step Step, err error) error {
		if err != nil {
			return fmt.Errorf("%s: %w", step.Title(), err)
		}
		result.Steps = append(result.Steps, step)
		return nil
	}
	var load backlog
	var err error
	if r.ReadOnly {
		load, err = r.newest(ctx)
	} else {
		s := newSeries(int64(r.Count), r.Size)
		load = r.backlogOf(s)
		err = keep(r.fill(ctx, s))
	}
	if err != nil {
		return nil, err
	}
	// Every drain comes before any latency step adds messages, so that all have the same work.
	for _, consumer := range r.Consumers {
		if err := keep(r.drain(ctx, consumer, load)); err != nil {
			return nil, err
		}
	}
	result.Limits = r.brokerLimits(ctx, load.from)
	if r.Rate > 0 && !r.ReadOnly {
		for _, consumer := range r.Consumers {
			if err := keep(r.latency(ctx, consumer)); err != nil {
				return nil, err
			}
		}
	}
	result.Limits = append(result.Limits, ownLimits(result.Steps)...)
	return result, nil
}
