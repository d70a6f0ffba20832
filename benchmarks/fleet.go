package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/sluice/sluice/internal/cli/orders"
)

// A fleet is the worker processes of one job with a slow step, and what they have been seen to do.
type fleet struct {
	servers *servers
	folder  string
	args    []string
	workers []*worker

	mu       sync.Mutex
	progress [queues]queueProgress
}

type worker struct {
	command *exec.Cmd
	exited  chan error
}

// queueProgress counts only messages that are new, so the replay after a kill is part of the pause.
type queueProgress struct {
	next  int
	at    time.Time
	owner *worker
	// pause is the longest gap between two new messages, and moved whether the owner changed, since the last look.
	pause time.Duration
	moved bool
}

// withFleet runs a measurement, stops the workers that are left, and checks their output.
func withFleet(ctx context.Context, s *servers, args []string, measure func(context.Context, *fleet) error) error {
	folder, err := os.MkdirTemp("", "sluice-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	f := &fleet{servers: s, folder: folder, args: args}
	err = measure(ctx, f)
	for len(f.workers) > 0 {
		err = errors.Join(err, f.end(syscall.SIGTERM))
	}
	return errors.Join(err, f.verify())
}

func (f *fleet) add(ctx context.Context) error {
	p := append(program{"workloads", "worker", "-redis", redisURL, "-group", filepath.Base(f.folder), "-out", f.folder}, f.args...)
	w := &worker{command: p.command(ctx, f.servers), exited: make(chan error, 1)}
	output, err := w.command.StdoutPipe()
	if err == nil {
		err = w.command.Start()
	}
	if err != nil {
		return err
	}
	f.workers = append(f.workers, w)
	go func() {
		for lines := bufio.NewScanner(output); lines.Scan(); {
			var (
				index int
				at    int64
			)
			if _, err := fmt.Sscan(lines.Text(), &index, &at); err == nil {
				f.note(w, index, time.Unix(0, at))
			}
		}
		w.exited <- w.command.Wait()
	}()
	return nil
}

// end signals the newest worker and waits for it.
func (f *fleet) end(signal syscall.Signal) error {
	w := f.workers[len(f.workers)-1]
	f.workers = f.workers[:len(f.workers)-1]
	err := w.command.Process.Signal(signal)
	if exit := <-w.exited; signal != syscall.SIGKILL {
		err = errors.Join(err, exit)
	}
	return err
}

func (f *fleet) note(w *worker, index int, at time.Time) {
	queue, offset := orders.Place(index, queues)
	f.mu.Lock()
	defer f.mu.Unlock()
	if p := &f.progress[queue]; offset >= p.next {
		if p.owner != nil {
			p.pause, p.moved = max(p.pause, at.Sub(p.at)), p.moved || p.owner != w
		}
		p.next, p.at, p.owner = offset+1, at, w
	}
}

// look returns each queue's progress, and starts its pause and move afresh.
func (f *fleet) look() [queues]queueProgress {
	f.mu.Lock()
	defer f.mu.Unlock()
	seen := f.progress
	for i := range f.progress {
		f.progress[i].pause, f.progress[i].moved = 0, false
	}
	return seen
}

// settle waits until the live workers share the queues evenly, and then a little longer.
func (f *fleet) settle(ctx context.Context, longer time.Duration) error {
	for !f.isBalanced() {
		if err := sleep(ctx, 20*time.Millisecond); err != nil {
			return fmt.Errorf("the workers did not share the queues evenly: %w", err)
		}
	}
	return sleep(ctx, longer)
}

func (f *fleet) isBalanced() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	held := make([]int, len(f.workers))
	for _, p := range f.progress {
		i := slices.Index(f.workers, p.owner)
		if i < 0 {
			return false
		}
		held[i]++
	}
	return slices.Max(held)-slices.Min(held) <= 1
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// verify checks that the files hold each message that passed the step, once.
func (f *fleet) verify() error {
	lines, err := orders.Published(f.folder)
	if err != nil {
		return err
	}
	progress, passed, seen := f.look(), 0, map[int]bool{}
	for _, p := range progress {
		passed += p.next
	}
	for _, line := range lines {
		var index int
		_, err := fmt.Sscan(string(line), &index)
		if queue, offset := orders.Place(index, queues); err != nil || seen[index] || offset >= progress[queue].next {
			return fmt.Errorf("the line %q is repeated or never passed the step", line)
		}
		seen[index] = true
	}
	if len(seen) != passed {
		return fmt.Errorf("the files hold %d messages, but %d passed the step", len(seen), passed)
	}
	return nil
}
