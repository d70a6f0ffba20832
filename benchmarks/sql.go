package main

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
)

const fileEvents = 2_000_000

// besideSQL sets a job file beside Flink SQL. Both read one file of events and write JSON Lines files.
func besideSQL() []comparison {
	n, path := strconv.Itoa(fileEvents), filepath.Join(*programs, "events.jsonl")
	write := func(ctx context.Context, s *servers) (undo func() error, _ error) {
		_, err := program{"workloads", "events", "-n", n, "-file", path}.run(ctx, s)
		return func() error { return os.Remove(path) }, err
	}
	return []comparison{{name: "sql-q0", ours: program{"workloads", "q0.yaml", "-n", n, "-file", path}, prepare: write, peers: []peer{
		{label: "Flink SQL", settings: program{flink, "sql-q0", "events=" + n, "file=" + path}.each("p=1", "p=2"), minRatio: 2},
	}}}
}
