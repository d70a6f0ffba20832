package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/sluice/sluice/internal/backoff"
)

const (
	hugeCap, hugeBudget = 1 << 30, "512MiB"
	hugeAddress         = "127.0.0.1:19464"
)

// hugeStatus is what the job's status says of one run.
type hugeStatus struct {
	Read, Written int
	Stages        []struct {
		State struct {
			Disk int `json:"disk_bytes"`
		}
	}
}

// A hugeRun is a job under a cap, through all its starts.
type hugeRun struct {
	folder, job, store string
	peakKiB, disk      int
	recoveries         []time.Duration
}

func newHugeRun(folder string) (*hugeRun, error) {
	text, err := os.ReadFile(sizeJobPath())
	if err != nil {
		return nil, err
	}
	r := &hugeRun{folder: folder, job: filepath.Join(folder, "job.yaml"), store: "state.db"}
	return r, os.WriteFile(r.job, fmt.Appendf(text, "state: {memory: %s, path: %q}\n", hugeBudget, filepath.Join(folder, "spilled")), 0o600)
}

// hugeCommands stops a job near its end, and then copies and checks its state in each way.
func hugeCommands(ctx context.Context, folder string) error {
	r, err := newHugeRun(folder)
	if err == nil {
		err = r.runUntil(ctx, syscall.SIGTERM, func(s hugeStatus) bool { return s.Read >= *count })
	}
	savepoint, sizes := filepath.Join(folder, "savepoint"), map[string]bool{}
	began, size := time.Now(), regexp.MustCompile(`"keys": ?\d+|"store_bytes": ?\d+`)
	r.peakKiB = 0
	for _, args := range [][]string{
		{"inspect", r.job, "--json"}, {"savepoint", r.job, savepoint}, {"inspect", savepoint, "--json"}, {"restore", r.job, savepoint},
		{"reset", r.job, "--to", "earliest", "--state", "keep", "--yes"}, {"inspect", r.job, "--json"},
	} {
		if err != nil {
			return err
		}
		if args[0] == "restore" {
			r.store = "other.db"
		}
		var out []byte
		command := r.command(ctx, args...)
		if out, err = command.CombinedOutput(); err != nil {
			return fmt.Errorf("%v: %w: %s", args, err, out)
		}
		r.note(command)
		if args[0] == "inspect" {
			sizes[strings.Join(size.FindAllString(string(out), -1), " ")] = true
		}
	}
	file, err := os.Stat(savepoint)
	if err != nil || len(sizes) != 1 || sizes[""] {
		return fmt.Errorf("the copies are not alike: %v (%w)", sizes, err)
	}
	fmt.Printf("took_s=%.0f rss_mb=%d state_mb=%d\n", time.Since(began).Seconds(), r.peakKiB>>10, file.Size()>>20)
	return nil
}

// hugeJob kills a job twice, and takes its state folder away each time. A window's second kill falls within its close.
func hugeJob(ctx context.Context, folder string) error {
	r, err := newHugeRun(folder)
	if err != nil {
		return err
	}
	halfRead := func(s hugeStatus) bool { return s.Read >= *count/2 }
	kills := []func(hugeStatus) bool{halfRead, halfRead, nil}
	if *jobName == "aggregate" {
		kills[1] = func(s hugeStatus) bool { return s.Written >= *count/2 }
	}
	began := time.Now()
	for _, isDue := range kills {
		if err := errors.Join(r.runUntil(ctx, os.Kill, isDue), os.RemoveAll(filepath.Join(folder, "spilled"))); err != nil {
			return err
		}
	}
	fmt.Printf("took_s=%.0f recovery_s=%.1f rss_mb=%d disk_mb=%d\n", time.Since(began).Seconds(), slices.Max(r.recoveries).Seconds(), r.peakKiB>>10, r.disk>>20)
	return checkOrders(filepath.Join(folder, "out"))
}

// command runs the binary under the cap. The kernel refuses it any memory beyond that, and GOMEMLIMIT is what it would take from a container of that size.
func (r *hugeRun) command(ctx context.Context, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, "prlimit", append([]string{fmt.Sprint("--data=", hugeCap), sluicePath()}, args...)...)
	command.Env = append(os.Environ(), fmt.Sprint("GOMEMLIMIT=", hugeCap/5*4), "IN="+*eventsFile, "OUT="+filepath.Join(r.folder, "out"), "STORE="+filepath.Join(r.folder, r.store))
	return command
}

func (r *hugeRun) note(ended *exec.Cmd) {
	r.peakKiB = max(r.peakKiB, int(ended.ProcessState.SysUsage().(*syscall.Rusage).Maxrss))
}

// runUntil lets the job finish if there is no time for a signal.
func (r *hugeRun) runUntil(ctx context.Context, signal os.Signal, isDue func(hugeStatus) bool) error {
	var log strings.Builder
	job := r.command(ctx, "run", r.job, "--listen", hugeAddress)
	job.Stderr = &log
	began := time.Now()
	if err := job.Start(); err != nil {
		return err
	}
	running, ended := context.WithCancel(ctx)
	wasKilled := make(chan bool)
	go func() {
		isKilled, isBack := false, false
		for backoff.Sleep(running, 200*time.Millisecond) == nil {
			status := r.look(running)
			if !isBack && status.Read+status.Written > 0 {
				isBack, r.recoveries = true, append(r.recoveries, time.Since(began))
			}
			isKilled = isKilled || isDue != nil && isDue(status) && job.Process.Signal(signal) == nil
		}
		wasKilled <- isKilled
	}()
	err := job.Wait()
	ended()
	r.note(job)
	if !<-wasKilled && (err != nil || isDue != nil) {
		return fmt.Errorf("the job ended before its time (%w): %.2000s", err, &log)
	}
	return nil
}

// look returns nothing while the job does not answer.
func (r *hugeRun) look(ctx context.Context) (status hugeStatus) {
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+hugeAddress+"/status", nil)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return status
	}
	defer response.Body.Close()
	_ = json.NewDecoder(response.Body).Decode(&status)
	for _, stage := range status.Stages {
		r.disk = max(r.disk, stage.State.Disk)
	}
	return status
}
