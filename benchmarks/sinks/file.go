package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/cli/orders"
	"github.com/sluice/sluice/sink/file"
)

// A disk is the folder that holds one folder for each run.
type disk string

func startDisk(_ context.Context, folder string) (target, error) { return disk(folder), nil }

func (d disk) path(name string) string { return filepath.Join(string(d), name) }

func (d disk) prepare(_ context.Context, name string) error { return os.Mkdir(d.path(name), 0o700) }

var orderLines = codec.JSON[orders.Order]()

func appendOrderLines(dst []byte, batch []orders.Order) (_ []byte, err error) {
	for _, order := range batch {
		if dst, err = orderLines.Encode(dst, order); err != nil {
			return nil, err
		}
		dst = append(dst, '\n')
	}
	return dst, nil
}

// plain writes one file for each lane, and syncs it only at the end.
func (d disk) plain(ctx context.Context, name string, count int) (_ time.Duration, err error) {
	var files [lanes]*os.File
	var buffers [lanes][]byte
	for lane := range lanes {
		if files[lane], err = os.Create(filepath.Join(d.path(name), fmt.Sprint(lane, ".jsonl"))); err != nil {
			return 0, err
		}
		defer files[lane].Close()
	}
	return runLoop(ctx, count, 1024, func(_ context.Context, lane int, batch []orders.Order, last bool) (err error) {
		if buffers[lane], err = appendOrderLines(buffers[lane][:0], batch); err != nil {
			return err
		}
		if _, err = files[lane].Write(buffers[lane]); err != nil || !last {
			return err
		}
		return files[lane].Sync()
	})
}

func (d disk) ours(ctx context.Context, name string, count int) (time.Duration, error) {
	return runJob(ctx, count, file.JSONLines[orders.Order](file.Config{Path: d.path(name)}))
}

func (d disk) collect(_ context.Context, name string) (count int, _ error) {
	paths, err := filepath.Glob(filepath.Join(d.path(name), "*.jsonl"))
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			return 0, err
		}
		count += bytes.Count(data, []byte("\n"))
	}
	return count, errors.Join(err, os.RemoveAll(d.path(name)))
}

func (disk) close() {}
