package observe

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/backoff"
)

const (
	// repeatWarning is how often trouble that lasts is logged again.
	repeatWarning = 30 * time.Second
	// stuckAfter is how long a call may take before it shows in health. That catches a stage or sink that blocks without failing.
	stuckAfter = 15 * time.Second
	// hungAfter is how long it may take, with no outage to explain it, before a restart is the best hope.
	hungAfter = 5 * time.Minute
	// recentItems is how many checkpoints and errors a snapshot lists.
	recentItems = 20
)

// An outage is the trouble that any number of callers have with one subject, such as the store.
type outage struct {
	err           error
	callers       int
	since, warned time.Time
}

// A Tracker reports one goroutine's failures with a subject.
type Tracker struct {
	monitor *Monitor
	subject string
	joined  *outage
}

// Track returns a tracker that has had no failure.
func (m *Monitor) Track(subject string) Tracker { return Tracker{monitor: m, subject: subject} }

// Fail shows an error in health and the log, until the subject recovers.
func (t *Tracker) Fail(err error) {
	m := t.monitor
	m.mu.Lock()
	if t.joined == nil {
		if m.outages[t.subject] == nil {
			m.outages[t.subject] = &outage{since: time.Now()}
		}
		t.joined = m.outages[t.subject]
		t.joined.callers++
	}
	if !IsViolation(err) {
		m.retries[t.subject]++
	}
	m.noteError(t.subject, err)
	o, log := t.joined, m.log
	o.err = err
	due := time.Since(o.warned) >= repeatWarning
	if due {
		o.warned = time.Now()
	}
	m.mu.Unlock()
	if due {
		log.Warn(t.subject+" is failing; retrying", "for", time.Since(o.since).Round(time.Second), "error", err)
	}
}

// Recover says that the subject works again.
func (t *Tracker) Recover() {
	if o := t.joined; t.Leave() {
		t.monitor.log.Info(t.subject+" has recovered", "after", time.Since(o.since).Round(time.Millisecond))
	}
}

// Leave withdraws the failure, and says whether that has ended the outage.
func (t *Tracker) Leave() bool {
	o, m := t.joined, t.monitor
	if o == nil {
		return false
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	t.joined = nil
	o.callers--
	if o.callers > 0 || m.outages[t.subject] != o {
		return false
	}
	delete(m.outages, t.subject)
	m.recovered = time.Now()
	return true
}

// Retry repeats a call until it succeeds, its error is final or the context ends. Meanwhile the
// failure shows in health and the log.
func (m *Monitor) Retry(ctx context.Context, subject string, final func(error) bool, call func(context.Context) error) error {
	tracker := m.Track(subject)
	defer tracker.Leave()
	for failures := 0; ; failures++ {
		switch err := call(ctx); {
		case err == nil:
			tracker.Recover()
			return nil
		case final(err):
			return err
		case ctx.Err() == nil:
			tracker.Fail(err)
		}
		if err := backoff.Wait(ctx, failures); err != nil {
			return err
		}
	}
}

// A slowCall is one that could get stuck.
type slowCall struct {
	complaint string
	since     time.Time
	// inevitable says that a restart would only begin it again.
	inevitable bool
	// pulse, if there is one, restarts the count.
	pulse *Pulse
}

// A Pulse is beaten at each sign that a long call is getting on.
type Pulse struct{ last atomic.Pointer[time.Time] }

// Beat may be called by any goroutine.
func (p *Pulse) Beat() { p.last.Store(new(time.Now())) }

func (c *slowCall) silence(now time.Time) time.Duration {
	if c.pulse != nil {
		if last := c.pulse.last.Load(); last != nil && last.After(c.since) {
			return now.Sub(*last)
		}
	}
	return now.Sub(c.since)
}

// WatchProgress is [Monitor.WatchCall] for a call that may take any time, as long as its pulse beats.
func (m *Monitor) WatchProgress(complaint string, pulse *Pulse) (done func()) {
	return m.watchCall(&slowCall{complaint: complaint, since: time.Now(), pulse: pulse})
}

// WatchCall shows a complaint in health if the result is not called in time.
func (m *Monitor) WatchCall(complaint string) (done func()) {
	return m.watchCall(&slowCall{complaint: complaint, since: time.Now()})
}

// WatchLongCall is [Monitor.WatchCall] for work that a restart would not shorten.
func (m *Monitor) WatchLongCall(complaint string) (done func()) {
	return m.watchCall(&slowCall{complaint: complaint, since: time.Now(), inevitable: true})
}

func (m *Monitor) watchCall(call *slowCall) (done func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.calls[call] = true
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.calls, call)
	}
}

// A slowError is the trouble of a call that has not failed.
type slowError string

func (e slowError) Error() string { return string(e) }

// outageErrors lists the outages or, if none explains them, the calls that are stuck.
func (m *Monitor) outageErrors() (errs []error) {
	for _, subject := range slices.Sorted(maps.Keys(m.outages)) {
		errs = append(errs, fmt.Errorf("%s: %w", subject, m.outages[subject].err))
	}
	for call := range m.calls {
		if took := call.silence(time.Now()); took >= stuckAfter && len(m.outages) == 0 {
			errs = append(errs, slowError(fmt.Sprintf("%s for %v", call.complaint, took.Round(time.Second))))
		}
	}
	return errs
}

func (m *Monitor) isHung(now time.Time) bool {
	if len(m.outages) > 0 || now.Sub(m.recovered) < hungAfter {
		return false
	}
	for call := range m.calls {
		if !call.inevitable && call.silence(now) >= hungAfter {
			return true
		}
	}
	return false
}

// Trackers follow any number of subjects, for any number of goroutines.
type Trackers struct {
	Monitor *Monitor

	mu      sync.Mutex
	failing map[string]*Tracker
}

// Trouble shows an error under a subject, until it is called with nil.
func (t *Trackers) Trouble(subject string, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	tracker := t.failing[subject]
	switch {
	case err == nil && tracker != nil:
		tracker.Recover()
		delete(t.failing, subject)
	case err != nil && tracker != nil:
		tracker.Fail(err)
	case err != nil:
		if t.failing == nil {
			t.failing = map[string]*Tracker{}
		}
		t.failing[subject] = new(t.Monitor.Track(subject))
		t.failing[subject].Fail(err)
	}
}

// Forget drops the failures of an earlier run.
func (t *Trackers) Forget() {
	t.mu.Lock()
	defer t.mu.Unlock()
	clear(t.failing)
}
