package observe

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	sampleEvery = time.Second
	// Rates look back over rateSamples, which evens out a checkpoint's bursts.
	rateSamples = 10
	keptPoints  = 300
)

// An Observer keeps a worker's recent past, from which its rates follow.
type Observer struct {
	// Snapshot is set once, before any other use.
	Snapshot func() Snapshot

	mu              sync.Mutex
	wanted, running bool
	samples         []Snapshot
	history         []Point
}

// A Status is a snapshot, and what follows from those before it.
type Status struct {
	Snapshot
	ReadRate    float64     `json:"read_per_second"`
	WrittenRate float64     `json:"written_per_second"`
	Lag         int64       `json:"lag"`
	Behind      Seconds     `json:"lag_seconds"`
	Bottleneck  *Bottleneck `json:"bottleneck,omitempty"`
	Verdict     Verdict     `json:"verdict"`
	History     []Point     `json:"history"`
}

// A Point is one second of a worker's past.
type Point struct {
	Time    time.Time `json:"time"`
	Read    int64     `json:"read"`
	Written int64     `json:"written"`
	Lag     int64     `json:"lag"`

	arrived, lost, late int64
}

func (s *Snapshot) point() Point {
	lag, _ := s.lag()
	return Point{s.Time, s.Read, s.Written, lag, s.arrived, s.lost, s.late}
}

// Want asks for runs to be measured, so that there is a status.
func (o *Observer) Want() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.running && !o.wanted {
		return errors.New("the pipeline is already running, and its stages are not being measured; make the handler before calling Run")
	}
	o.wanted = true
	return nil
}

// Begin says whether a run is to be measured. Until end is called it takes samples, and passes on the verdict that each leads to.
func (o *Observer) Begin(verdict *atomic.Pointer[Verdict]) (wanted bool, end func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.running, o.samples, o.history = true, nil, nil
	var sampling sync.WaitGroup
	ended := make(chan struct{})
	o.history = []Point{{Time: time.Now()}}
	verdict.Store(new(Resting[Starting]))
	sampling.Go(func() { o.sampleUntil(ended, verdict) })
	return o.wanted, func() {
		close(ended)
		sampling.Wait()
		o.mu.Lock()
		defer o.mu.Unlock()
		o.running, o.samples = false, nil
	}
}

func (o *Observer) sampleUntil(ended <-chan struct{}, verdict *atomic.Pointer[Verdict]) {
	ticker := time.NewTicker(sampleEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ended:
			return
		case <-ticker.C:
		}
		now := o.Snapshot()
		o.mu.Lock()
		o.samples = keepLast(append(o.samples, now), rateSamples+1)
		o.history = keepLast(append(o.history, now.point()), keptPoints)
		o.mu.Unlock()
		s := o.Status()
		if len(s.Troubles) > 0 { // It is shown with no list of them.
			s.Verdict.Detail = s.Troubles[0]
		}
		verdict.Store(&s.Verdict)
	}
}

func keepLast[T any](values []T, n int) []T {
	return slices.Delete(values, 0, max(len(values)-n, 0))
}

// Status does no I/O and never waits for the data path.
func (o *Observer) Status() Status {
	o.mu.Lock()
	samples, history := slices.Clone(o.samples), append([]Point{}, o.history...)
	o.mu.Unlock()
	s := Status{Snapshot: o.Snapshot(), History: history}
	s.Lag, s.Behind = s.lag()
	if len(samples) >= 2 {
		s.addRates(samples)
	}
	s.Verdict = s.judge()
	return s
}

func (s *Status) addRates(samples []Snapshot) {
	// Samples are whole seconds apart, as checkpoints tend to be, so rates between them hold steady.
	then, now := &samples[0], &samples[len(samples)-1]
	if len(then.Stages) != len(s.Stages) {
		return
	}
	span := now.Time.Sub(then.Time).Seconds()
	s.ReadRate, s.WrittenRate = float64(now.Read-then.Read)/span, float64(now.Written-then.Written)/span
	for i := range s.Stages {
		stage, from, to := &s.Stages[i], then.Stages[i], now.Stages[i]
		stage.InRate, stage.OutRate = float64(to.In-from.In)/span, float64(to.Out-from.Out)/span
		stage.BusyShare = min(max(float64(to.Busy-from.Busy)/span, 0), 1)
	}
	s.Bottleneck = findBottleneck(s, samples)
}
