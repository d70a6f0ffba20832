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
	folder        string
	peakKiB, disk int
	recoveries    []time.Duration
}

// hugeJob kills a job twice, and takes its state folder away each time. A window's second kill falls within its close.
func hugeJob(ctx context.Context, folder string) error {
	text, err := os.ReadFile(sizeJobPath())
	if err != nil {
		return err
	}
	text = fmt.Appendf(text, "state: {memory: %s, path: %q}\n", hugeBudget, filepath.Join(folder, "spilled"))
	if err := os.WriteFile(filepath.Join(folder, "job.yaml"), text, 0o600); err != nil {
		return err
	}
	halfRead := func(s hugeStatus) bool { return s.Read >= *count/2 }
	kills := []func(hugeStatus) bool{halfRead, halfRead, nil}
	if *jobName == "aggregate" {
		kills[1] = func(s hugeStatus) bool { return s.Written >= *count/2 }
	}
	r, began := &hugeRun{folder: folder}, time.Now()
	for _, isDue := range kills {
		if err := errors.Join(r.runUntil(ctx, isDue), os.RemoveAll(filepath.Join(folder, "spilled"))); err != nil {
			return err
		}
	}
	fmt.Printf("took_s=%.0f recovery_s=%.1f rss_mb=%d disk_mb=%d\n", time.Since(began).Seconds(), slices.Max(r.recoveries).Seconds(), r.peakKiB>>10, r.disk>>20)
	return checkOrders(filepath.Join(folder, "out"))
}

// runUntil lets the job finish if there is no time for a kill. The kernel refuses it any memory beyond the cap,
// and GOMEMLIMIT is what the binary would take from a container of that size.
func (r *hugeRun) runUntil(ctx context.Context, isDue func(hugeStatus) bool) error {
	binary, err := sluicePath()
	if err != nil {
		return err
	}
	var log strings.Builder
	job := exec.CommandContext(ctx, "prlimit", fmt.Sprint("--data=", hugeCap), binary, "run", filepath.Join(r.folder, "job.yaml"), "--listen", hugeAddress)
	job.Env = append(os.Environ(), fmt.Sprint("GOMEMLIMIT=", hugeCap/5*4), "IN="+*eventsFile, "OUT="+filepath.Join(r.folder, "out"), "STORE="+filepath.Join(r.folder, "state.db"))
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
			isKilled = isKilled || isDue != nil && isDue(status) && job.Process.Kill() == nil
		}
		wasKilled <- isKilled
	}()
	err = job.Wait()
	ended()
	r.peakKiB = max(r.peakKiB, int(job.ProcessState.SysUsage().(*syscall.Rusage).Maxrss))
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
