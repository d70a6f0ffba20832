package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

type sample struct {
	at             time.Time
	client, broker time.Duration // CPU time
}

func takeSample() sample {
	var u syscall.Rusage
	must(syscall.Getrusage(syscall.RUSAGE_SELF, &u))
	s := sample{at: time.Now(), client: time.Duration(u.Utime.Nano() + u.Stime.Nano())}
	if *brokerPID != 0 {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", *brokerPID))
		must(err)
		for _, field := range strings.Fields(string(stat))[13:15] {
			ticks, _ := strconv.Atoi(field)
			s.broker += time.Duration(ticks) * 10 * time.Millisecond
		}
	}
	return s
}

// A meter measures from the first message to the n-th.
type meter struct {
	begin       sync.Once
	seen        atomic.Int64
	first, last sample
	done        chan struct{}
}

func newMeter() *meter { return &meter{done: make(chan struct{})} }

func (m *meter) add(n int) {
	m.begin.Do(func() { m.first = takeSample() })
	if seen := int(m.seen.Add(int64(n))); seen >= *count && seen-n < *count {
		m.last = takeSample()
		close(m.done)
	}
}

// touch reads both ends of a body, so that a drain cannot count what it did not get.
func touch(body []byte) {
	if body[0] != '{' || body[len(body)-1] != '}' {
		must(fmt.Errorf("not an order: %q", body))
	}
}

// report waits for the n-th message and prints the line that the runner reads.
func (m *meter) report() {
	<-m.done
	status, err := os.ReadFile("/proc/self/status")
	must(err)
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	kb, _ := strconv.Atoi(strings.Fields(peak)[0])
	n := float64(*count)
	fmt.Printf("n=%d msgs_per_s=%.0f client_us=%.2f broker_us=%.2f rss_mb=%d\n", m.seen.Load(),
		n/m.last.at.Sub(m.first.at).Seconds(), (m.last.client-m.first.client).Seconds()*1e6/n,
		(m.last.broker-m.first.broker).Seconds()*1e6/n, kb/1024)
}
