package bench

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/DataDog/sketches-go/ddsketch"
	"golang.org/x/sync/errgroup"
)

// Latency is in milliseconds. The percentiles are within 1%.
type Latency struct {
	P50  float64 `json:"p50"`
	P90  float64 `json:"p90"`
	P99  float64 `json:"p99"`
	P999 float64 `json:"p999"`
	Max  float64 `json:"max"`
}

// delays gathers how late each message came. It counts from when a message was due and not from when
// it was sent, so that a stall shows in every message that it held up.
type delays struct {
	mu      sync.Mutex
	pace    pace
	sketch  *ddsketch.DDSketch
	longest float64
}

func newDelays() *delays {
	sketch, _ := ddsketch.NewDefaultDDSketch(0.01) // Only a bad accuracy fails.
	return &delays{sketch: sketch}
}

func (d *delays) follow(p pace) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.pace = p
}

func (d *delays) add(n int64, arrived time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	ms := float64(arrived.Sub(d.pace.due(n))) / float64(time.Millisecond)
	d.longest = max(d.longest, ms)
	_ = d.sketch.Add(ms) // Any duration is in its range.
}

func (d *delays) summary() *Latency {
	at := func(quantile float64) float64 {
		ms, _ := d.sketch.GetValueAtQuantile(quantile) // It fails only when empty.
		return min(ms, d.longest)
	}
	return &Latency{at(0.5), at(0.9), at(0.99), at(0.999), d.longest}
}

// latency first sends one message through each queue, so that connecting is not measured.
func (r *run) latency(ctx context.Context, consumer Consumer) (Step, error) {
	step := Step{Name: "latency", Consumer: consumer}
	reading, err := r.prepare(ctx, step, maps.Clone(r.ends))
	if err != nil {
		return step, err
	}
	warmUp, timed := newSeries(int64(len(r.queues)), r.Size), newSeries(max(int64(float64(r.Rate)*r.Duration.Seconds()), 1), r.Size)
	warm, arrived, late := newTally(warmUp.count), newTally(timed.count), newDelays()
	reading.Started = func() {}
	reading.See = func(m Message) {
		if n, ours := timed.number(m); ours {
			if at := time.Now(); arrived.add(n, len(m.Body)) {
				late.add(n, at)
			}
		} else if n, ours := warmUp.number(m); ours {
			warm.add(n, len(m.Body))
		}
	}
	step, err = r.measure(ctx, step, arrived, func(ctx context.Context) error {
		both, ctx := errgroup.WithContext(ctx)
		both.Go(func() error { return r.read(ctx, consumer, reading) })
		both.Go(func() error {
			if err := r.send(ctx, warmUp, pace{}, nil); err != nil {
				return err
			}
			select {
			case <-warm.full:
			case <-ctx.Done():
				return nil // The reader has the cause.
			}
			arrived.begin()
			p := pace{start: time.Now(), rate: r.Rate}
			late.follow(p)
			return r.send(ctx, timed, p, nil)
		})
		return both.Wait()
	})
	if err == nil {
		step.Latency = late.summary()
	}
	return step, err
}
