package rocketmq

import (
	"fmt"
	"time"

	"github.com/sluice/sluice/internal/mq/remoting"
)

// queueEnd is what a fetcher knows of where its queue ends. A pull's reply does not tell, since with
// tiered storage it gives the end of the tier that served it.
type queueEnd struct {
	// The queue had nothing at or after knownEnd at the time knownAt.
	knownEnd int64
	knownAt  time.Time
	// drained is the latest such time that has been passed on.
	drained      time.Time
	askingForEnd bool
	// endsByPull is set where only a pull can tell: the account may not ask, or the queue is compacted,
	// and its last messages have no key and will never be served.
	endsByPull bool
}

func (f *fetcher) noteEnd(end int64, asOf time.Time) {
	if !asOf.Before(f.knownAt) {
		f.knownEnd, f.knownAt = end, asOf
	}
	f.lastEnd = max(f.lastEnd, end)
}

// drainedAt returns a time at which the queue had nothing at or after the cursor, or else zero.
func (f *fetcher) drainedAt() time.Time {
	if f.cursor < max(f.end, f.knownEnd) {
		return time.Time{}
	}
	return f.knownAt
}

// askForEnd confirms that a silent queue is drained, which a long poll cannot do in time. It also keeps
// the lag true while the prefetch is full.
func (f *fetcher) askForEnd() {
	if !f.canPull() || f.askingForEnd || f.checked.IsZero() {
		return
	}
	if f.endsByPull {
		f.probe()
		return
	}
	client := f.consumer.client
	request := remoting.Command{Code: remoting.GetMaxOffset, Fields: f.fields}
	if err := f.conn.Start(&request, time.Now().Add(client.config.Timeout), endQuestion{f, f.round, f.indexedUpTo()}); err != nil {
		f.fail(err)
		return
	}
	f.askingForEnd = true
}

type endQuestion struct {
	fetcher *fetcher
	round   uint64
	asOf    time.Time
}

// Receive implements [remoting.Receiver].
func (q endQuestion) Receive(reply *remoting.Command, err error) {
	f := q.fetcher
	f.consumer.mu.Lock()
	defer f.consumer.mu.Unlock()
	if err == nil {
		defer reply.Buffer.Release()
	}
	if q.round != f.round {
		return
	}
	f.askingForEnd = false
	if err != nil {
		f.fail(fmt.Errorf("%s: %w", f.link.address, err))
		return
	}
	end, err := reply.Fields.Int("offset")
	if err != nil || reply.Code != remoting.Success {
		f.probe() // If the trouble keeps pulls from working too, this shows it.
		return
	}
	end = max(end, 0)
	f.noteEnd(end, q.asOf)
	f.offerNews()
	if end != f.cursor {
		f.probe() // A long poll is not woken by messages that its filter leaves out.
	} else if f.proof.Offset < f.cursor {
		f.startCheck(Range{f.lastStart, end}) // The filter has kept the last message from us.
	}
}
