package engine

import (
	"context"
	"time"

	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/internal/observe"
)

// repeatWarning is how often trouble that lasts is logged again.
const repeatWarning = 30 * time.Second

// An outage is the trouble that any number of callers have with one subject, such as the store.
type outage struct {
	err           error
	callers       int
	since, warned time.Time
}

// A trouble is one caller's part in an outage, for use by one goroutine.
type trouble struct {
	monitor *Monitor
	subject string
	joined  *outage
}

func (m *Monitor) trouble(subject string) trouble { return trouble{monitor: m, subject: subject} }

func (t *trouble) set(err error) {
	m := t.monitor
	m.mu.Lock()
	if t.joined == nil {
		if m.outages[t.subject] == nil {
			m.outages[t.subject] = &outage{since: time.Now()}
		}
		t.joined = m.outages[t.subject]
		t.joined.callers++
	}
	if !observe.IsViolation(err) {
		m.tally.retries[t.subject]++
	}
	m.tally.noteError(t.subject, err)
	o, log := t.joined, m.log
	due := time.Since(o.warned) >= repeatWarning
	if o.err = err; due {
		o.warned = time.Now()
	}
	m.mu.Unlock()
	if due {
		log.Warn(t.subject+" is failing; retrying", "for", time.Since(o.since).Round(time.Second), "error", err)
	}
}

// clear says that the subject works again.
func (t *trouble) clear() {
	if o := t.joined; t.forget() {
		t.monitor.log.Info(t.subject+" has recovered", "after", time.Since(o.since).Round(time.Millisecond))
	}
}

// forget leaves the outage, and says whether this was its last caller.
func (t *trouble) forget() bool {
	o, m := t.joined, t.monitor
	if o == nil {
		return false
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	t.joined = nil
	if o.callers--; o.callers > 0 || m.outages[t.subject] != o {
		return false
	}
	delete(m.outages, t.subject)
	m.tally.recovered = time.Now()
	return true
}

// retry repeats a call until it succeeds, its error is final or the context ends. Meanwhile the
// failure shows in health and the log.
func (m *Monitor) retry(ctx context.Context, subject string, final func(error) bool, call func(context.Context) error) error {
	trouble := m.trouble(subject)
	defer trouble.forget()
	for failures := 0; ; failures++ {
		switch err := call(ctx); {
		case err == nil:
			trouble.clear()
			return nil
		case final(err):
			return err
		case ctx.Err() == nil:
			trouble.set(err)
		}
		if err := backoff.Wait(ctx, failures); err != nil {
			return err
		}
	}
}
