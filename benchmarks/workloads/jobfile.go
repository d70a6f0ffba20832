package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/sluice/sluice/benchmarks/internal/nexmark"
)

func sluicePath() string { return filepath.Join(filepath.Dir(os.Args[0]), *binaryName) }

// runJobFile times the sluice binary from its start to its exit. It returns the job's output folder.
func runJobFile(ctx context.Context, path, folder string, env ...string) (out string, _ error) {
	out = filepath.Join(folder, "out")
	job := exec.CommandContext(ctx, sluicePath(), "run", path)
	job.Env = append(append(os.Environ(), env...), "OUT="+out, "STORE="+filepath.Join(folder, "state.db"))
	began := time.Now()
	log, err := job.CombinedOutput()
	took := time.Since(began)
	if err != nil {
		return "", fmt.Errorf("%v: %w\n%s", job, err, log)
	}
	ended := job.ProcessState
	printFigures(took, ended.UserTime()+ended.SystemTime(), int(ended.SysUsage().(*syscall.Rusage).Maxrss))
	return out, nil
}

// totalsFile runs an example job file as it stands.
func totalsFile(path string) func(ctx context.Context, folder string) error {
	return func(ctx context.Context, folder string) error {
		out, err := runJobFile(ctx, path, folder, "NAMESRV="+*nameServer, "TOPIC="+*topic, "GROUP="+filepath.Base(folder))
		if err != nil {
			return err
		}
		return verify(out)
	}
}

// writeEvents makes the file that bidsFile and Flink SQL read.
func writeEvents(context.Context) error {
	file, err := os.Create(*eventsFile)
	if err != nil {
		return err
	}
	err = nexmark.WriteEvents(file, int64(*count), time.Millisecond)
	// Otherwise the first rounds would share the disk with the writing of this file.
	return errors.Join(err, file.Sync(), file.Close())
}

// bidsFile prints its answer, which the runner compares with Flink's.
func bidsFile(ctx context.Context, folder string) error {
	events, err := filepath.Abs(*eventsFile)
	if err != nil {
		return err
	}
	out, err := runJobFile(ctx, "benchmarks/workloads/q0.yaml", folder, "EVENTS="+events)
	if err != nil {
		return err
	}
	answer, err := nexmark.ReadBids(out)
	fmt.Println(answer)
	return err
}
