package main

import (
	"fmt"
	"os"
	"runtime/pprof"
	"strings"
	"sync"
	"syscall"
	"time"
)

// A meter measures from the first message on, as the peers do.
type meter struct {
	once  sync.Once
	began time.Time
	cpu   time.Duration
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it cannot fail for the caller itself
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func (m *meter) begin() { m.once.Do(func() { m.began, m.cpu = time.Now(), cpuTime() }) }

func (m *meter) report() error {
	took, cpu := time.Since(m.began), cpuTime()-m.cpu
	pprof.StopCPUProfile()
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		return err
	}
	var peakKiB int
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	if _, err := fmt.Sscan(peak, &peakKiB); err != nil {
		return err
	}
	printFigures(took, cpu, peakKiB)
	return saveHeap()
}

func printFigures(took, cpu time.Duration, peakKiB int) {
	n := float64(*count)
	fmt.Printf("msgs_per_s=%.0f client_us=%.3f rss_mb=%d\n", n/took.Seconds(), cpu.Seconds()*1e6/n, peakKiB>>10)
}
